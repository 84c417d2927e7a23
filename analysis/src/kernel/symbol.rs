//! A loaded kernel, and its name as a programmer wrote it.

use std::sync::OnceLock;

use roctap_recording::Kernel;

use crate::symbols::demangle_cpp;

/// A kernel as loaded on one GPU.
#[derive(Debug)]
pub struct KernelSymbol {
    /// Its id and registers.
    pub kernel: Kernel,
    /// How much it moved in all, if it stands for an imported trace's copies or memsets.
    pub copied_bytes: Option<u64>,
    symbol: String,
    /// Math libraries load far more kernels than a program runs, so this is filled on demand.
    demangled: OnceLock<Option<String>>,
}

impl KernelSymbol {
    pub(crate) fn new(kernel: Kernel, symbol: &[u8]) -> Self {
        let symbol = String::from_utf8_lossy(symbol.strip_suffix(b".kd").unwrap_or(symbol));
        Self { kernel, copied_bytes: None, symbol: symbol.into(), demangled: OnceLock::new() }
    }

    /// The demangled name, or the symbol if it is not C++.
    pub fn name(&self) -> &str {
        let demangle = || demangle_cpp(&self.symbol, &Default::default());
        self.demangled.get_or_init(demangle).as_ref().unwrap_or(&self.symbol)
    }

    /// As the code object has it, less the `.kd` of a descriptor.
    pub fn symbol(&self) -> &str {
        &self.symbol
    }

    pub(crate) fn rename(&mut self, name: String) {
        self.demangled = Some(name).into();
    }

    /// Whether it is a copy or a memset: an imported one, or a kernel with which HIP carries one out.
    pub fn is_copy(&self) -> bool {
        self.copied_bytes.is_some()
            || ["__amd_rocclr_copy", "__amd_rocclr_fill"]
                .iter()
                .any(|own| self.symbol.starts_with(own))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(symbol: &str) -> String {
        KernelSymbol::new(Kernel::default(), symbol.as_bytes()).name().into()
    }

    #[test]
    fn only_cpp_symbols_are_demangled() {
        assert_eq!(name("_Z3addIfEvPT_i.kd"), "void add<float>(float*, int)");
        assert_eq!(name("f.kd"), "f");
        assert_eq!(name("_Z999broken.kd"), "_Z999broken");
    }

    #[test]
    fn a_symbol_that_expands_without_bound_stays_mangled() {
        // Each parameter is a pair of the one before.
        let doubling = |levels| -> String {
            let pairs = ('0'..='9').chain('A'..='Z').take(levels);
            "_Z1f1pIiiE".to_owned() + &pairs.map(|n| format!("S_IS{n}_S{n}_E")).collect::<String>()
        };
        assert_eq!(name(&doubling(1)), "f(p<int, int>, p<p<int, int>, p<int, int> >)");
        assert_eq!(name(&doubling(30)), doubling(30));
    }
}

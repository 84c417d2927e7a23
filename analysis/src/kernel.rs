//! A loaded kernel, and its name as a programmer wrote it.

use std::fmt;
use std::sync::OnceLock;

use roctap_recording::{Kernel, MAX_TEXT_BYTES};

/// A kernel as loaded on one GPU.
#[derive(Debug)]
pub struct KernelSymbol {
    /// Its id and registers.
    pub kernel: Kernel,
    symbol: String,
    /// Math libraries load far more kernels than a program runs, so this is filled on demand.
    demangled: OnceLock<Option<String>>,
}

impl KernelSymbol {
    pub(crate) fn new(kernel: Kernel, symbol: &[u8]) -> Self {
        let symbol = String::from_utf8_lossy(symbol.strip_suffix(b".kd").unwrap_or(symbol));
        Self { kernel, symbol: symbol.into(), demangled: OnceLock::new() }
    }

    /// The demangled name, or the symbol if it is not C++.
    pub fn name(&self) -> &str {
        self.demangled.get_or_init(|| demangle(&self.symbol)).as_ref().unwrap_or(&self.symbol)
    }

    /// Whether it is one of the kernels with which HIP carries out a copy or a memset.
    pub fn is_copy(&self) -> bool {
        ["__amd_rocclr_copy", "__amd_rocclr_fill"].iter().any(|own| self.symbol.starts_with(own))
    }
}

fn demangle(symbol: &str) -> Option<String> {
    // Without this check a C kernel named `f` would be read as the type `float`.
    if !symbol.starts_with("_Z") {
        return None;
    }
    let mut name = Bounded(String::new());
    let parsed = cpp_demangle::Symbol::new(symbol).ok()?;
    parsed.structured_demangle(&mut name, &Default::default()).ok()?;
    Some(name.0)
}

/// Back-references let a short symbol expand exponentially, so the output has a limit.
struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_TEXT_BYTES { Err(fmt::Error) } else { Ok(()) }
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

//! Turns a symbol into the name that its programmer wrote: C, C++, Rust and Fortran.

use std::fmt::{self, Write};

use cpp_demangle::DemangleOptions;
use roctap_recording::MAX_TEXT_BYTES;

/// How many of the places where a template's name may end are tried.
const MAX_NAME_ENDS: usize = 256;

/// Suffixes that leave a function what it was. Others, such as `._omp_fn.0`, mark a piece of one.
const NOISE: [&str; 6] = ["lto_priv", "llvm", "localalias", "__uniq", "constprop", "isra"];

/// Suffixes of the pieces and copies into which an optimiser turns one function.
const CLONES: [&str; 5] = ["cold", "part", "clone", "specialized", "argelim"];

/// A symbol of no known language, or one that would expand too far, stays as it is.
pub(super) fn function(symbol: &str) -> String {
    if let Some(name) = rust(symbol) {
        return name;
    }
    let (stem, suffix) = split(symbol);
    let whole = cpp(stem, &DemangleOptions::new());
    let known = whole.or_else(|| Some(template_name(stem)? + "(...)")).or_else(|| fortran(stem));
    let is_noise = |word: &str| NOISE.contains(&word) || word.bytes().all(|b| b.is_ascii_digit());
    let suffix = if suffix.split('.').all(is_noise) { "" } else { suffix };
    known.unwrap_or_else(|| stem.into()) + suffix
}

/// Like [`function`], but a piece or a copy has the name of the function that it was made from.
pub(super) fn source_function(mut symbol: &str) -> String {
    while let Some((stem, word)) = symbol.rsplit_once('.').filter(|(stem, _)| !stem.is_empty()) {
        let (stem, word) = match stem.rsplit_once('.') {
            Some(numbered) if word.bytes().all(|byte| byte.is_ascii_digit()) => numbered,
            _ => (stem, word),
        };
        if stem.is_empty() || !(CLONES.contains(&word) || NOISE.contains(&word)) {
            break;
        }
        symbol = stem;
    }
    // glibc's name for a function when it calls it itself.
    function(symbol.strip_prefix("__GI_").unwrap_or(symbol))
}

/// The symbol proper and what a compiler has appended, without a linker's `@VERSION`.
pub(super) fn split(symbol: &str) -> (&str, &str) {
    let before = |text: &str, mark| text.find(mark).filter(|&at| at > 0).unwrap_or(text.len());
    let symbol = &symbol[..before(symbol, '@')];
    symbol.split_at(before(symbol, '.'))
}

pub(crate) fn cpp(symbol: &str, options: &DemangleOptions) -> Option<String> {
    // Without this check a C function named `f` would be read as the type `float`.
    if !symbol.starts_with("_Z") {
        return None;
    }
    let mut name = Bounded(String::new());
    cpp_demangle::Symbol::new(symbol).ok()?.structured_demangle(&mut name, options).ok()?;
    Some(name.0)
}

/// The name of a function template, without its signature. gcc encodes some signatures, such as
/// that of `std::swap`, in a way that the demangler rejects.
pub(super) fn template_name(symbol: &str) -> Option<String> {
    let mut starts = symbol.match_indices('E').take(MAX_NAME_ENDS).map(|(at, _)| &symbol[..=at]);
    starts.find_map(|start| cpp(start, &DemangleOptions::new())).filter(|name| name.ends_with('>'))
}

/// Rust's older scheme is C++'s, with a hash for the last part of the path.
pub(super) fn rust(symbol: &str) -> Option<String> {
    let ends_in_hash = |(_, rest): (&str, &str)| {
        rest.split_once('E').is_some_and(|(hash, _)| {
            hash.len() == 16 && hash.bytes().all(|byte| byte.is_ascii_hexdigit())
        })
    };
    if !symbol.starts_with("_R") && !symbol.rsplit_once("17h").is_some_and(ends_in_hash) {
        return None;
    }
    let mut name = Bounded(String::new());
    write!(name, "{:#}", rustc_demangle::try_demangle(symbol).ok()?).ok()?;
    Some(name.0)
}

/// A procedure of a module, from gfortran or flang. One outside a module looks like a C function
/// whose name ends in `_`, and is left alone.
pub(super) fn fortran(symbol: &str) -> Option<String> {
    let (module, procedure) = match symbol.strip_prefix("_QM") {
        Some(rest) => rest.split_once('P')?,
        None => symbol.strip_prefix("__")?.split_once("_MOD_")?,
    };
    let is_name = |part: &str| !part.is_empty() && !part.contains(char::is_uppercase);
    (is_name(module) && is_name(procedure)).then(|| format!("{module}::{procedure}"))
}

/// Back-references let a short symbol expand exponentially, so the output has a limit.
struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_TEXT_BYTES { Err(fmt::Error) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_language_reads_as_it_was_written() {
        for (symbol, name) in [
            ("f", "f"),
            ("step.lto_priv.0", "step"),
            ("memcpy@@GLIBC_2.14", "memcpy"),
            (".hidden", ".hidden"),
            ("_ZN2ns3addEii", "ns::add(int, int)"),
            ("_ZL3addd.llvm.77", "add(double)"),
            (
                "_ZSt4swapIiENSt9enable_ifIXsrSt6__and_IJT_EE5valueEvE4typeERS2_",
                "std::swap<int>(...)",
            ),
            ("_Z999broken", "_Z999broken"),
            ("_ZN3app4grid4step17h0123456789abcdefE", "app::grid::step"),
            ("_ZN3app16Vec$LT$a..b$GT$x17h0123456789abcdefE.llvm.5", "app::Vec<a::b>x"),
            ("_RNvNtCs1234_3app4grid4step", "app::grid::step"),
            ("_Reset", "_Reset"),
            ("__grid_MOD_step", "grid::step"),
            ("_QMgridPstep", "grid::step"),
            ("__IRQ_MOD_SET", "__IRQ_MOD_SET"),
            ("__grid_MOD_step.localalias", "grid::step"),
            ("_Z4stepv._omp_fn.0", "step()._omp_fn.0"),
            ("inner.0", "inner"),
            ("dgemm_", "dgemm_"),
            ("MAIN__", "MAIN__"),
        ] {
            assert_eq!(function(symbol), name);
        }
    }

    #[test]
    fn a_clone_joins_its_function_and_an_outlined_region_does_not() {
        for (symbol, name) in [
            ("step.cold", "step"),
            ("step.cold.12", "step"),
            ("_Z4stepi.part.0.constprop.0.isra.0.cold", "step(int)"),
            ("_ZN3app16Vec$LT$a..b$GT$x17h0123456789abcdefE.cold.1", "app::Vec<a::b>x"),
            ("__grid_MOD_step.part.0", "grid::step"),
            ("_Z4stepv._omp_fn.1.cold", "step()._omp_fn.1"),
            (".cold", ".cold"),
            ("__GI___libc_read", "__libc_read"),
        ] {
            assert_eq!(source_function(symbol), name);
        }
    }
}

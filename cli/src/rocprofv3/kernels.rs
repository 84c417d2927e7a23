//! The flags that choose and name the kernels in the files.

use anyhow::{Result, anyhow};
use roctap_analysis::KernelChoice;
use roctap_config::filter::Patterns;

use super::Flags;

/// As in rocprofv3, a pattern is searched for in the name as it is written.
pub fn choice(flags: &Flags) -> Result<Option<KernelChoice>> {
    let patterns =
        |flag| Patterns::new(flags.text(flag).as_slice()).map_err(|why| anyhow!("--{flag}: {why}"));
    let (include, exclude) = (patterns("kernel-include-regex")?, patterns("kernel-exclude-regex")?);
    let (truncates, mangles) = (flags.is_on("truncate-kernels"), flags.is_on("mangled-kernels"));
    let has_patterns = include.matches("").or(exclude.matches("")).is_some();
    Ok((has_patterns || truncates || mangles).then(|| {
        KernelChoice::new(move |kernel| {
            let name = match (truncates, mangles) {
                (true, _) => bare_name(kernel.name()).into(),
                (_, true) => format!("{}.kd", kernel.symbol()),
                _ => kernel.name().to_owned(),
            };
            (include.matches(&name) != Some(false) && exclude.matches(&name) != Some(true))
                .then_some(name)
        })
    }))
}

/// The last word that is outside all brackets, without its namespaces.
fn bare_name(name: &str) -> &str {
    let mut depth = 0_usize;
    let head = name.trim_end_matches(|c: char| {
        let was_inside = depth > 0;
        depth += usize::from(")>]".contains(c));
        depth = depth.saturating_sub("(<[".contains(c).into());
        was_inside || depth > 0 || c == ' '
    });
    head.rsplit([' ', ':']).next().filter(|word| !word.is_empty()).unwrap_or(name)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_truncated_name_is_the_functions_own() {
        for (name, bare) in [
            ("void at::native::fill<4, f<float> >(int, char (&) [2]) [clone .kd]", "fill"),
            ("(anonymous namespace)::é(float*)", "é"),
            ("Cijk_Ailk_MT64", "Cijk_Ailk_MT64"),
            ("odd)", "odd)"),
        ] {
            assert_eq!(super::bare_name(name), bare);
        }
    }
}

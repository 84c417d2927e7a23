//! The settings that the flags stand for. They win over a profile, and `--set` wins over them.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow, bail};
use roctap_config::schema::{self, Key};
use roctap_config::{Origin, Raw, Settings};

use super::Flags;

/// A part of the trace.
struct Part {
    /// The flags that choose it. Of the first two, the first that is given decides. The others can
    /// only turn it on.
    flags: [&'static str; 4],
    domain: &'static str,
    /// Matches its functions, if its domain has other parts.
    pattern: Option<&'static str>,
}

const fn whole(flag: &'static str, domain: &'static str) -> Part {
    Part { flags: [flag, flag, "runtime-trace", "sys-trace"], domain, pattern: None }
}

const fn of_hsa(flag: &'static str, pattern: &'static str) -> Part {
    let flags = [flag, "hsa-trace", "sys-trace", "sys-trace"];
    Part { flags, domain: "hsa", pattern: Some(pattern) }
}

const PARTS: [Part; 10] = [
    Part {
        flags: ["hip-runtime-trace", "hip-trace", "runtime-trace", "sys-trace"],
        domain: "hip",
        pattern: Some("^hip"),
    },
    Part {
        flags: ["hip-compiler-trace", "hip-trace", "sys-trace", "sys-trace"],
        domain: "hip",
        pattern: Some("^__hip"),
    },
    of_hsa("hsa-core-trace", "^hsa_(?:[^ae]|a[^m]|ex[^t]|ext[^_])"),
    of_hsa("hsa-amd-trace", "^hsa_amd_"),
    of_hsa("hsa-image-trace", "^hsa_ext_(?:image|sampler)_"),
    of_hsa("hsa-finalizer-trace", "^hsa_ext_program_"),
    whole("marker-trace", "roctx"),
    whole("rccl-trace", "rccl"),
    whole("kernel-trace", "kernels"),
    whole("memory-copy-trace", "copies"),
];

impl Part {
    fn choice(&self, flags: &Flags) -> Option<bool> {
        let [own, library, aggregates @ ..] = self.flags;
        let is_implied = aggregates.iter().any(|flag| flags.is_on(flag))
            || self.domain == "roctx" && flags.is_on("kokkos-trace");
        flags.switch(own).or(flags.switch(library)).or(is_implied.then_some(true))
    }
}

/// Each value, with the flag that gave it.
#[derive(Default)]
pub struct Implied(Vec<(&'static Key, Vec<String>, &'static str)>);

impl Implied {
    /// Adds to `warnings` the values that no setting stands for.
    pub fn by(flags: &Flags, warnings: &mut Vec<String>) -> Result<Self> {
        let mut implied = Self::default();
        implied.choose_parts(flags)?;
        let mut set = |key, value: String, flag| implied.0.push((key, vec![value], flag));
        if flags.is_on("selected-regions") {
            set(&schema::START_PAUSED, "true".into(), "--selected-regions");
        }
        if let Some(ranks) = flags.text("profile-mpi-ranks") {
            set(&schema::RANKS, ranks, "--profile-mpi-ranks");
        }
        let is_quiet =
            |level: &String| ["fatal", "error", "warning"].contains(&&*level.to_lowercase());
        if flags.text("log-level").is_some_and(|level| !is_quiet(&level)) {
            set(&schema::LOG, "true".into(), "--log-level");
        }
        if let Some([delay_s, duration_s]) = period(flags, warnings)? {
            set(&schema::WINDOW_DELAY, delay_s.to_string(), "--collection-period");
            set(&schema::WINDOW_DURATION, duration_s.to_string(), "--collection-period");
        }
        Ok(implied)
    }

    pub fn apply(&self, settings: &mut Settings) {
        for (key, values, flag) in &self.0 {
            let raw = if key.name == schema::EXCLUDE.name {
                Raw::Many(settings.texts(key).iter().chain(values).map(Into::into).collect())
            } else if matches!(settings.origin(key), Origin::Option(_)) {
                continue;
            } else {
                Raw::One(values.join(",").into())
            };
            settings.set(key.name, raw, Origin::Option((*flag).into()));
        }
    }

    /// With no flag that turns anything on, all is traced that none turns off.
    fn choose_parts(&mut self, flags: &Flags) -> Result<()> {
        const ORIGIN: &str = "rocprofv3's tracing flags";
        let choices = PARTS.each_ref().map(|part| part.choice(flags));
        if choices.iter().all(Option::is_none) {
            return Ok(());
        }
        let (usual, all) = (!choices.contains(&Some(true)), PARTS.iter().zip(choices));
        let (on, off): (Vec<_>, Vec<_>) = all.partition(|(_, choice)| choice.unwrap_or(usual));
        let domains = BTreeSet::from_iter(on.iter().map(|(part, _)| part.domain));
        if domains.is_empty() {
            bail!("the flags turn all tracing off; turn some on, as with --kernel-trace");
        }
        let patterns = off.iter().filter(|(part, _)| domains.contains(part.domain));
        let patterns =
            Vec::from_iter(patterns.filter_map(|(part, _)| part.pattern.map(Into::into)));
        self.0.push((&schema::DOMAINS, domains.into_iter().map(Into::into).collect(), ORIGIN));
        self.0.extend((!patterns.is_empty()).then_some((&schema::EXCLUDE, patterns, ORIGIN)));
        Ok(())
    }
}

/// The seconds of delay and of duration, if there is one period that does not repeat.
fn period(flags: &Flags, warnings: &mut Vec<String>) -> Result<Option<[f64; 2]>> {
    let unit_s = match flags.text("collection-period-unit").as_deref().unwrap_or("sec") {
        "hour" => 3600.0,
        "min" => 60.0,
        "sec" => 1.0,
        "msec" => 1e-3,
        "usec" => 1e-6,
        "nsec" => 1e-9,
        unit => bail!(
            "--collection-period-unit cannot be `{unit}`; write hour, min, sec, msec, usec or nsec"
        ),
    };
    let parse = |word: &std::ffi::OsString| {
        let word = word.to_string_lossy();
        let numbers = word.split(':').map(|it| it.parse().ok()).collect::<Option<Vec<f64>>>();
        numbers.and_then(|numbers| <[f64; 3]>::try_from(numbers).ok()).ok_or_else(|| {
            anyhow!("--collection-period cannot be `{word}`; write DELAY:DURATION:REPEATS")
        })
    };
    match flags.words("collection-period").iter().map(parse).collect::<Result<Vec<_>>>()?[..] {
        [] => {}
        [[delay, duration, 1.0]] => return Ok(Some([delay * unit_s, duration * unit_s])),
        _ => warnings.push(super::unhonoured(
            "--collection-period with repeats or several periods",
            "the whole run is recorded; `roctap ctl` starts and stops a recording at any time",
        )),
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use roctap_config::Environment;
    use roctap_plugin_api::operations;

    use super::*;

    fn settings(line: &str, assignments: &[&str]) -> Settings {
        let assignments = Vec::from_iter(assignments.iter().map(Into::into));
        let mut settings = Settings::for_command(Environment::default(), None, &assignments);
        Implied::by(&Flags::of(line), &mut Vec::new()).unwrap().apply(&mut settings);
        assert_eq!(
            [settings.problems.clone(), settings.check_filter(operations::filtered())],
            [[], []]
        );
        settings
    }

    /// The dispatch tables that are kept, and the GPU's work. No table may be kept in part.
    fn traced(line: &str) -> String {
        let filter = settings(line, &[]).filter().unwrap();
        let is_kept = |(table, name)| (table, filter.keeps(table, name));
        let tables = BTreeSet::from_iter(operations::filtered().map(is_kept));
        let kept = tables.iter().filter(|(_, is_kept)| *is_kept).map(|&(table, _)| {
            let lost = operations::filtered().find(|&it| is_kept(it) == (table, false));
            assert_eq!(lost, None, "{line}");
            table
        });
        let work = ["kernels", "copies"].into_iter().filter(|it| filter.has_domain(it));
        Vec::from_iter(kept.chain(work)).join(" ")
    }

    #[test]
    fn each_flag_chooses_whole_tables_as_rocprofv3_does() {
        let hsa = "hsa_amd_ext hsa_core hsa_finalize_ext hsa_image_ext";
        let rest = "marker_control marker_core marker_name rccl kernels copies";
        for (line, expected) in [
            ("--hip-trace", "hip_compiler hip_runtime"),
            ("--hip-runtime-trace", "hip_runtime"),
            ("--hip-trace --hip-runtime-trace off", "hip_compiler"),
            ("--hsa-trace", hsa),
            ("--hsa-core-trace", "hsa_core"),
            ("--hsa-amd-trace", "hsa_amd_ext"),
            ("--hsa-image-trace", "hsa_image_ext"),
            ("--hsa-finalizer-trace", "hsa_finalize_ext"),
            ("--kokkos-trace", "marker_control marker_core marker_name"),
            ("--rccl-trace=Yes --kernel-trace 0 --kernel-trace", "rccl kernels"),
            ("--memory-copy-trace -s false", "copies"),
            ("-r", &format!("hip_runtime {rest}")),
            ("-s", &format!("hip_compiler hip_runtime {hsa} {rest}")),
            ("-s --hsa-trace false --hip-trace=false", rest),
            ("--hsa-trace false --hip-compiler-trace false", &format!("hip_runtime {rest}")),
        ] {
            assert_eq!(traced(line), expected, "{line}");
        }
    }

    #[test]
    fn set_wins_over_a_flag_and_keeps_its_own_exclusions() {
        let given = settings("--hip-runtime-trace", &["domains=hip,mpi", "exclude=^hipFree$"]);
        assert_eq!(given.texts(&schema::DOMAINS), ["hip", "mpi"]);
        assert_eq!(given.texts(&schema::EXCLUDE), ["^hipFree$", "^__hip"]);
    }

    #[test]
    fn a_period_the_ranks_and_selected_regions_become_settings() {
        let line = "-P 500:2000:1 --collection-period-unit msec --profile-mpi-ranks 0-3,8";
        let given = settings(&format!("{line} --selected-regions"), &[]);
        let keys = [&schema::WINDOW_DELAY, &schema::WINDOW_DURATION, &schema::RANKS];
        assert_eq!(keys.map(|key| given.texts(key).join(" ")), ["0.5", "2", "0-3 8"]);
        assert!(given.is_on(&schema::START_PAUSED));
    }
}

//! Which functions `domains`, `include` and `exclude` leave.
//!
//! The command checks a filter with this and the tracer applies it with this, so they agree.

use regex_lite::{Regex, RegexBuilder};

use crate::problem::{Problem, quote};
use crate::schema::{DOMAIN_NAMES, DOMAINS, EXCLUDE, INCLUDE};
use crate::{Settings, spare_stack};

/// How deep the groups and repeats of a pattern may nest. Its compiler recurses.
pub const MAX_PATTERN_NESTING: u32 = 12;
/// How many opening parentheses one list may have. Memory grows with their square.
pub const MAX_PATTERN_GROUPS: usize = 100;
/// How many patterns one list may have.
pub const MAX_PATTERNS: usize = 1000;
/// The compiled size of one list. It holds the names of about 300 functions.
pub const MAX_PATTERN_BYTES: usize = 256 << 10;

/// Why a trace may be empty when the settings leave events out.
pub const NOTHING_LEFT: &str = "no event was among those that the settings choose; check \
    `domains`, `include`, `exclude` and `api_trace.start_paused`";

/// What each explanation of an empty trace ends with.
pub const ASK_DOCTOR: &str = "`roctap doctor -- CMD` looks for other causes";

/// A list of regular expressions, any of which may match any part of a name.
pub struct Patterns(Option<Regex>);

impl Patterns {
    /// The error names the pattern at fault.
    pub fn new(patterns: &[String]) -> Result<Self, String> {
        if patterns.is_empty() {
            Ok(Self(None))
        } else {
            spare_stack::run(|| Self::compile(patterns))
        }
    }

    fn compile(patterns: &[String]) -> Result<Self, String> {
        let compile = |pattern: &str, nesting| {
            RegexBuilder::new(pattern).nest_limit(nesting).size_limit(MAX_PATTERN_BYTES).build()
        };
        let too_much = |why: &dyn std::fmt::Display| {
            format!("the patterns are too much together ({why}); use fewer or simpler ones")
        };
        if patterns.iter().flat_map(|pattern| pattern.matches('(')).count() > MAX_PATTERN_GROUPS {
            return Err(too_much(&format_args!("over {MAX_PATTERN_GROUPS} groups")));
        }
        if patterns.len() > MAX_PATTERNS {
            return Err(too_much(&format_args!("over {MAX_PATTERNS} of them")));
        }
        for pattern in patterns {
            if pattern.is_empty() {
                return Err("an empty pattern matches everything; remove it".into());
            }
            compile(pattern, MAX_PATTERN_NESTING).map_err(|error| {
                let cure = if pattern.starts_with('*') { "; write .* for any text" } else { "" };
                format!("{} is not a usable regular expression: {error}{cure}", quote(pattern))
            })?;
        }
        // One search is much cheaper than one for each pattern.
        let all = compile(&format!("(?:{})", patterns.join(")|(?:")), MAX_PATTERN_NESTING + 2);
        all.map(|regex| Self(Some(regex))).map_err(|error| too_much(&error))
    }

    /// `None` if the list is empty.
    pub fn matches(&self, name: &str) -> Option<bool> {
        self.0.as_ref().map(|regex| regex.is_match(name))
    }
}

pub(crate) fn check(patterns: &[String]) -> Result<(), String> {
    Patterns::new(patterns).map(drop)
}

/// The three settings together.
pub struct Filter {
    domains: Vec<String>,
    include: Patterns,
    exclude: Patterns,
}

impl Filter {
    /// Takes the values of the keys of these names.
    pub fn new(domains: &[String], include: &[String], exclude: &[String]) -> Result<Self, String> {
        let (include, exclude) = (Patterns::new(include)?, Patterns::new(exclude)?);
        Ok(Self { domains: domains.into(), include, exclude })
    }

    /// Whether it is as it is by default.
    pub fn keeps_everything(&self) -> bool {
        let has_patterns = self.include.0.is_some() || self.exclude.0.is_some();
        !has_patterns && DOMAIN_NAMES.iter().all(|domain| self.has_domain(domain))
    }

    /// Whether `domains` has this one.
    pub fn has_domain(&self, domain: &str) -> bool {
        self.domains.iter().any(|known| known.eq_ignore_ascii_case(domain))
    }

    /// Whether `domains` covers a dispatch table, given its name in the ABI data.
    pub fn has_table(&self, table: &str) -> bool {
        let library = table.split('_').next().unwrap_or_default();
        self.has_domain(if library == "marker" { "roctx" } else { library })
    }

    /// Whether calls of a function of that table are recorded.
    pub fn keeps(&self, table: &str, function: &str) -> bool {
        // Half of a range would be worse than none, so its end goes as its beginning does.
        let function = match function {
            "roctxRangePop" => "roctxRangePushA",
            "roctxRangeStop" => "roctxRangeStartA",
            other => other,
        };
        self.has_table(table)
            && self.include.matches(function) != Some(false)
            && self.exclude.matches(function) != Some(true)
    }
}

impl Settings {
    /// Tries the patterns on `functions`, each a table's name and a function's. A pattern that
    /// matches nothing is only doubtful, as a newer runtime may have more functions.
    pub fn check_filter<'a>(
        &self,
        functions: impl Iterator<Item = (&'a str, &'a str)> + Clone,
    ) -> Vec<Problem> {
        let [domains, include, exclude] = [&DOMAINS, &INCLUDE, &EXCLUDE].map(|key| self.texts(key));
        let Ok(filter) = self.filter() else { return Vec::new() };
        let mut problems = Vec::new();
        for (key, patterns) in [(&INCLUDE, &include), (&EXCLUDE, &exclude)] {
            for pattern in patterns {
                let Ok(one) = Patterns::new(std::slice::from_ref(pattern)) else { continue };
                if !functions.clone().any(|(_, name)| one.matches(name) == Some(true)) {
                    let message = format!(
                        "in `{0}`, `{pattern}` matches no function; patterns are regular expressions \
                         for names such as hipMemcpyAsync, and not for kernels or ranges. For the \
                         program's own functions, regions and ranges, use `tracer.{0}`",
                        key.name
                    );
                    problems.push(Problem::doubt(&self.origin(key), message));
                }
            }
        }
        let wants_calls = functions.clone().any(|(table, _)| filter.has_table(table));
        if wants_calls && !functions.clone().any(|(table, name)| filter.keeps(table, name)) {
            let origin = self.origin(if include.is_empty() { &EXCLUDE } else { &INCLUDE });
            let message = format!(
                "`include` and `exclude` leave no function of the domains {}; loosen them, or name \
                 only kernels and copies in `domains`",
                domains.join(", ")
            );
            problems.push(Problem::new(&origin, message));
        }
        problems
    }
}

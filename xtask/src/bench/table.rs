//! Prints each figure as it comes, and remembers the targets that were missed.

use anyhow::{Result, ensure};

#[derive(Default)]
pub struct Table {
    missed: Vec<String>,
}

impl Table {
    pub fn heading(&self, title: &str) {
        println!("\n{title}");
    }

    /// A figure, and the most that it may be.
    pub fn row(&mut self, name: &str, value: f64, unit: &str, most: Option<f64>) {
        self.print(name, value, unit, most.map(|most| (format!("at most {most}"), value <= most)));
    }

    /// A figure, and the least that it may be.
    pub fn rate(&mut self, name: &str, value: f64, unit: &str, least: Option<f64>) {
        let target = least.map(|least| (format!("at least {least}"), value >= least));
        self.print(name, value, unit, target);
    }

    fn print(&mut self, name: &str, value: f64, unit: &str, target: Option<(String, bool)>) {
        let verdict = match target {
            Some((target, true)) => format!("{target}: met"),
            Some((target, false)) => {
                self.missed.push(format!("{name} ({unit})"));
                format!("{target}: MISSED")
            }
            None => String::new(),
        };
        let digits = if value.abs() < 0.5 { 3 } else { 2 };
        println!("{}", format!("{name:<46} {value:>9.digits$} {unit:<30} {verdict}").trim_end());
    }

    pub fn verdict(self) -> Result<()> {
        ensure!(self.missed.is_empty(), "targets missed: {}", self.missed.join(", "));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_past_its_target_or_one_that_is_no_number_fails_the_run() {
        let mut table = Table::default();
        for (name, value) in [("low", 1.0), ("equal", 2.0), ("high", 3.0), ("none", f64::NAN)] {
            table.row(name, value, "cost", Some(2.0));
            table.rate(name, value, "speed", Some(2.0));
        }
        assert_eq!(
            table.verdict().unwrap_err().to_string(),
            "targets missed: low (speed), high (cost), none (cost), none (speed)"
        );
    }
}

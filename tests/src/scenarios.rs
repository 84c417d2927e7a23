//! C programs that link the host and are their own tool.

use crate::{Finished, Place, program, run};

/// The file of a program whose first argument names the scenario to run.
pub struct Scenarios(pub &'static str);

impl Scenarios {
    /// Runs one with these variables. It must succeed.
    #[track_caller]
    pub fn run(&self, name: &str, variables: &[(&str, &str)]) -> Finished {
        let built = program(self.0).flags(["-rdynamic"]).host().unwrap().compile().unwrap();
        run(Place::new().command(built, &[name]).envs(variables.iter().copied())).success()
    }

    /// Runs one, which must print exactly these lines and nothing on stderr.
    #[track_caller]
    pub fn check(&self, name: &str, expected: &[&str]) {
        self.check_with(name, &[], expected);
    }

    /// Like [`Self::check`], with variables.
    #[track_caller]
    pub fn check_with(&self, name: &str, variables: &[(&str, &str)], expected: &[&str]) {
        let Finished { stdout, stderr, .. } = self.run(name, variables);
        let found = (stdout.lines().collect::<Vec<_>>(), &*stderr);
        assert_eq!(found, (expected.to_vec(), ""), "with {variables:?}");
    }
}

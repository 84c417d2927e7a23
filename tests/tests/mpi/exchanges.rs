//! Every call and every step, from C.

use std::collections::BTreeMap;

use roctap_tests::{Mpi, Place, counts, run};
use xtask::queries::Engine;

use crate::{recorded, rules};

fn everything(mpi: Mpi, flags: &[&str]) {
    let (place, app) =
        (Place::new(), mpi.program("mpi/everything.c").flags(flags).compile().unwrap());
    let finished = run(&mut mpi.record_all(&place, 4, &[], &app)).success();
    assert_eq!(finished.stdout, "");
    let ranks = recorded::as_expected(&place, 4);
    ranks.values().for_each(rules::requests_end);
    let queried = Engine::DuckDb.check_totals(&place.export("parquet"), &place.report()).unwrap();
    assert!(queried.iter().any(|&(name, rows)| name == "matrix" && rows >= 4), "{queried:?}");
    assert_eq!(rules::keys_agree(&ranks), 52);
    assert_eq!(rules::patterns_hold(&ranks), if mpi == Mpi::OpenMpi { 52 } else { 50 });

    let mut calls = BTreeMap::new();
    for line in ranks.values().flat_map(|rank| &rank.lines) {
        *calls.entry(line.split_once(':').unwrap().0).or_insert(0) += 1;
    }
    let report = place.report();
    assert_eq!(counts(&report, "api"), Vec::from_iter(calls));
    assert!(report["api"].as_array().unwrap().iter().all(|row| row["domain"] == "MPI_API"));
}

#[test]
fn every_step_is_recorded_on_open_mpi() {
    everything(Mpi::OpenMpi, &[]);
}

#[test]
fn every_step_is_recorded_on_mpich() {
    everything(Mpi::Mpich, &[]);
}

#[test]
fn every_step_is_recorded_with_the_standard_abi_and_large_counts() {
    everything(Mpi::Standard, &["-DWIDE"]);
}

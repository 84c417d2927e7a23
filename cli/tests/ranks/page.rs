//! The HTML report of a job.

use serde_json::Value;

use crate::job::*;

fn shown_ranks(page: &Value) -> Vec<u32> {
    let rank = |it: &Value| it.as_str().unwrap().split(' ').nth(1).unwrap().parse().unwrap();
    page["processes"].as_array().unwrap().iter().map(rank).collect()
}

#[test]
fn the_timeline_has_the_ranks_that_matter_on_one_clock_and_the_tables_have_all() {
    let hosts = Vec::from_iter(
        (0..100).map(|rank| Host::up_for(rank / 50, u64::from(rank / 50) * 999 * S)),
    );
    let mut members = world(&hosts, 0);
    let end_ns = allreduce(&mut members, 0, |rank| if rank == 77 { 50 * MS } else { MS });
    members[31].hang_in("MPI_Barrier", end_ns);
    let run = recorded(&members);

    let page = run.page(&[]).0;
    let ranks = shown_ranks(&page);
    assert!(ranks.len() == 16 && [0, 31, 77].iter().all(|it| ranks.contains(it)), "{ranks:?}");
    assert_eq!(ranks[0], 77);
    let notes = page["timeline_notes"].to_string();
    assert!(
        notes.contains("16 of 100 processes: ranks 0") && notes.contains("2 clocks"),
        "{notes}"
    );
    assert!(page["length_ns"].as_u64().unwrap() < 60 * MS, "{}", page["length_ns"]);
    let table = page["tables"].as_array().unwrap().iter().find(|it| it["title"] == "Ranks");
    assert_eq!(table.unwrap()["rows"].as_array().unwrap().len(), 100);

    assert_eq!(shown_ranks(&run.page(&["--ranks", "5,60-62"]).0), [5, 60, 61, 62]);
    let refusal = run.roctap(&["report", "run", "--html", "--ranks", "100"]);
    assert!(
        String::from_utf8_lossy(&refusal.stderr).contains("none of the ranks 100"),
        "{refusal:?}"
    );
}

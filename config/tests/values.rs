//! Each type reads as people type it, and refuses what is ambiguous.

use proptest::prelude::*;
use roctap_config::{Kind, Raw, Value};

fn read(key: &str, text: &str, kind: Kind) -> Option<Value> {
    Raw::One(text.into()).read(key, kind).ok()
}

#[track_caller]
fn check<T: Clone>(kind: Kind, wrap: fn(T) -> Value, good: &[(&str, T)], bad: &[&str]) {
    for (text, value) in good {
        assert_eq!(read("a.b", text, kind), Some(wrap(value.clone())), "{text}");
    }
    bad.iter().for_each(|text| assert_eq!(read("a.b", text, kind), None, "{text}"));
}

#[test]
fn switches() {
    let good = [("1", true), (" TRUE ", true), ("on", true), ("0", false), ("No", false)];
    check(Kind::Switch, Value::Switch, &good, &["2", "", "ture"]);
}

#[test]
fn numbers() {
    let good = [("-7", -7), ("+1_000", 1000), ("1e6", 1_000_000), ("0x10", 16), ("2.0", 2)];
    check(Kind::Integer, Value::Integer, &good, &["1.5", "1,000", "9223372036854775808", "1k"]);
    check(Kind::Number, Value::Number, &[("0.5", 0.5), ("3", 3.0)], &["0,5", "nan", "inf", ""]);
}

#[test]
fn durations() {
    const MS: u64 = 1_000_000;
    let good = [
        ("500ms", 500 * MS),
        ("500 MS", 500 * MS),
        ("500\u{a0}ms", 500 * MS),
        ("1.5 s", 1500 * MS),
        (".5s", 500 * MS),
        ("1h 30m", 5_400_000 * MS),
        ("2 minutes", 120_000 * MS),
        ("1M", 60_000 * MS),
        ("10\u{b5}s", 10_000),
        ("1_000ns", 1000),
        ("0", 0),
    ];
    check(
        Kind::Duration,
        Value::Nanoseconds,
        &good,
        &["500", "-1s", "1,5s", "ms", "1000 years", ""],
    );
    for (key, text, ns) in
        [("a.delay_s", "0.25", 250 * MS), ("a.limit_ns", "7", 7), ("a.b_s", "1ms", MS)]
    {
        assert_eq!(read(key, text, Kind::Duration), Some(Value::Nanoseconds(ns)));
    }
    assert_eq!(read("a.delay_s", "-1", Kind::Duration), None);
}

#[test]
fn sizes() {
    let good = [
        ("64 MiB", 64 << 20),
        ("64mib", 64 << 20),
        ("64M", 64 << 20),
        ("64 MB", 64_000_000),
        ("1.5 GiB", 3 << 29),
        ("4096", 4096),
        ("512 bytes", 512),
    ];
    check(Kind::Size, Value::Bytes, &good, &["-1", "1,5 GB", "MiB", "99999 EiB", "5 ms", ""]);
}

#[test]
fn lists() {
    let good: [(_, &[&str]); _] = [
        ("", &[]),
        ("[]", &[]),
        ("a, b,", &["a", "b"]),
        (r#"["a,b", 'c']"#, &["a,b", "c"]),
        ("[a,b]", &["a", "b"]),
        ("[a-z]+x[0-9]", &["[a-z]+x[0-9]"]),
        (r"a{1,2},[,]b,\(,c", &["a{1,2}", "[,]b", r"\(", "c"]),
    ];
    let wrap = |items: &[&str]| Value::List(items.iter().map(Into::into).collect());
    check(Kind::List, wrap, &good, &[r#"["a", "b""#]);
    assert!(Raw::Many(vec!["1".into()]).read("a.b", Kind::Integer).is_err());
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(3000)
    })]

    #[test]
    fn no_text_makes_a_reader_panic(
        text in r#"([0-9]{0,22}[.e_ ]?[0-9]{0,22} ?(ns|us|ms|s|m|h|y|k|gib|eb|é|[\[\]{},"'\\-])?){1,3}"#,
    ) {
        for kind in [Kind::Integer, Kind::Duration, Kind::Size, Kind::List] {
            if let Err(message) = Raw::One(text.clone().into()).read("a.b_s", kind) {
                prop_assert!(message.ends_with(kind.example()));
            }
        }
    }

    #[test]
    fn whole_durations_and_sizes_are_exact(count in 0..u64::MAX >> 20) {
        let ns = read("a.b", &format!("{count}us"), Kind::Duration);
        prop_assert_eq!(ns, Some(Value::Nanoseconds(count * 1000)));
        prop_assert_eq!(read("a.b", &format!("{count} MiB"), Kind::Size), Some(Value::Bytes(count << 20)));
    }
}

//! The JSON reader, against `serde_json` and exact arithmetic.

use std::io::{self, Read};

use proptest::prelude::*;
use roctap_import::json::{self, Json, Kind, MAX_DEPTH, MAX_TOKEN_BYTES, integer, scaled};
use serde_json::{Map, Value};

use crate::damage::config;

/// Gives a few bytes at a time, so that every token meets the end of what is in memory.
struct Trickle<'a>(&'a [u8], u64);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&mut self.0).take(self.1).read(buffer)
    }
}

fn value(json: &mut Json) -> json::Result<Value> {
    let (mut map, mut list) = (Map::new(), Vec::new());
    match json.peek()? {
        Kind::Object => {
            let key = |key: &[u8]| String::from_utf8(key.into()).unwrap();
            json.each_key(|json, it| value(json).map(|value| _ = map.insert(key(it), value)))?;
            Ok(map.into())
        }
        Kind::Array => {
            json.each_element(|json| value(json).map(|it| list.push(it))).map(|()| list.into())
        }
        Kind::String => Ok(json.text()?.into()),
        Kind::Word => Ok(serde_json::from_slice(json.bytes()?).unwrap_or_default()),
    }
}

fn fault(text: impl Read) -> String {
    let mut json = Json::new(text);
    json.skip().and_then(|()| json.end()).unwrap_err().to_string()
}

#[test]
fn numbers_are_exact_in_every_spelling() {
    let times = [
        ("1712867402348256.001", Some(1712867402348256001)),
        ("1.712867402348256001E+15", Some(1712867402348256001)),
        ("18446744073709551.615", Some(u64::MAX)),
        ("18446744073709551.616", None),
        ("0.0005", Some(1)),
        ("4e-5", Some(0)),
        ("9e-5", Some(0)),
        ("12.5", Some(12500)),
        ("-0.0", Some(0)),
        ("0e999999999999999999999", Some(0)),
        ("1e99", None),
        ("-1", None),
        ("1,5", None),
        ("", None),
    ];
    for (text, wanted) in times {
        assert_eq!(scaled(text.as_bytes(), 3), wanted, "{text}");
    }
    let texts = ["7", "-7", "7.0", "7e2", "0x7f", " 7 ", "7.5", "70e-2", "99999999999", "x"];
    let wanted =
        [Some(7), Some(-7), Some(7), Some(700), Some(127), Some(7), None, None, None, None];
    assert_eq!(texts.map(|text| integer::<i32>(text.as_bytes())), wanted);
}

#[test]
fn what_profilers_write_amiss_is_accepted() {
    let text = b"[\"C:\\models\\x\", \"a\tb\xff\", \"\\ud83d\\ude00\\ud83d\\u00e9\", NaN, -inf, {\"a\": 1,},]";
    let wanted =
        serde_json::json!(["C:\\models\\x", "a\tb\u{fffd}", "😀\u{fffd}é", null, null, {"a": 1}]);
    assert_eq!(value(&mut Json::new(&text[..])), Ok(wanted));
}

#[test]
fn the_limits_are_stated_when_they_are_passed() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert_eq!(Json::new(nested(MAX_DEPTH as usize).as_bytes()).skip(), Ok(()));
    let too_deep = "is malformed at line 1, column 129 (byte 128): it nests deeper than 128 levels";
    assert_eq!(fault(io::repeat(b'[')), too_deep);
    let too_long = "is malformed at line 1, column 2 (byte 1): a value is longer than 16 MiB";
    assert_eq!(fault(b"[\"".chain(io::repeat(b'a'))), too_long);
    let longest = format!("\"{}\"", "a".repeat(MAX_TOKEN_BYTES - 2));
    assert_eq!(Json::new(longest.as_bytes()).skip(), Ok(()));
    assert_eq!(
        fault(&b"{}\n{}"[..]),
        "is malformed at line 2, column 1 (byte 3): expected the end of the file and found `{}`"
    );
}

fn values() -> impl Strategy<Value = Value> {
    let text = || prop::collection::vec(any::<char>(), 0..24).prop_map(String::from_iter);
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        text().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 32, 5, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..5).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn it_reads_what_serde_writes(inner in values(), is_pretty: bool, step in 1..40u64) {
        let wanted = Value::from(vec![inner]);
        let text = if is_pretty { format!("{wanted:#}") } else { wanted.to_string() };
        let mut json = Json::new(Trickle(text.as_bytes(), step));
        prop_assert_eq!(value(&mut json), Ok(wanted));
        prop_assert_eq!((json.end(), json.position().byte), (Ok(()), text.len() as u64));
    }

    #[test]
    fn microseconds_keep_every_nanosecond(bits: u64, shift in 0..64u32) {
        let ns = bits >> shift;
        for text in [format!("{}.{:03}", ns / 1000, ns % 1000), format!("{ns}e-3")] {
            prop_assert_eq!(scaled(text.as_bytes(), 3), Some(ns));
        }
        prop_assert_eq!(integer(ns.to_string().as_bytes()), Some(ns));
    }
}

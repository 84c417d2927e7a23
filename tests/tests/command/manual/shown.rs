//! Compares the output that a page shows with the real one, as far as that is stable.
//!
//! Times, shares and sizes change from run to run, and with them the widths of columns and the
//! order of rows. The words and the counts do not.

const UNITS: &[&str] = &["ns", "us", "ms", "s", "B", "kB", "KB", "MB", "GB", "KiB", "MiB", "GiB"];

/// The first line of `shown` that `real` lacks. `varies` has the values of the block's marks.
pub fn missing<'a>(shown: &'a str, real: &str, varies: &[&str]) -> Option<&'a str> {
    let counts_vary = varies.contains(&"counts");
    let mut real: Vec<_> = real.lines().map(|line| stable(line, counts_vary)).collect();
    let is_checked = |line: &&str| {
        !matches!(line.trim(), "" | "...")
            && !varies.iter().any(|text| *text != "counts" && line.contains(text))
    };
    shown.lines().filter(is_checked).find(|line| {
        let wanted = stable(line, counts_vary);
        real.iter().position(|line| fits(&wanted, line)).map(|at| real.remove(at)).is_none()
    })
}

/// Whether two lines have the same words, where `...` in the first stands for any.
fn fits(wanted: &[&str], real: &[&str]) -> bool {
    match wanted {
        [] => real.is_empty(),
        ["...", rest @ ..] => (0..=real.len()).any(|skipped| fits(rest, &real[skipped..])),
        [word, rest @ ..] => real.first() == Some(word) && fits(rest, &real[1..]),
    }
}

/// A line's words, with `#` for each measured value and its unit.
fn stable(line: &str, counts_vary: bool) -> Vec<&str> {
    let bare = |word| str::trim_matches(word, ['(', ')', ',', '.', ':', ';', '~', '+', '-']);
    let mut words = line.split_whitespace().peekable();
    let mut kept = Vec::new();
    while let Some(word) = words.next() {
        let number = bare(word);
        let is_number = number.starts_with(|first: char| first.is_ascii_digit())
            && number.trim_end_matches('%').parse::<f64>().is_ok();
        let has_unit = is_number && words.next_if(|next| UNITS.contains(&bare(next))).is_some();
        let is_measured = has_unit || is_number && (counts_vary || number.contains(['.', '%']));
        kept.push(if is_measured { "#" } else { word });
    }
    kept
}

#[test]
fn only_measured_values_may_differ() {
    let real = "Kernels\n  5  200.00 ms  70.2%  gemm\n  3  900 ns  (0%)  fill\n";
    assert_eq!(missing("3 1.5 us (12.5%) fill\n...\n5 ... 70% gemm", real, &[]), None);
    for wrong in ["Copies", "4 200.00 ms 70.2% gemm", "5 200.00 ms gemm", "5 ... gemv"] {
        assert_eq!(missing(wrong, real, &[]), Some(wrong));
    }
    assert_eq!(missing("Kernels\nKernels", real, &[]), Some("Kernels"));
    assert_eq!(missing("Bound by it\n4 1 s 1% gemm", real, &["counts", "Bound"]), None);
}

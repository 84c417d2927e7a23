//! Whole numbers, also as a spreadsheet writes them back.

use crate::json::integer;

/// The error is the rest of a sentence about the cell.
pub fn whole(cell: &[u8], delimiter: u8) -> Result<u64, &'static str> {
    let add = |number: u64, byte: &u8| {
        number.checked_mul(10)?.checked_add(char::from(*byte).to_digit(10)?.into())
    };
    match cell.iter().try_fold(0, add) {
        Some(number) if !cell.is_empty() => Ok(number),
        _ => respelled(&String::from_utf8_lossy(cell), delimiter),
    }
}

const NOT_WHOLE: &str = "is not a whole number";

fn respelled(cell: &str, delimiter: u8) -> Result<u64, &'static str> {
    // Both keep a spreadsheet from rounding: '123 and ="123".
    let text = cell.trim().trim_start_matches(['\'', '=']).trim_matches('"');
    if let Some((digits, exponent)) = text.split_once(['e', 'E']) {
        let decimals = digits.split_once(['.', ',']).map_or(0, |(_, decimals)| decimals.len());
        let exponent: usize = exponent.parse().map_err(|_| NOT_WHOLE)?;
        let number = integer(text.replace(',', ".").as_bytes()).ok_or(NOT_WHOLE)?;
        return match decimals >= exponent {
            true => Ok(number),
            false => Err(
                "has lost digits, as it does in a spreadsheet. Use the file that rocprofv3 wrote",
            ),
        };
    }
    let mut groups: Vec<_> =
        text.split(['.', ',', '\'', '\u{2019}', ' ', '\u{a0}', '\u{202f}']).collect();
    if let Some((whole, zeros)) = text.rsplit_once(['.', ','])
        && zeros.bytes().all(|digit| digit == b'0')
    {
        let mark = char::from(text.as_bytes()[whole.len()]);
        let may_be_group = zeros.len() == 3 && (1..=3).contains(&groups[0].len());
        match groups.len() {
            2 if may_be_group && whole != "0" && delimiter != b',' => {
                return Err("may have decimals or a mark between thousands. Save it with neither");
            }
            2 if may_be_group && mark == ',' => {}
            3.. if whole.contains(mark) => {}
            _ => _ = groups.pop(),
        }
    }
    let is_grouped = groups.iter().skip(1).all(|group| group.len() == 3);
    groups.concat().parse().ok().filter(|_| is_grouped).ok_or(NOT_WHOLE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_exact_spelling_is_read() {
        let spellings = [
            "1234000",
            " 1234000 ",
            "+1234000",
            "1234000.0",
            "1234000,000",
            "1,234,000",
            "1.234.000",
            "1,234,000.00",
            "1.234.000,000",
            "1 234 000",
            "1\u{202f}234\u{202f}000",
            "1'234'000",
            "'1234000",
            "=\"1234000\"",
            "1.234000E+06",
            "1,234000e6",
        ];
        for spelling in spellings {
            assert_eq!(whole(spelling.as_bytes(), b';'), Ok(1_234_000), "{spelling}");
        }
        assert_eq!(whole(b"1.024", b';'), Ok(1024));
        assert_eq!([whole(b"1,000", b','), whole(b"1.000", b',')], [Ok(1000), Ok(1)]);
    }

    #[test]
    fn no_number_is_guessed() {
        let fault = |cell: &str| whole(cell.as_bytes(), b';').unwrap_err();
        assert!(fault("1.55015E+15").starts_with("has lost digits"));
        assert!(fault("1.000").starts_with("may have decimals"));
        for cell in ["", "-1", "1.5", "12,34", "x", "e", "1e", ".", "18446744073709551616"] {
            assert_eq!(fault(cell), NOT_WHOLE, "{cell}");
        }
    }
}

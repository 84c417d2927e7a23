//! Numbers from their decimal digits. Microseconds since 1970 leave an `f64` no room for nanoseconds.

/// The parts of `-12.50e3`.
struct Decimal<'a> {
    is_negative: bool,
    whole: &'a [u8],
    fraction: &'a [u8],
    exponent: i64,
}

impl<'a> Decimal<'a> {
    #[inline(always)]
    fn parse(mut text: &'a [u8]) -> Option<Self> {
        let is_negative = take_sign(&mut text);
        let whole = take_digits(&mut text);
        let (mut fraction, mut exponent) = (&[][..], 0);
        if let Some(rest) = text.strip_prefix(b".") {
            text = rest;
            fraction = take_digits(&mut text);
        }
        if let [b'e' | b'E', rest @ ..] = text {
            text = rest;
            let sign = if take_sign(&mut text) { -1 } else { 1 };
            let digits = Some(take_digits(&mut text)).filter(|it| !it.is_empty())?;
            exponent = sign * i64::from(value(digits).unwrap_or(u64::MAX).min(1 << 30) as u32);
        }
        (text.is_empty() && !whole.is_empty()).then_some(Self {
            is_negative,
            whole,
            fraction,
            exponent,
        })
    }

    /// Its size times ten to the power of `shift`: the whole part, and the digits after that.
    #[inline]
    fn shifted(&self, shift: u32) -> Option<(u64, impl Iterator<Item = u8>)> {
        let length = self.whole.len() + self.fraction.len();
        let point = self.whole.len() as i64 + self.exponent + i64::from(shift);
        let kept = point.clamp(0, length as i64) as usize;
        let digits = self.whole.iter().chain(self.fraction);
        let mut whole = value(digits.clone().take(kept))?;
        if whole > 0 && point > length as i64 {
            whole = whole.checked_mul(10u64.checked_pow((point - length as i64) as u32)?)?;
        }
        let leading_zero = (point < 0).then_some(b'0');
        Some((whole, leading_zero.into_iter().chain(digits.skip(kept).copied())))
    }
}

#[inline]
pub(super) fn is_number(text: &[u8]) -> bool {
    Decimal::parse(text).is_some()
}

/// Nearly every number: up to 19 digits, of which `decimals` or none follow a point.
#[inline]
fn plain(text: &[u8], decimals: u32) -> Option<u64> {
    let sum = |number: u64, digits: &[u8]| {
        let add = |number, digit: &u8| {
            digit.is_ascii_digit().then(|| 10 * number + u64::from(digit - b'0'))
        };
        digits.iter().try_fold(number, add)
    };
    let point = text.len().checked_sub(decimals as usize + 1).filter(|_| text.len() <= 20);
    match point {
        Some(at @ 1..) if text[at] == b'.' => sum(sum(0, &text[..at])?, &text[at + 1..]),
        _ if (1..20).contains(&text.len()) => {
            sum(0, text)?.checked_mul(10u64.checked_pow(decimals)?)
        }
        _ => None,
    }
}

/// The whole number that `text` spells, as in `-7`, `7.0`, `7e2` or `0x7f`, if it fits `T`.
#[inline]
pub fn integer<T: TryFrom<i128>>(text: &[u8]) -> Option<T> {
    let number = if let Some(number) = plain(text, 0) {
        number.into()
    } else if let Some(digits) = text.strip_prefix(b"0x") {
        u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?.into()
    } else {
        let decimal = Decimal::parse(text.trim_ascii())?;
        let (size, mut rest) = decimal.shifted(0)?;
        let size = rest.all(|digit| digit == b'0').then_some(i128::from(size))?;
        if decimal.is_negative { -size } else { size }
    };
    T::try_from(number).ok()
}

/// The number that `text` spells times ten to the power of `digits`, rounded, if that fits.
#[inline]
pub fn scaled(text: &[u8], digits: u32) -> Option<u64> {
    if let Some(number) = plain(text, digits) {
        return Some(number);
    }
    let decimal = Decimal::parse(text.trim_ascii())?;
    let (size, mut rest) = decimal.shifted(digits)?;
    let size = size.checked_add(rest.next().is_some_and(|digit| digit >= b'5').into())?;
    (size == 0 || !decimal.is_negative).then_some(size)
}

#[inline]
fn take_sign(text: &mut &[u8]) -> bool {
    let is_negative = text.starts_with(b"-");
    if let [b'-' | b'+', rest @ ..] = text {
        *text = rest;
    }
    is_negative
}

#[inline]
fn take_digits<'a>(text: &mut &'a [u8]) -> &'a [u8] {
    let digits;
    (digits, *text) = text.split_at(text.iter().take_while(|it| it.is_ascii_digit()).count());
    digits
}

#[inline]
fn value<'a>(digits: impl IntoIterator<Item = &'a u8>) -> Option<u64> {
    let add = |number: u64, digit: &u8| number.checked_mul(10)?.checked_add((digit - b'0').into());
    digits.into_iter().try_fold(0, add)
}

//! Kubernetes quantities (`500m`, `1.5Gi`, `1e3`) as exact numbers.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

const NANOS_PER_UNIT: i128 = 1_000_000_000;
const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
/// Powers of 1,000, from 10^-9.
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QuantityError {
    #[error("{0:?} is not a quantity such as 500m, 2 or 64Mi")]
    Malformed(String),
    #[error("quantity {0:?} is too large or has too many digits")]
    OutOfRange(String),
}

/// The family of suffixes that a quantity was written with, and is printed with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Notation {
    Binary,
    Decimal,
    Exponent,
}

/// A parsed quantity. Comparison is by value; `Display` gives Kubernetes' canonical form.
#[derive(Clone, Copy, Debug)]
pub struct Quantity {
    nanos: i128,
    notation: Notation,
}

/// Reads a quantity. What is finer than a billionth is rounded away from zero.
pub fn parse(text: &str) -> Result<Quantity, QuantityError> {
    let malformed = || QuantityError::Malformed(text.to_owned());
    let trimmed = text.trim();
    let unsigned = trimmed.strip_prefix(['-', '+']).unwrap_or(trimmed);
    let number_end = unsigned.find(|c: char| c != '.' && !c.is_ascii_digit()).unwrap_or(unsigned.len());
    let (number, suffix) = unsigned.split_at(number_end);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
        return Err(malformed());
    }
    let (notation, power) = read_suffix(suffix).ok_or_else(malformed)?;
    let magnitude = to_nanos(whole, fraction.trim_end_matches('0'), notation, power)
        .ok_or_else(|| QuantityError::OutOfRange(text.to_owned()))?;
    Ok(Quantity { nanos: if trimmed.starts_with('-') { -magnitude } else { magnitude }, notation })
}

/// The notation, and the power of its base (2 or 10) that the suffix stands for.
fn read_suffix(suffix: &str) -> Option<(Notation, i32)> {
    let rank_in = |suffixes: &[&str]| (0..).zip(suffixes).find_map(|(rank, known)| (*known == suffix).then_some(rank));
    if let Some(rank) = rank_in(&DECIMAL_SUFFIXES) {
        Some((Notation::Decimal, rank * 3 - 9))
    } else if let Some(rank) = rank_in(&BINARY_SUFFIXES) {
        Some((Notation::Binary, rank * 10))
    } else {
        Some((Notation::Exponent, suffix.strip_prefix(['e', 'E'])?.parse().ok()?))
    }
}

fn to_nanos(whole: &str, fraction: &str, notation: Notation, power: i32) -> Option<i128> {
    let mut digits = whole.bytes().chain(fraction.bytes());
    let mut mantissa = digits.try_fold(0_u128, |sum, digit| sum.checked_mul(10)?.checked_add((digit - b'0').into()))?;
    let mut exponent = 9 - i64::try_from(fraction.len()).ok()?;
    match notation {
        Notation::Binary => mantissa = mantissa.checked_mul(1 << power)?,
        Notation::Decimal | Notation::Exponent => exponent += i64::from(power),
    }
    let scale = u32::try_from(exponent.unsigned_abs()).ok().and_then(|places| 10_u128.checked_pow(places));
    let nanos = match scale {
        _ if mantissa == 0 => 0,
        _ if exponent >= 0 => mantissa.checked_mul(scale?)?,
        Some(scale) => mantissa.div_ceil(scale),
        None => 1,
    };
    nanos.try_into().ok()
}

impl Quantity {
    /// The value in whole units, such as bytes, rounded away from zero.
    pub fn units(self) -> i64 {
        self.rounded_to(NANOS_PER_UNIT)
    }

    /// The value in thousandths, such as millicores, rounded away from zero.
    pub fn millis(self) -> i64 {
        self.rounded_to(NANOS_PER_UNIT / 1_000)
    }

    fn rounded_to(self, step: i128) -> i64 {
        let steps = self.nanos / step + (self.nanos % step).signum();
        steps.try_into().unwrap_or(if steps < 0 { i64::MIN } else { i64::MAX })
    }
}

/// Divides by `base` while that is exact, at most `limit` times. Returns the rest and the count.
fn factor_out(mut value: i128, base: i128, limit: usize) -> (i128, usize) {
    let mut count = 0;
    while count < limit && value % base == 0 {
        value /= base;
        count += 1;
    }
    (value, count)
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = self.nanos / NANOS_PER_UNIT;
        match self.notation {
            _ if self.nanos == 0 => f.write_str("0"),
            Notation::Binary if self.nanos % NANOS_PER_UNIT == 0 && units.abs() >= 1024 => {
                let (value, rank) = factor_out(units, 1024, BINARY_SUFFIXES.len() - 1);
                write!(f, "{value}{}", BINARY_SUFFIXES[rank])
            }
            Notation::Binary | Notation::Decimal => {
                let (value, rank) = factor_out(self.nanos, 1000, DECIMAL_SUFFIXES.len() - 1);
                write!(f, "{value}{}", DECIMAL_SUFFIXES[rank])
            }
            Notation::Exponent => match factor_out(self.nanos, 1000, usize::MAX) {
                (value, 3) => write!(f, "{value}"),
                (value, rank) => write!(f, "{value}e{}", rank.cast_signed() * 3 - 9),
            },
        }
    }
}

impl FromStr for Quantity {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        parse(text)
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.nanos == other.nanos
    }
}

impl Eq for Quantity {}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        self.nanos.cmp(&other.nanos)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_print_in_canonical_form() {
        for (text, canonical) in [
            ("0.5", "500m"),
            ("1000m", "1"),
            ("1000", "1k"),
            ("1.5Gi", "1536Mi"),
            ("1024Mi", "1Gi"),
            ("0.5Ki", "512"),
            ("1.0001Ki", "1024102400u"),
            ("12e2", "1200"),
            ("1e4", "10e3"),
            ("-0.1n", "-1n"),
            ("1e-999", "1e-9"),
            ("0Gi", "0"),
        ] {
            assert_eq!(parse(text).unwrap().to_string(), canonical, "{text}");
        }
    }

    #[test]
    fn comparison_is_exact_across_notations() {
        assert_eq!(parse("1Ki"), parse("1.024e3"));
        assert!(parse("512Mi").unwrap() > parse("512M").unwrap());
        assert!(parse("9007199254740993").unwrap() > parse("9007199254740992").unwrap());
    }

    #[test]
    fn coarser_units_round_up() {
        let quantity = parse("1500100u").unwrap();
        assert_eq!((quantity.units(), quantity.millis()), (2, 1501));
    }

    #[test]
    fn bad_quantities_are_refused() {
        for text in ["", "Gi", "1GB", "1K", "1.2.3", "1 Gi", "1e", "{{inputs.parameters.cpu}}"] {
            assert_eq!(parse(text), Err(QuantityError::Malformed(text.into())), "{text}");
        }
        assert_eq!(parse("1e2000000000"), Err(QuantityError::OutOfRange("1e2000000000".into())));
    }
}

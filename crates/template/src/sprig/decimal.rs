//! The decimal arithmetic behind `addf` and its kin, in which 0.1 + 0.2 is 0.3.

use crate::error::{Result, invalid};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
}

/// A quotient is rounded to this many places.
const QUOTIENT_PLACES: i32 = 16;

/// Exact within 38 digits. A step that needs more is done in floats, whose 17 digits are all that the result keeps.
pub(super) fn fold(operation: Operation, mut numbers: impl Iterator<Item = f64>) -> Result<f64> {
    let decimal = |number| Decimal::new(number).ok_or_else(|| invalid!("{number} is not a finite number"));
    let first = decimal(numbers.next().unwrap_or(0.0))?;
    let result = numbers.try_fold(first, |left, right| {
        if operation == Operation::Divide && right == 0.0 {
            return Err(invalid!("division by zero"));
        }
        left.apply(operation, decimal(right)?).map(Ok).unwrap_or_else(|| {
            decimal(match operation {
                Operation::Add => left.to_float() + right,
                Operation::Subtract => left.to_float() - right,
                Operation::Multiply => left.to_float() * right,
                Operation::Divide => left.to_float() / right,
            })
        })
    });
    result.map(Decimal::to_float)
}

/// `digits` times ten to the `exponent`.
#[derive(Clone, Copy)]
struct Decimal {
    digits: i128,
    exponent: i32,
}

impl Decimal {
    /// The shortest decimal that identifies `number`.
    fn new(number: f64) -> Option<Self> {
        let text = format!("{number:e}");
        let (mantissa, exponent) = text.split_once('e')?;
        let places = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32);
        Some(Self { digits: mantissa.replace('.', "").parse().ok()?, exponent: exponent.parse::<i32>().ok()? - places })
    }

    fn to_float(self) -> f64 {
        format!("{}e{}", self.digits, self.exponent).parse().unwrap_or(f64::NAN)
    }

    fn apply(self, operation: Operation, other: Self) -> Option<Self> {
        let shift = |digits: i128, places: i32| digits.checked_mul(10_i128.checked_pow(places.max(0).unsigned_abs())?);
        let gap = self.exponent.checked_sub(other.exponent)?;
        let finer = self.exponent.min(other.exponent);
        let (digits, exponent) = match operation {
            Operation::Add => (shift(self.digits, gap)?.checked_add(shift(other.digits, -gap)?)?, finer),
            Operation::Subtract => (shift(self.digits, gap)?.checked_sub(shift(other.digits, -gap)?)?, finer),
            Operation::Multiply => (self.digits.checked_mul(other.digits)?, self.exponent.checked_add(other.exponent)?),
            Operation::Divide => {
                let places = gap + QUOTIENT_PLACES;
                let (dividend, divisor) = (shift(self.digits, places)?, shift(other.digits, -places)?);
                let half = dividend.signum() * (divisor / 2).abs();
                (dividend.checked_add(half)?.checked_div(divisor)?, -QUOTIENT_PLACES)
            }
        };
        Some(Self { digits, exponent })
    }
}

//! Numbers, and the decimal arithmetic that expressions and templates share.
//!
//! State is JSON, in which a fraction is a float. A float stands for the shortest decimal that reads back as it, which
//! is the one that somebody wrote: 19.99, and not 19.989999999999998436….

use std::{borrow::Cow, cmp::Ordering, fmt, sync::Arc};

use baton_text::json::whole;
use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive};
use serde_json::Value;

use super::{EvalResult, work};

/// A result with up to this many digits is exact. It holds the product of two ids.
const EXACT_DIGITS: u64 = 40;
/// The digits that are kept of a longer one, such as `1 / 3`.
const KEPT_DIGITS: u64 = 50;
/// The digits that any float keeps.
const FLOAT_DIGITS: u64 = 15;
/// No float has a digit further from the point than this.
const MAX_PLACES: i64 = 400;
/// What one decimal operation is charged.
const DECIMAL_WORK: usize = 192;

const TOO_LARGE: &str = "the number is too large";

#[derive(Clone, Debug)]
pub enum Number {
    /// Within what JSON numbers keep exactly: `i64::MIN..=u64::MAX`.
    Int(i128),
    /// Finite, and either a fraction or so large that it may have lost digits.
    Float(f64),
    /// Without trailing zeros, and not fit to be an `Int`. The nearest float, which is finite, settles most comparisons.
    Decimal(Arc<BigDecimal>, f64),
}

impl Number {
    pub fn int(number: i128) -> Self {
        match (i128::from(i64::MIN)..=i128::from(u64::MAX)).contains(&number) {
            true => Self::Int(number),
            false => Self::Decimal(Arc::new(BigDecimal::from(number).normalized()), number as f64),
        }
    }

    pub fn float(number: f64) -> EvalResult<Self> {
        if number.is_finite() { Ok(Self::from_finite(number)) } else { Err("the result is not a finite number".into()) }
    }

    pub(crate) fn from_finite(number: f64) -> Self {
        whole(number).map_or(Self::Float(number), |number| Self::Int(number.into()))
    }

    /// Reads a number as programs write it, with all its digits.
    pub fn parse(text: &str) -> Option<Self> {
        if let Ok(number) = text.parse() {
            return Some(Self::int(number));
        }
        // Reading it as a float first bounds its exponent.
        let nearest = text.parse().ok().filter(|number: &f64| number.is_finite())?;
        if text.len() > MAX_PLACES as usize || nearest == 0.0 {
            return Some(Self::from_finite(nearest));
        }
        let decimal: BigDecimal = text.parse().ok()?;
        // This is how a float that has lost digits is printed.
        let is_float = text.contains(['e', 'E']) && decimal.digits() > FLOAT_DIGITS;
        if is_float { Some(Self::from_finite(nearest)) } else { Self::from_decimal(decimal).ok() }
    }

    fn from_decimal(decimal: BigDecimal) -> EvalResult<Self> {
        let mut decimal = decimal.normalized();
        if decimal.digits() > EXACT_DIGITS {
            let kept = significant(&decimal, KEPT_DIGITS);
            decimal = without_rounding_error(&kept, EXACT_DIGITS).unwrap_or_else(|| kept.normalized());
        }
        if decimal.fractional_digit_count() <= 0 && decimal.order_of_magnitude() < 20 {
            return Ok(Self::int(decimal.to_i128().ok_or(TOO_LARGE)?));
        }
        match nearest_float(&decimal) {
            0.0 => Ok(Self::Int(0)),
            nearest if nearest.is_finite() => Ok(Self::Decimal(Arc::new(decimal), nearest)),
            _ => Err(TOO_LARGE.into()),
        }
    }

    fn decimal(&self) -> Cow<'_, BigDecimal> {
        match self {
            Self::Int(number) => Cow::Owned((*number).into()),
            Self::Float(number) => Cow::Owned(shortest_decimal(*number)),
            Self::Decimal(decimal, _) => Cow::Borrowed(decimal),
        }
    }

    pub fn to_f64(&self) -> f64 {
        match self {
            Self::Int(number) => *number as f64,
            Self::Float(number) | Self::Decimal(_, number) => *number,
        }
    }

    /// The float that stands for it, if it is a fraction and there is one.
    pub(crate) fn as_fraction(&self) -> Option<f64> {
        Some(self.to_f64()).filter(|nearest| nearest.fract() != 0.0 && shortest_decimal(*nearest) == *self.decimal())
    }

    pub fn has_fraction(&self) -> bool {
        !self.decimal().is_integer()
    }

    /// A long id that came as a float has lost its last digits, and must not pass for a whole number again.
    fn has_lost_digits(&self) -> bool {
        matches!(self, Self::Float(number) if number.fract() == 0.0)
    }

    pub fn integer(&self) -> EvalResult<i128> {
        match self {
            Self::Int(number) => Ok(*number),
            Self::Decimal(decimal, _) if decimal.is_integer() => decimal.to_i128().ok_or_else(|| TOO_LARGE.into()),
            _ if self.has_lost_digits() => Err("the number is too long to keep its digits".into()),
            _ => Err("expected a whole number, found a fraction".into()),
        }
    }

    /// The decimal, if it looks like an id or an amount, of which no digit may be rounded away.
    fn id_or_amount(&self) -> Option<&BigDecimal> {
        let Self::Decimal(decimal, _) = self else { return None };
        (decimal.fractional_digit_count() <= 3 && decimal.order_of_magnitude() < EXACT_DIGITS as i64).then_some(decimal)
    }

    pub fn fits_json(&self) -> bool {
        self.id_or_amount().is_none_or(|it| it.digits() <= FLOAT_DIGITS || shortest_decimal(self.to_f64()) == *it)
    }

    /// One that does not fit is text, as a long id is in JSON from outside.
    pub fn to_json(&self) -> Value {
        match self {
            Self::Int(number) => serde_json::Number::from_i128(*number).into(),
            Self::Float(number) => (*number).into(),
            Self::Decimal(_, nearest) if self.fits_json() => Self::from_finite(*nearest).to_json(),
            Self::Decimal(..) => self.to_string().into(),
        }
    }

    /// Most amounts are a whole number of millionths, with no more digits than a float keeps.
    fn millionths(&self) -> Option<i128> {
        let (Self::Int(_) | Self::Float(_)) = self else { return None };
        let scaled = (self.to_f64() * 1e6).round();
        (scaled.abs() < 1e15 && scaled / 1e6 == self.to_f64()).then_some(scaled as i128)
    }

    /// `digits / 10^places`, if a float keeps it. Both parts are exact as floats, so their quotient is the nearest.
    fn from_scaled(mut digits: i128, mut places: u32) -> Option<Self> {
        while places > 0 && digits.abs() >= 10i128.pow(FLOAT_DIGITS as u32) && digits % 10 == 0 {
            (digits, places) = (digits / 10, places - 1);
        }
        (digits.abs() < 10i128.pow(FLOAT_DIGITS as u32))
            .then(|| Self::from_finite(digits as f64 / 10u64.pow(places) as f64))
    }

    /// `whole` is the shortcut for whole numbers, where it has an answer. Given millionths, it gives `places` decimals.
    fn compute(
        &self,
        other: &Self,
        whole: fn(i128, i128) -> Option<i128>,
        places: u32,
        decimal: fn(BigDecimal, BigDecimal) -> BigDecimal,
    ) -> EvalResult<Self> {
        if let (Self::Int(left), Self::Int(right)) = (self, other)
            && let Some(result) = whole(*left, *right)
        {
            return Ok(Self::int(result));
        }
        let scaled = self.millionths().zip(other.millionths()).and_then(|(left, right)| whole(left, right));
        if let Some(result) = scaled.and_then(|digits| Self::from_scaled(digits, places)) {
            return Ok(result);
        }
        work::charge(DECIMAL_WORK)?;
        let result = Self::from_decimal(decimal(self.decimal().into_owned(), other.decimal().into_owned()))?;
        if self.has_lost_digits() || other.has_lost_digits() { Self::float(result.to_f64()) } else { Ok(result) }
    }

    pub fn plus(&self, other: &Self) -> EvalResult<Self> {
        self.compute(other, i128::checked_add, 6, |left, right| left + right)
    }

    pub fn minus(&self, other: &Self) -> EvalResult<Self> {
        self.compute(other, i128::checked_sub, 6, |left, right| left - right)
    }

    pub fn times(&self, other: &Self) -> EvalResult<Self> {
        self.compute(other, i128::checked_mul, 12, |left, right| left * right)
    }

    pub(crate) fn divided_by(&self, other: &Self) -> EvalResult<Self> {
        self.compute(other.as_divisor()?, |left, right| (left % right == 0).then(|| left / right), 0, quotient)
    }

    pub(crate) fn floor_divided_by(&self, other: &Self) -> EvalResult<Self> {
        self.divided_by(other)?.round(0, RoundingMode::Floor)
    }

    /// It has the sign of `self`.
    pub fn remainder(&self, other: &Self) -> EvalResult<Self> {
        self.compute(other.as_divisor()?, i128::checked_rem, 6, |left, right| left % right)
    }

    fn as_divisor(&self) -> EvalResult<&Self> {
        if matches!(self, Self::Int(0)) { Err("it divides by zero".into()) } else { Ok(self) }
    }

    pub fn power(&self, exponent: &Self) -> EvalResult<Self> {
        let Self::Int(exponent) = exponent else {
            // Roots seldom end, so a float serves. Those that do end, as `1000 ** (1 / 3)` does, come out exact.
            let root = Self::float(self.to_f64().powf(exponent.to_f64()))?;
            let exact = without_rounding_error(&root.decimal(), FLOAT_DIGITS).filter(|_| !root.has_lost_digits());
            return exact.map_or(Ok(root), Self::from_decimal);
        };
        let base = if *exponent < 0 { Self::Int(1).divided_by(self)? } else { self.clone() };
        let exponent = exponent.unsigned_abs();
        (0..u128::BITS - exponent.leading_zeros()).rev().try_fold(Self::Int(1), |result, bit| {
            let squared = result.times(&result)?;
            if (exponent >> bit) & 1 == 1 { squared.times(&base) } else { Ok(squared) }
        })
    }

    pub(crate) fn negated(&self) -> EvalResult<Self> {
        match self {
            Self::Float(number) => Ok(Self::Float(-number)),
            _ => Self::Int(0).minus(self),
        }
    }

    pub fn abs(&self) -> EvalResult<Self> {
        if *self < Self::Int(0) { self.negated() } else { Ok(self.clone()) }
    }

    /// Negative `decimals` round to tens, hundreds and so on.
    pub fn round(&self, decimals: i128, mode: RoundingMode) -> EvalResult<Self> {
        if decimals >= 0 && (matches!(self, Self::Int(_)) || self.has_lost_digits()) {
            return Ok(self.clone());
        }
        work::charge(DECIMAL_WORK)?;
        let (decimal, limit) = (self.decimal(), i128::from(MAX_PLACES));
        let places = (decimals.clamp(-limit, limit) as i64).min(decimal.fractional_digit_count());
        Self::from_decimal(decimal.with_scale_round(places, mode))
    }

    pub(crate) fn round_to_digits(&self, digits: u64) -> EvalResult<Self> {
        Self::from_decimal(significant(&self.decimal(), digits.clamp(1, KEPT_DIGITS)))
    }

    /// Without its fraction.
    pub(crate) fn truncated(&self) -> EvalResult<Self> {
        self.round(0, RoundingMode::Down)?.integer().map(Self::int)
    }

    /// Rounded, and written with exactly `decimals` digits after the point.
    pub(crate) fn to_fixed(&self, decimals: usize) -> String {
        let places = decimals.min(MAX_PLACES as usize);
        let rounded = self.decimal().with_scale_round(places as i64, RoundingMode::HalfUp);
        rounded.to_plain_string() + "0".repeat(decimals - places).as_str()
    }

    /// A fraction that does not end compares as it would be stored, so that `1 / 3` equals a key that was set to it.
    fn comparable(&self) -> Cow<'_, BigDecimal> {
        match self {
            Self::Decimal(it, nearest) if it.digits() > EXACT_DIGITS => Cow::Owned(shortest_decimal(*nearest)),
            _ => self.decimal(),
        }
    }
}

fn shortest_decimal(number: f64) -> BigDecimal {
    format!("{number:e}").parse().unwrap_or_default()
}

/// The library's own conversion is not always the nearest.
fn nearest_float(decimal: &BigDecimal) -> f64 {
    let (digits, scale) = decimal.as_bigint_and_scale();
    format!("{digits}e{}", -scale).parse().unwrap_or_default()
}

fn significant(decimal: &BigDecimal, digits: u64) -> BigDecimal {
    decimal.with_scale_round(digits as i64 - 1 - decimal.order_of_magnitude(), RoundingMode::HalfUp)
}

/// The short number that `decimal` is, if the last quarter of its first `digits` are all nines or all zeros. Thus
/// `100 / 3 * 3` is 100.
fn without_rounding_error(decimal: &BigDecimal, digits: u64) -> Option<BigDecimal> {
    Some(significant(decimal, digits).normalized()).filter(|short| short.digits() <= digits - digits / 4)
}

/// One division of whole numbers, where the library's works out a hundred digits one by one.
fn quotient(dividend: BigDecimal, divisor: BigDecimal) -> BigDecimal {
    let scale = dividend.fractional_digit_count() + (KEPT_DIGITS + 1 + divisor.digits()) as i64;
    let (divisor, divisor_scale) = divisor.into_bigint_and_scale();
    BigDecimal::new(dividend.with_scale(scale).into_bigint_and_scale().0 / divisor, scale - divisor_scale)
}

impl From<&serde_json::Number> for Number {
    fn from(number: &serde_json::Number) -> Self {
        number.as_i128().map_or_else(|| Self::from_finite(number.as_f64().unwrap_or_default()), Self::Int)
    }
}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Int(left), Self::Int(right)) => left.cmp(right),
            (Self::Float(left), Self::Float(right)) => left.total_cmp(right),
            _ => self.to_f64().total_cmp(&other.to_f64()).then_with(|| self.comparable().cmp(&other.comparable())),
        }
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Number {}

impl fmt::Display for Number {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self, self.id_or_amount()) {
            (_, Some(decimal)) => decimal.write_plain_string(formatter),
            (Self::Int(number), _) => write!(formatter, "{number}"),
            // Written out, a float beyond 2^53 would show digits that it does not have.
            (Self::Float(number), _) if self.has_lost_digits() => write!(formatter, "{}", Value::from(*number)),
            (Self::Float(number), _) => write!(formatter, "{number}"),
            (Self::Decimal(_, nearest), _) => Self::from_finite(*nearest).fmt(formatter),
        }
    }
}

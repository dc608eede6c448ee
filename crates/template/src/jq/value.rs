//! jaq's own values, behind operations that [pay](super::budget) before they allocate.

use std::cell::Cell;
use std::cmp::Ordering;
use std::fmt::{self, Write as _};
use std::ops::{Add, Div, Mul, Neg, Rem, Sub};

use jaq_core::box_iter::BoxIter;
use jaq_core::path::Opt;
use jaq_core::val::Range;
use jaq_core::{Error, Exn, ValR, ValT, ValX};
use jaq_json::Val;
use jaq_std::ValT as _;

use super::budget::{ENTRY_BYTES, HEADER_BYTES, ITEM_BYTES, own_size, pay, pay_to_compare, pay_to_own, pay_to_walk};

/// A message quotes the values that it is about, and is cut off here.
const MAX_MESSAGE_BYTES: usize = 200;
/// The most that a function of jaq makes of a string's byte, as `@html` does.
const GROWTH_OF_TEXT: usize = 6;

#[derive(Clone, Debug)]
pub(super) struct Paid(pub(super) Val);

impl Paid {
    fn made(value: Val) -> Self {
        pay(own_size(&value));
        Self(value)
    }

    fn len(&self) -> usize {
        match &self.0 {
            Val::Arr(items) => items.len(),
            Val::BStr(bytes) | Val::TStr(bytes) => bytes.len(),
            _ => 0,
        }
    }

    /// As in jq. It also keeps the cost of hashing a key plain.
    fn check_key(&self) -> Result<(), Error<Self>> {
        pay(self.len());
        if self.0.is_utf8_str() { Ok(()) } else { Err(Error::typ(self.clone(), "object key")) }
    }
}

struct Excerpt(String);

impl fmt::Write for Excerpt {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let fitting = text.floor_char_boundary(MAX_MESSAGE_BYTES.saturating_sub(self.0.len()));
        self.0.push_str(&text[..fitting]);
        if fitting == text.len() { Ok(()) } else { Err(fmt::Error) }
    }
}

fn lift_error(error: jaq_json::Error) -> Error<Paid> {
    let mut message = Excerpt(String::new());
    if write!(message, "{error}").is_err() {
        message.0.push_str("...");
    }
    Error::new(message.0.into())
}

fn lift(outcome: jaq_json::ValR) -> ValR<Paid> {
    outcome.map(Paid).map_err(lift_error)
}

fn unwrapped(range: Range<&Paid>) -> Range<&Val> {
    range.start.map(|bound| &bound.0)..range.end.map(|bound| &bound.0)
}

/// Carries an exception past jaq's own update, which takes none of another type of value and stops at the first.
struct Detour<'a>(Cell<Option<Exn<'a, Paid>>>);

impl<'a> Detour<'a> {
    fn new(updated: &Paid) -> Self {
        pay_to_own(&updated.0);
        Self(Cell::new(None))
    }

    fn enter(&self, output: ValX<'a, Paid>) -> jaq_json::ValX<'a> {
        pay(ENTRY_BYTES);
        output.map(|value| value.0).map_err(|exception| {
            self.0.set(Some(exception));
            Error::new(Val::Null).into()
        })
    }

    fn leave(&self, outcome: jaq_json::ValX<'a>) -> ValX<'a, Paid> {
        outcome.map(Paid).map_err(|inner| {
            self.0.take().unwrap_or_else(|| inner.get_err().map_or(Exn::halt(0), |error| lift_error(error).into()))
        })
    }
}

impl ValT for Paid {
    fn from_num(digits: &str) -> ValR<Self> {
        pay(digits.len());
        lift(Val::from_num(digits))
    }

    fn from_map<I: IntoIterator<Item = (Self, Self)>>(entries: I) -> ValR<Self> {
        let checked = entries.into_iter().map(|(key, entry)| key.check_key().map(|()| (key.0, entry.0)));
        Ok(Self::made(Val::obj(checked.collect::<Result<_, _>>()?)))
    }

    fn key_values(self) -> BoxIter<'static, ValR<(Self, Self), Self>> {
        pay(own_size(&self.0));
        Box::new(
            self.0.key_values().map(|entry| entry.map(|(key, entry)| (Self(key), Self(entry))).map_err(lift_error)),
        )
    }

    fn values(self) -> Box<dyn Iterator<Item = ValR<Self>>> {
        pay(own_size(&self.0));
        Box::new(self.0.values().map(lift))
    }

    fn index(self, index: &Self) -> ValR<Self> {
        match &index.0 {
            // The places of a sublist.
            Val::Arr(_) => (0..=self.len()).for_each(|_| pay_to_walk(&index.0)),
            // A slice.
            Val::Obj(_) => [&self.0, &index.0].into_iter().for_each(pay_to_walk),
            scalar => pay(own_size(scalar).saturating_sub(HEADER_BYTES)),
        }
        lift(self.0.index(&index.0))
    }

    fn range(self, range: Range<&Self>) -> ValR<Self> {
        pay(self.len());
        self.0.range(unwrapped(range)).map(Self::made).map_err(lift_error)
    }

    fn map_values<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        opt: Opt,
        update: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        let detour = &Detour::new(&self);
        detour.leave(self.0.map_values(opt, |child| update(Self(child)).map(|output| detour.enter(output))))
    }

    fn map_index<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        index: &Self,
        opt: Opt,
        update: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        match (&self.0, &index.0) {
            (Val::Obj(_), _) => index.check_key()?,
            (_, Val::Obj(bounds)) => {
                let bound = |name| bounds.get(&Val::utf8_str(name)).cloned().map(Self);
                return self.map_range(bound("start").as_ref()..bound("end").as_ref(), opt, update);
            }
            _ => {}
        }
        let detour = &Detour::new(&self);
        detour.leave(self.0.map_index(&index.0, opt, |child| update(Self(child)).map(|output| detour.enter(output))))
    }

    fn map_range<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        range: Range<&Self>,
        opt: Opt,
        update: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        let detour = &Detour::new(&self);
        pay(own_size(&self.0));
        let spliced = |output: ValX<'a, Self>| detour.enter(output.map(|part| Self::made(part.0)));
        detour.leave(self.0.map_range(unwrapped(range), opt, |part| update(Self(part)).map(spliced)))
    }

    fn as_bool(&self) -> bool {
        self.0.as_bool()
    }

    fn into_string(self) -> Self {
        if self.0.as_bytes().is_some() { Self(self.0.into_string()) } else { self.to_string().into() }
    }
}

impl jaq_std::ValT for Paid {
    fn into_seq<S: FromIterator<Self>>(self) -> Result<S, Self> {
        pay(own_size(&self.0));
        self.0.into_seq::<Vec<_>>().map(|items| items.into_iter().map(Self).collect()).map_err(Self)
    }

    fn is_int(&self) -> bool {
        self.0.is_int()
    }

    fn as_isize(&self) -> Option<isize> {
        self.0.as_isize()
    }

    fn as_f64(&self) -> Option<f64> {
        self.0.as_f64()
    }

    fn is_utf8_str(&self) -> bool {
        self.0.is_utf8_str()
    }

    fn as_bytes(&self) -> Option<&[u8]> {
        self.0.as_bytes().inspect(|bytes| pay(bytes.len().saturating_mul(GROWTH_OF_TEXT)))
    }

    fn as_sub_str(&self, part: &[u8]) -> Self {
        pay(HEADER_BYTES);
        Self(self.0.as_sub_str(part))
    }

    fn from_utf8_bytes(bytes: impl AsRef<[u8]> + Send + 'static) -> Self {
        Self::made(Val::from_utf8_bytes(bytes))
    }
}

macro_rules! conversions {
    ($($source:ty),*) => {$(
        impl From<$source> for Paid {
            fn from(value: $source) -> Self {
                Self::made(value.into())
            }
        }
    )*};
}

conversions!(bool, isize, usize, f64, String);

impl From<Range<Self>> for Paid {
    fn from(range: Range<Self>) -> Self {
        Self::made((range.start.map(|bound| bound.0)..range.end.map(|bound| bound.0)).into())
    }
}

impl FromIterator<Self> for Paid {
    fn from_iter<I: IntoIterator<Item = Self>>(items: I) -> Self {
        pay(HEADER_BYTES);
        Self(items.into_iter().inspect(|_| pay(ITEM_BYTES)).map(|item| item.0).collect())
    }
}

impl Add for Paid {
    type Output = ValR<Self>;

    fn add(self, other: Self) -> ValR<Self> {
        pay_to_own(&self.0);
        pay(own_size(&other.0).saturating_mul(2));
        if let Val::Obj(entries) = &other.0 {
            entries.keys().for_each(pay_to_walk);
        }
        lift(self.0 + other.0)
    }
}

impl Mul for Paid {
    type Output = ValR<Self>;

    fn mul(self, other: Self) -> ValR<Self> {
        for (operand, factor) in [(&self, &other), (&other, &self)] {
            pay_to_walk(&operand.0);
            pay(operand.len().saturating_mul(factor.as_f64().unwrap_or(0.0) as usize));
        }
        lift(self.0 * other.0)
    }
}

impl Div for Paid {
    type Output = ValR<Self>;

    fn div(self, other: Self) -> ValR<Self> {
        pay(own_size(&self.0).saturating_add(own_size(&other.0)));
        if let (Some(text), Some(separator)) = (self.0.as_bytes(), other.0.as_bytes()) {
            let cuts = text.iter().filter(|byte| separator.first().is_none_or(|first| first == *byte));
            pay(cuts.count().saturating_mul(HEADER_BYTES + ITEM_BYTES));
        }
        lift(self.0 / other.0)
    }
}

impl Sub for Paid {
    type Output = ValR<Self>;

    fn sub(self, other: Self) -> ValR<Self> {
        [&self.0, &other.0].into_iter().for_each(pay_to_walk);
        lift(self.0 - other.0)
    }
}

impl Rem for Paid {
    type Output = ValR<Self>;

    fn rem(self, other: Self) -> ValR<Self> {
        pay(own_size(&self.0).saturating_add(own_size(&other.0)));
        lift(self.0 % other.0)
    }
}

impl Neg for Paid {
    type Output = ValR<Self>;

    fn neg(self) -> ValR<Self> {
        pay(own_size(&self.0));
        lift(-self.0)
    }
}

impl PartialEq for Paid {
    fn eq(&self, other: &Self) -> bool {
        pay_to_compare(&self.0, &other.0);
        self.0 == other.0
    }
}

impl Eq for Paid {}

impl PartialOrd for Paid {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Paid {
    fn cmp(&self, other: &Self) -> Ordering {
        pay_to_compare(&self.0, &other.0);
        self.0.cmp(&other.0)
    }
}

impl fmt::Display for Paid {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        /// Escapes make the text larger than the value.
        struct Paying<'a, 'b>(&'a mut fmt::Formatter<'b>);

        impl fmt::Write for Paying<'_, '_> {
            fn write_str(&mut self, text: &str) -> fmt::Result {
                pay(text.len());
                self.0.write_str(text)
            }
        }

        pay_to_walk(&self.0);
        write!(Paying(formatter), "{}", self.0)
    }
}

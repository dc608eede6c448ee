//! What a filter pays for the values that it makes and reads.
//!
//! Values share their parts, so a few steps can build one that is vast once written out. That is harmless until
//! something walks it. So making a value costs only its own level, and whatever walks one pays for all of it first.

use std::cell::Cell;
use std::panic;

use jaq_json::{Num, Rc, Val};

use super::{Error, MAX_DATA_BYTES, MAX_VALUE_DEPTH};

/// What the allocations of an empty string, list or object take.
pub(super) const HEADER_BYTES: usize = 64;
/// With the room that a list keeps for growing.
pub(super) const ITEM_BYTES: usize = 32;
pub(super) const ENTRY_BYTES: usize = 96;

thread_local! {
    /// jaq gives a value no context. Each run has a thread of its own.
    static SPENT: Cell<usize> = const { Cell::new(0) };
}

/// jaq has no way to be stopped, so its thread is unwound.
pub(super) fn stop(reason: Error) -> ! {
    panic::resume_unwind(Box::new(reason))
}

pub(super) fn pay(bytes: usize) {
    SPENT.set(SPENT.get().saturating_add(bytes));
    if SPENT.get() > MAX_DATA_BYTES {
        stop(Error::TooMuchData);
    }
}

/// The size of a value without its children.
pub(super) fn own_size(value: &Val) -> usize {
    match value {
        Val::Null | Val::Bool(_) | Val::Num(Num::Int(_) | Num::Float(_)) => 0,
        // Multiplying or printing one takes quadratic time.
        Val::Num(Num::BigInt(number)) => HEADER_BYTES.saturating_add((number.bits() as usize / 32).saturating_pow(2)),
        Val::Num(Num::Dec(digits)) => digits.len(),
        Val::BStr(bytes) | Val::TStr(bytes) => HEADER_BYTES + bytes.len(),
        Val::Arr(items) => HEADER_BYTES + ITEM_BYTES * items.len(),
        Val::Obj(entries) => HEADER_BYTES + ENTRY_BYTES * entries.len(),
    }
}

/// For changing a value, which copies it if it is shared.
pub(super) fn pay_to_own(value: &Val) {
    let is_shared = match value {
        Val::Arr(items) => Rc::strong_count(items) > 1,
        Val::Obj(entries) => Rc::strong_count(entries) > 1,
        Val::BStr(bytes) | Val::TStr(bytes) => !bytes.is_unique(),
        Val::Null | Val::Bool(_) | Val::Num(_) => true,
    };
    if is_shared {
        pay(own_size(value));
    }
}

pub(super) fn pay_to_walk(value: &Val) {
    fn walk(value: &Val, depth: usize) {
        if depth > MAX_VALUE_DEPTH {
            stop(Error::TooNested);
        }
        pay(own_size(value));
        match value {
            Val::Arr(items) => items.iter().for_each(|item| walk(item, depth + 1)),
            Val::Obj(entries) => {
                entries.iter().flat_map(|(key, entry)| [key, entry]).for_each(|part| walk(part, depth + 1));
            }
            _ => {}
        }
    }
    walk(value, 0);
}

/// jaq tells a value's type by comparing it with empty ones, which must stay cheap.
pub(super) fn pay_to_compare(left: &Val, right: &Val) {
    let is_deep = match (left, right) {
        (Val::BStr(left) | Val::TStr(left), Val::BStr(right) | Val::TStr(right)) => {
            return pay(left.len().min(right.len()));
        }
        (Val::Num(_), Val::Num(_)) => true,
        (Val::Arr(left), Val::Arr(right)) => !left.is_empty() && !right.is_empty(),
        (Val::Obj(left), Val::Obj(right)) => !left.is_empty() && !right.is_empty(),
        _ => false,
    };
    if is_deep {
        pay_to_walk(left);
        pay_to_walk(right);
    }
}

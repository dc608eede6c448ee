//! `tiphys server`.

mod guard;
#[expect(dead_code, reason = "the tests of the APIs use the rest")]
pub(crate) mod harness;

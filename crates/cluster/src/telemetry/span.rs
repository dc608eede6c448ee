//! Spans that have ended.

use data_encoding::HEXLOWER;
use ring::digest::{SHA256, digest};
use tiphys_api::k8s::Time;

/// Derived from names, so that any controller arrives at the same one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SpanId {
    pub trace: [u8; 16],
    pub span: [u8; 8],
}

impl SpanId {
    /// The root of a trace has an empty `part`.
    pub(crate) fn of(subject: &str, part: &str) -> Self {
        Self { trace: hash(subject), span: hash(&format!("{subject}/{part}")) }
    }

    /// In W3C's form.
    pub fn traceparent(&self) -> String {
        format!("00-{}-{}-01", HEXLOWER.encode(&self.trace), HEXLOWER.encode(&self.span))
    }
}

fn hash<const BYTES: usize>(text: &str) -> [u8; BYTES] {
    let whole = digest(&SHA256, text.as_bytes());
    std::array::from_fn(|at| whole.as_ref()[at])
}

#[derive(Debug)]
pub struct Span {
    pub name: &'static str,
    pub id: SpanId,
    pub parent: Option<SpanId>,
    pub times: [Option<Time>; 2],
    pub attributes: Vec<(&'static str, String)>,
    pub failure: Option<String>,
}

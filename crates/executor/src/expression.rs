use jiff::Timestamp;
use tiphys_template::Evaluator;

/// An evaluator that knows the time. The executor's expressions run once, so they need not be reproducible.
pub(crate) fn evaluator() -> Evaluator {
    let now = Timestamp::now();
    let mut evaluator = Evaluator::new();
    evaluator.set_ambient(now, now.as_microsecond().unsigned_abs());
    evaluator
}

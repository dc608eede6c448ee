//! How long a pod may live. The kubelet enforces it, so it holds while the controller is down.

use jiff::{SignedDuration, Timestamp};
use tiphys_api::duration;
use tiphys_api::k8s::IntOrString;

use super::{BuildError, PodRequest};

/// The workflow's deadline, which an exit handler does not have: it must run because the deadline has passed.
pub(super) fn of_workflow(request: &PodRequest<'_>) -> Option<Timestamp> {
    request.deadline.filter(|_| !request.on_exit)
}

/// The least of the template's `activeDeadlineSeconds`, its `timeout` and what the workflow has left.
pub(super) fn active_seconds(request: &PodRequest<'_>) -> Result<Option<i64>, BuildError> {
    let template = request.template;
    let own = template.active_deadline_seconds.as_ref().map(positive).transpose()?;
    let timeout = (!template.timeout.is_empty()).then(|| duration::parse(&template.timeout));
    let timeout = timeout.transpose().map_err(BuildError::Timeout)?;
    let left = of_workflow(request).map(|deadline| deadline.duration_since(request.now));
    Ok([own, timeout.map(whole_seconds), left.map(whole_seconds)].into_iter().flatten().min())
}

fn positive(seconds: &IntOrString) -> Result<i64, BuildError> {
    let text = match seconds {
        IntOrString::Int(number) => &number.to_string(),
        IntOrString::String(text) => text,
    };
    text.parse().ok().filter(|seconds| *seconds > 0).ok_or_else(|| BuildError::ActiveDeadline(text.clone()))
}

/// Rounded up, so that no pod ends early, and within the range that Kubernetes accepts.
fn whole_seconds(duration: SignedDuration) -> i64 {
    duration.as_secs().saturating_add(i64::from(duration.subsec_nanos() > 0)).clamp(1, i32::MAX.into())
}

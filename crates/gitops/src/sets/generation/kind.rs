//! The kinds of generator, as an enum in place of the optional fields that they are on the wire.

use std::time::Duration;

use tiphys_api::cd::{
    ApplicationSetGenerator, ApplicationSetTemplate, ClusterGenerator, DuckTypeGenerator, GitGenerator, ListGenerator,
    MatrixGenerator, MergeGenerator, PluginGenerator, PullRequestGenerator, ScmProviderGenerator,
};

/// For the generators that call somebody's API.
const SLOW_POLL_INTERVAL: Duration = Duration::from_secs(30 * 60);

#[derive(Clone, Copy)]
pub(super) enum Kind<'a> {
    List(&'a ListGenerator),
    Clusters(&'a ClusterGenerator),
    Git(&'a GitGenerator),
    ScmProvider(&'a ScmProviderGenerator),
    Decisions(&'a DuckTypeGenerator),
    PullRequest(&'a PullRequestGenerator),
    Matrix(&'a MatrixGenerator),
    Merge(&'a MergeGenerator),
    Plugin(&'a PluginGenerator),
}

impl<'a> Kind<'a> {
    /// An entry of `spec.generators` may hold several.
    pub(super) fn all_of(generator: &'a ApplicationSetGenerator) -> impl Iterator<Item = Self> {
        let kinds = [
            generator.list.as_deref().map(Self::List),
            generator.clusters.as_deref().map(Self::Clusters),
            generator.git.as_deref().map(Self::Git),
            generator.scm_provider.as_deref().map(Self::ScmProvider),
            generator.cluster_decision_resource.as_deref().map(Self::Decisions),
            generator.pull_request.as_deref().map(Self::PullRequest),
            generator.matrix.as_deref().map(Self::Matrix),
            generator.merge.as_deref().map(Self::Merge),
            generator.plugin.as_deref().map(Self::Plugin),
        ];
        kinds.into_iter().flatten()
    }

    pub(super) fn field(self) -> &'static str {
        self.parts().0
    }

    pub(super) fn template(self) -> &'a ApplicationSetTemplate {
        self.parts().1
    }

    fn parts(self) -> (&'static str, &'a ApplicationSetTemplate) {
        match self {
            Self::List(it) => ("list", &it.template),
            Self::Clusters(it) => ("clusters", &it.template),
            Self::Git(it) => ("git", &it.template),
            Self::ScmProvider(it) => ("scmProvider", &it.template),
            Self::Decisions(it) => ("clusterDecisionResource", &it.template),
            Self::PullRequest(it) => ("pullRequest", &it.template),
            Self::Matrix(it) => ("matrix", &it.template),
            Self::Merge(it) => ("merge", &it.template),
            Self::Plugin(it) => ("plugin", &it.template),
        }
    }

    pub(super) fn poll_interval(self, usual: Duration) -> Option<Duration> {
        let (seconds, default) = match self {
            Self::List(_) | Self::Clusters(_) | Self::Matrix(_) | Self::Merge(_) => return None,
            Self::Git(it) => (it.requeue_after_seconds, usual),
            Self::Decisions(it) => (it.requeue_after_seconds, usual),
            Self::ScmProvider(it) => (it.requeue_after_seconds, SLOW_POLL_INTERVAL),
            Self::PullRequest(it) => (it.requeue_after_seconds, SLOW_POLL_INTERVAL),
            Self::Plugin(it) => (it.requeue_after_seconds, SLOW_POLL_INTERVAL),
        };
        let Some(seconds) = seconds else { return Some(default) };
        // The upper bound keeps the sum with a time in range.
        (seconds > 0).then(|| Duration::from_secs(seconds.min(i32::MAX.into()).unsigned_abs()))
    }
}

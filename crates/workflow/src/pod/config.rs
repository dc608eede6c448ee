use tiphys_api::k8s::Container;
use tiphys_api::workflow::{ArtifactLocation, PluginArtifact};

const DEFAULT_EXECUTOR_IMAGE: &str = "localhost/tiphys:dev";
pub(super) const DEFAULT_KEY_FORMAT: &str = "{{workflow.name}}/{{pod.name}}";

/// What the installation adds to every pod. It is a snapshot: one pod is built from one, which nothing changes.
#[derive(Clone, Debug, PartialEq)]
pub struct PodConfig {
    /// The image, pull policy, resources, environment, arguments and security context of `init` and `wait`.
    pub executor: Container,
    /// Defaults for main containers, over which the template's fields are merged.
    pub main_container: Option<Container>,
    /// The store for artifacts that name none. Its key is the format of a step's folder, and may hold tags.
    ///
    /// The default is a `plugin` location with a key and no name, which stands for the executor's own folder.
    pub artifact_repository: ArtifactLocation,
    pub instance_id: Option<String>,
    /// Whether commands are wrapped in the launcher. A cluster needs that; a local runtime does its work itself.
    pub launcher: bool,
    /// How often a step gets a new pod because the cluster ended one before the step began.
    pub max_restarts: i32,
}

impl Default for PodConfig {
    fn default() -> Self {
        let folder = PluginArtifact { key: DEFAULT_KEY_FORMAT.into(), ..PluginArtifact::default() };
        Self {
            executor: Container { image: Some(DEFAULT_EXECUTOR_IMAGE.into()), ..Container::default() },
            main_container: None,
            artifact_repository: ArtifactLocation { plugin: Some(Box::new(folder)), ..ArtifactLocation::default() },
            instance_id: None,
            launcher: false,
            max_restarts: 0,
        }
    }
}

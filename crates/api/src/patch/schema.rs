//! Which lists merge, and by which key.

/// The type of the value being patched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schema {
    /// Objects merge and lists are replaced.
    Plain,
    ObjectMeta,
    Application,
    Pod,
    PodSpec,
    /// Also a script, a sidecar and an init container.
    Container,
    Volume,
    PersistentVolumeClaim,
    PodDisruptionBudgetSpec,
    /// Also the two kinds of workflow template.
    Workflow,
    WorkflowSpec,
    Template,
    DagTemplate,
    DagTask,
    /// Also inputs and outputs.
    Arguments,
    /// The `ephemeral` part of a volume.
    EphemeralVolume,
}

/// How a patch applies to one field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Strategy {
    /// An object merges by this schema; anything else is replaced.
    Nested(Schema),
    /// A list of objects, matched by the value of `key`.
    Keyed {
        key: &'static str,
        items: Schema,
    },
    /// A list of scalars, merged as a set.
    Set,
    Replace,
}

impl Schema {
    pub(super) fn strategy(self, field: &str) -> Strategy {
        use Strategy::Nested;
        let keyed = |key, items| Strategy::Keyed { key, items };
        match (self, field) {
            (Self::Application | Self::Pod | Self::PersistentVolumeClaim | Self::Workflow, "metadata") => {
                Nested(Self::ObjectMeta)
            }
            (Self::ObjectMeta, "ownerReferences") => keyed("uid", Self::Plain),
            (Self::ObjectMeta, "finalizers") => Strategy::Set,

            (Self::Pod, "spec") => Nested(Self::PodSpec),
            (Self::PodSpec, "containers" | "initContainers" | "ephemeralContainers") => keyed("name", Self::Container),
            (Self::PodSpec, "schedulingGates" | "resourceClaims") => keyed("name", Self::Plain),
            (Self::PodSpec, "topologySpreadConstraints") => keyed("topologyKey", Self::Plain),
            (Self::PodSpec | Self::WorkflowSpec, "imagePullSecrets") => keyed("name", Self::Plain),
            (Self::PodSpec | Self::WorkflowSpec | Self::Template, "volumes") => keyed("name", Self::Volume),
            (Self::PodSpec | Self::WorkflowSpec | Self::Template, "hostAliases") => keyed("ip", Self::Plain),
            (Self::Container, "env") => keyed("name", Self::Plain),
            (Self::Container, "ports") => keyed("containerPort", Self::Plain),
            (Self::Container, "volumeMounts") => keyed("mountPath", Self::Plain),
            (Self::Container, "volumeDevices") => keyed("devicePath", Self::Plain),
            (Self::Volume, "ephemeral") => Nested(Self::EphemeralVolume),
            (Self::EphemeralVolume, "volumeClaimTemplate") => Nested(Self::PersistentVolumeClaim),
            (Self::PodDisruptionBudgetSpec, "selector") => Strategy::Replace,

            (Self::Workflow, "spec") => Nested(Self::WorkflowSpec),
            (Self::WorkflowSpec, "templates") => keyed("name", Self::Template),
            (Self::WorkflowSpec, "templateDefaults") | (Self::DagTask, "inline") => Nested(Self::Template),
            (Self::WorkflowSpec, "podDisruptionBudget") => Nested(Self::PodDisruptionBudgetSpec),
            // A PodSpec's tolerations are replaced; only Argo's own merge.
            (Self::WorkflowSpec | Self::Template, "tolerations") => keyed("key", Self::Plain),
            (Self::WorkflowSpec | Self::DagTask, "arguments") | (Self::Template, "inputs" | "outputs") => {
                Nested(Self::Arguments)
            }
            (Self::Template, "container" | "script") => Nested(Self::Container),
            (Self::Template, "initContainers" | "sidecars") => keyed("name", Self::Container),
            (Self::Template, "dag") => Nested(Self::DagTemplate),
            (Self::DagTemplate, "tasks") => keyed("name", Self::DagTask),
            (Self::Arguments, "parameters" | "artifacts") => keyed("name", Self::Plain),
            _ => Nested(Self::Plain),
        }
    }
}

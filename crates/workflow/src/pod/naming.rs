//! Node ids and pod names. Argo's tools compute the same ones to find a node's pod, so they must match exactly.

use tiphys_api::k8s::ObjectMeta;
use tiphys_api::names::annotation;

/// What Kubernetes' 253 characters leave beside a hyphen and a ten-digit hash.
const MAX_PREFIX_BYTES: usize = 242;

pub fn node_id(workflow_name: &str, node_name: &str) -> String {
    if node_name == workflow_name { workflow_name.to_owned() } else { format!("{workflow_name}-{}", fnv1a(node_name)) }
}

/// `template_name` is empty for an inline template.
pub fn name(workflow: &ObjectMeta, node_name: &str, template_name: &str) -> String {
    let workflow_name = workflow.name.as_deref().unwrap_or_default();
    let format = workflow.annotations.as_ref().and_then(|annotations| annotations.get(annotation::POD_NAME_FORMAT));
    if node_name == workflow_name || format.is_some_and(|format| format == "v1") {
        return node_id(workflow_name, node_name);
    }
    let hyphen = if template_name.is_empty() { "" } else { "-" };
    let prefix = [workflow_name, hyphen, template_name].concat();
    format!("{}-{}", &prefix[..prefix.floor_char_boundary(MAX_PREFIX_BYTES)], fnv1a(node_name))
}

pub(crate) fn fnv1a(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn workflow(format: &str) -> ObjectMeta {
        let annotations = Some([(annotation::POD_NAME_FORMAT.into(), format.into())].into());
        ObjectMeta { name: Some("wf".into()), annotations, ..ObjectMeta::default() }
    }

    /// The published FNV-1a value of "foobar".
    const HASH: u32 = 0xbf9c_f968;

    #[test]
    fn a_pod_is_named_by_workflow_template_and_the_hash_of_its_node() {
        assert_eq!(node_id("wf", "foobar"), format!("wf-{HASH}"));
        assert_eq!(name(&workflow("v2"), "foobar", "say"), format!("wf-say-{HASH}"));
        assert_eq!(name(&workflow("v2"), "foobar", ""), format!("wf-{HASH}"));
        assert_eq!(name(&workflow("v1"), "foobar", "say"), format!("wf-{HASH}"));
    }

    #[test]
    fn the_root_takes_the_name_of_the_workflow() {
        assert_eq!([node_id("wf", "wf"), name(&workflow("v2"), "wf", "say")], ["wf", "wf"]);
    }

    #[test]
    fn a_long_name_is_cut_to_fit_kubernetes() {
        assert_eq!(name(&workflow("v2"), "foobar", &"t".repeat(300)).len(), 253);
        assert_eq!(name(&workflow("v2"), "foobar", &"é".repeat(300)).len(), 252);
    }
}

//! Each pod comes from one snapshot of the config, a sound one, and has what its patch gives it.

use serde_json::Value;
use tiphys_cluster::seam::Kind;

use super::{Reached, Verdict, Write, label, owner, require, text};

/// Each edition of the config gives all containers one limit on memory. These are the first's and a broken one's.
const FIRST: &str = "101Mi";
const BROKEN: &str = "1Mi";

pub(super) fn follow(write: &Write<'_>, reached: &mut Reached) -> Verdict {
    if write.kind != Kind::POD || !write.old.is_null() || write.controller() != Some("workflows") {
        return Ok(());
    }
    let pod = write.new;
    let containers =
        ["initContainers", "containers"].into_iter().filter_map(|list| pod["spec"][list].as_array()).flatten();
    let amounts = Vec::from_iter(containers.filter(|it| it["name"] != "proxy").flat_map(memory));
    let is_whole =
        amounts.len() == 6 && amounts.iter().all(|amount| *amount == amounts[0] && !["", BROKEN].contains(amount));
    require(is_whole, || format!("a pod is not from one good config: {} has {amounts:?}", write.name))?;
    reached.extend((amounts[0] != FIRST).then_some("pod made from an edited config"));
    if label(pod, "sim/to-be-patched").is_some() {
        reached.push("pod labelled by its patch");
        require(label(pod, "sim/patched") == owner(pod)["name"].as_str(), || {
            format!("a patch is dropped: {}", write.name)
        })?;
    }
    Ok(())
}

fn memory(container: &Value) -> [&str; 2] {
    ["requests", "limits"].map(|side| text(&container["resources"][side]["memory"]))
}

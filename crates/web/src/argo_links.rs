//! The queries of links to Argo's own pages, in our words. The paths are the same already.

use percent_encoding::percent_decode_str;

use crate::address::Address;

/// Gives `here` back if it has nothing of Argo's.
pub(crate) fn translated(here: &Address) -> Address {
    let renamings = [("Contains", "q"), ("Prefix", "q"), ("Exact", "q"), ("search", "q")];
    let renamed = renamings.into_iter().fold(here.clone(), |address, (theirs, ours)| match here.get(theirs) {
        "" => address,
        value => address.with(theirs, "").with(ours, value),
    });
    [labels, side_panel, app_panel].into_iter().fold(renamed, |address, step| step(&address).unwrap_or(address))
}

/// Workflows repeats `label`. Argo CD has one `labels`, each part of which is encoded once more.
fn labels(here: &Address) -> Option<Address> {
    let of_apps = percent_decode_str(here.get("labels")).decode_utf8_lossy();
    let all: Vec<_> = here.all("label").chain([&*of_apps]).filter(|label| !label.is_empty()).collect();
    (all.len() > 1 || !of_apps.is_empty()).then(|| here.with("labels", "").with("label", &all.join(",")))
}

/// `sidePanel=logs:NODE:CONTAINER`, where the last two may be missing.
fn side_panel(here: &Address) -> Option<Address> {
    let mut parts = here.get("sidePanel").split(':');
    if parts.next() != Some("logs") {
        return (here.get("tab") == "summary" && here.get("node").is_empty()).then(|| here.with("tab", "details"));
    }
    let rest = here.with("sidePanel", "");
    let (node, container) = (parts.next().unwrap_or_default(), parts.next().filter(|name| *name != "main"));
    Some(if node.is_empty() {
        rest.with("tab", "logs")
    } else {
        rest.with("nodeId", node).with("panel", "logs").with("container", container.unwrap_or_default())
    })
}

/// Argo CD's `node` has a fifth part, a container's number. `tab` is then the panel's, and the node may be the app.
fn app_panel(here: &Address) -> Option<Address> {
    if let Some(key) = ["operation", "rollback"].into_iter().find(|key| !["", "false"].contains(&here.get(key))) {
        return Some(here.with(key, "").with("tab", "history"));
    }
    let [group, kind, namespace, name, _] = here.get("node").split('/').collect::<Vec<_>>()[..] else { return None };
    let tab = here.get("tab");
    Some(if kind == "Application" && here.last_segment() == name {
        here.with("node", "").with("tab", if ["diff", "events", "logs"].contains(&tab) { tab } else { "details" })
    } else {
        here.with("tab", "").with("node", &[group, kind, namespace, name].join("/")).with("panel", tab)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn argos_queries_become_ours_and_ours_stay() {
        for (theirs, ours) in [
            ("label=a%3Db&label=c&Contains=etl", "q=etl&label=a%3Db,c"),
            ("labels=team%253Dweb&search=shop", "q=shop&label=team%3Dweb"),
            ("tab=workflow&nodeId=a&sidePanel=logs:b:main", "tab=workflow&nodeId=b&panel=logs"),
            ("sidePanel=logs:b:wait", "nodeId=b&panel=logs&container=wait"),
            ("sidePanel=logs", "tab=logs"),
            ("tab=summary", "tab=details"),
            ("resource=&operation=true", "resource=&tab=history"),
            ("node=/Pod/web/a/0&tab=logs", "node=/Pod/web/a&panel=logs"),
            ("node=argoproj.io/Application/argocd/shop/0&tab=diff", "tab=diff"),
        ] {
            let [theirs, ours] = [theirs, ours].map(|query| Address::new("/applications/shop".into(), query));
            assert_eq!(translated(&theirs), ours);
            assert_eq!(translated(&ours), ours);
        }
    }
}

//! The web addresses at which an object can be reached.

use serde_json::Value;
use tiphys_api::cd::names::annotation::{IGNORE_DEFAULT_LINKS, LINK_PREFIX};

use super::ResourceKey;
use crate::value::{items, members, text};

const INGRESS: (&str, &str) = ("networking.k8s.io", "Ingress");
const GATEWAY: (&str, &str) = ("gateway.networking.k8s.io", "Gateway");

pub(super) fn has_addresses(group: &str, kind: &str) -> bool {
    matches!((group, kind), INGRESS | GATEWAY)
}

pub(super) fn of(key: &ResourceKey, object: &Value) -> Vec<String> {
    let annotations = &object["metadata"]["annotations"];
    let mut urls = annotated_links(members(annotations).map(|(key, value)| (key.as_str(), text(value))));
    if !matches!(text(&annotations[IGNORE_DEFAULT_LINKS]), "true" | "True" | "TRUE" | "t" | "T" | "1") {
        match (key.group.as_str(), key.kind.as_str()) {
            INGRESS => urls.extend(ingress_urls(object)),
            GATEWAY => urls.extend(gateway_urls(object)),
            _ => {}
        }
    }
    urls
}

/// A link is `URL` or `title|URL`. Clients make it clickable, so no other scheme than the web's gets through.
pub(crate) fn annotated_links<'a>(annotations: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<String> {
    let is_web = |link: &str| {
        let url = link.split_once('|').map_or(link, |(_, url)| url);
        url.split_once("://").is_some_and(|(scheme, _)| matches!(&*scheme.to_ascii_lowercase(), "http" | "https"))
    };
    annotations
        .filter(|(key, link)| key.starts_with(LINK_PREFIX) && is_web(link))
        .map(|(_, link)| link.into())
        .collect()
}

fn ingress_urls(ingress: &Value) -> Vec<String> {
    let spec = &ingress["spec"];
    let balancer = &ingress["status"]["loadBalancer"]["ingress"][0];
    let mut urls = Vec::new();
    for rule in items(&spec["rules"]) {
        let hosts = [&rule["host"], &balancer["hostname"], &balancer["ip"]];
        let Some(host) = hosts.into_iter().find(|host| !text(host).is_empty()) else { continue };
        let is_secure = |tls: &Value| !tls["secretName"].is_null() || items(&tls["hosts"]).contains(host);
        let scheme = if items(&spec["tls"]).iter().any(is_secure) { "https" } else { "http" };
        let paths = items(&rule["http"]["paths"]).iter().map(|path| text(&path["path"]));
        urls.extend(paths.map(|path| format!("{scheme}://{}{}", text(host), path.strip_suffix('*').unwrap_or(path))));
    }
    urls
}

fn gateway_urls(gateway: &Value) -> Vec<String> {
    let addresses = items(&gateway["status"]["addresses"]).iter().filter_map(|address| address["value"].as_str());
    let mut urls = Vec::new();
    for listener in items(&gateway["spec"]["listeners"]) {
        let is_secure = matches!(text(&listener["protocol"]), "HTTPS" | "TLS");
        let (scheme, usual_port) = if is_secure { ("https", 443) } else { ("http", 80) };
        let port = listener["port"].as_u64().filter(|port| *port != usual_port);
        let port = port.map(|port| format!(":{port}")).unwrap_or_default();
        let hosts = match text(&listener["hostname"]) {
            "" | "*" => addresses.clone().collect(),
            host => vec![host],
        };
        urls.extend(hosts.iter().map(|host| format!("{scheme}://{host}{port}")));
    }
    urls
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_ingress_has_a_url_for_each_path_and_each_web_link() {
        let links =
            json!({"link.argocd.argoproj.io/a": "Docs|https://docs.test", "link.argocd.argoproj.io/b": "javascript:x"});
        let paths = json!({"paths": [{"path": "/shop/*"}]});
        let ingress = json!({
            "apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"annotations": links},
            "spec": {"tls": [{"hosts": ["a.test"]}], "rules": [{"host": "a.test", "http": paths}, {"http": paths}]},
            "status": {"loadBalancer": {"ingress": [{"ip": "10.0.0.1"}]}},
        });
        let expected = ["Docs|https://docs.test", "https://a.test/shop/", "http://10.0.0.1/shop/"];
        assert_eq!(of(&ResourceKey::of(&ingress), &ingress), expected);
    }

    #[test]
    fn a_gateway_has_a_url_for_each_listener() {
        let gateway = json!({
            "apiVersion": "gateway.networking.k8s.io/v1", "kind": "Gateway",
            "spec": {"listeners": [{"protocol": "HTTPS", "port": 443, "hostname": "a.test"}, {"port": 8080}]},
            "status": {"addresses": [{"value": "10.0.0.1"}]},
        });
        assert_eq!(of(&ResourceKey::of(&gateway), &gateway), ["https://a.test", "http://10.0.0.1:8080"]);
    }
}

//! Beside the real Argo CD. It is slow to start, so the comparisons are one test, on one installation.

mod argocd;
mod doctor;
mod examples;
mod kubelet;
mod takeover;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use self::argocd::ArgoCd;
use super::harness::{App, Cd};
use crate::cluster::harness::{Node, in_own_cluster};

#[test]
#[ignore = "needs the test cluster"]
fn both_products_render_the_same_and_either_takes_over_from_the_other() {
    in_own_cluster(Node::Absent, || {
        let cd = Cd::stopped("beside");
        let products = Products { cd: &cd, argocd: ArgoCd::new(&cd.control) };
        kubelet::while_pods_run(&cd.target, || {
            examples::render_alike_and_sync(&products);
            for method in ["annotation", "annotation+label", "label"] {
                takeover::rewrites_nothing_either_way(&products, method);
            }
            doctor::finds_the_real_differences(&products);
        });
    });
}

#[derive(Clone, Copy, Debug)]
enum Product {
    ArgoCd,
    Tiphys,
}

/// Argo CD's server runs throughout, and one controller at a time.
struct Products<'a> {
    cd: &'a Cd,
    argocd: ArgoCd<'a>,
}

impl Products<'_> {
    fn stop_controllers(&self) {
        self.cd.stop();
        self.argocd.stop_controller();
    }

    fn start(&self, product: Product) {
        match product {
            Product::ArgoCd => self.argocd.start_controller(),
            Product::Tiphys => self.cd.start(),
        }
    }

    /// Gives settled apps to `product`, which must find them Synced, and must write to none of their objects.
    fn hand_over(&self, apps: &[App], product: Product) {
        self.stop_controllers();
        let before = self.versions(apps);
        // So that the verdict is the newcomer's own.
        for app in apps {
            app.patch(json!({"status": {"sync": {"status": "Unknown"}, "resources": null}}));
        }
        self.start(product);
        for app in apps {
            let status = &app.hard_refresh()["status"];
            assert_eq!(status["sync"]["status"], "Synced", "{} under {product:?}: {status:#}", app.name);
            assert!(status["conditions"].is_null(), "{} under {product:?}: {:#}", app.name, status["conditions"]);
        }
        assert_eq!(self.versions(apps), before, "under {product:?}");
    }

    /// The resourceVersion of every object that the apps manage.
    fn versions(&self, apps: &[App]) -> BTreeMap<String, Value> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let stubs = apps.iter().flat_map(|app| {
            let listed = app.get()["status"]["resources"].as_array().cloned().expect("the app lists its resources");
            listed.into_iter().filter(|entry| entry["hook"] != true).map(|entry| {
                let api_version = format!("{}/{}", text(&entry["group"]), text(&entry["version"]));
                json!({
                    "apiVersion": api_version.trim_start_matches('/'), "kind": entry["kind"],
                    "metadata": {"name": entry["name"], "namespace": entry["namespace"]},
                })
            })
        });
        let list = json!({"apiVersion": "v1", "kind": "List", "items": stubs.collect::<Vec<_>>()});
        let live = self.cd.target.kubectl_with_input("get -o json -f -", list).exits(0).json();
        let objects = live["items"].as_array().expect("the apps have several objects").iter();
        objects.map(|object| (identity(object), object["metadata"]["resourceVersion"].clone())).collect()
    }

    /// Leaves their objects.
    fn forget_apps(&self) {
        self.stop_controllers();
        self.cd.control.kubectl("delete applications --all").exits(0);
    }
}

fn identity(object: &Value) -> String {
    let metadata = &object["metadata"];
    let parts = [&object["kind"], &metadata["namespace"], &metadata["name"], &metadata["generateName"]];
    parts.iter().filter_map(|part| part.as_str()).collect::<Vec<_>>().join("/")
}

/// Syncs the apps all at once. Each must succeed.
fn sync_all(apps: &[App]) {
    apps.iter().for_each(|app| app.start_sync(json!({"prune": true})));
    for app in apps {
        let operation = &app.finished()["status"]["operationState"];
        assert_eq!(operation["phase"], "Succeeded", "{}: {operation:#}", app.name);
    }
}

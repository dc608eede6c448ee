//! The three forms of a preview.

use serde_json::json;

use super::{app, checkout, map, preview};

#[test]
fn a_diff_names_the_app_the_object_and_the_field() {
    let repo = checkout();
    repo.write("root/web.yaml", app("web", json!({}))).write("web/a.yaml", map("a", "old"));
    let base = repo.commit();
    repo.write("web/a.yaml", map("a", "new"));
    let expected = format!(
        "~ change app web  to in-cluster/shop
    ~ change ConfigMap shop/a
        @@ data @@
          apiVersion: v1
          data:
        -   key: old
        +   key: new
          kind: ConfigMap
          metadata:
            name: a

Apps: 1 to change.
Objects: 1 to change.
Apps unchanged since {}: 0.
",
        &base[..7]
    );
    assert_eq!(preview(&repo, "root").exits(1).stdout, expected);
}

#[test]
fn no_form_shows_a_secret_and_a_charts_random_values_are_no_change() {
    let repo = checkout();
    let web = |password: &str| app("web", json!({"source": {"helm": {"valuesObject": {"password": password}}}}));
    let chart = |name: &str, value: &str| {
        repo.write(&format!("{name}/Chart.yaml"), "{apiVersion: v2, name: chart, version: 1.0.0}");
        let secret = format!("apiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\nstringData:\n  key: {value}\n");
        repo.write(&format!("{name}/templates/secret.yaml"), secret);
    };
    chart("web", "{{ .Values.password }}");
    chart("dice", "a{{ randAlpha 20 }}");
    repo.write("root/web.yaml", web("hunter-one")).write("root/dice.yaml", app("dice", json!({}))).commit();
    let shows_none = |text: &str| {
        for format in ["diff", "markdown", "json"] {
            let outcome = preview(&repo, &format!("-o {format}")).exits(1).prints("++++++++").prints(text);
            let all = outcome.stdout + &outcome.stderr;
            assert!(["hunter", "aHVudGVy", "dice"].iter().all(|hidden| !all.contains(hidden)), "{all}");
        }
    };
    repo.write("root/web.yaml", web("hunter-two"));
    shows_none("++++++++++++");
    repo.write("root/web.yaml", web("hunter-one"));
    chart("web", "{{ fail (print \"bad: \" .Values.password) }}");
    shows_none("bad: ++++++++");
}

#[test]
fn markdown_fits_its_size_and_cuts_deletions_last() {
    let repo = checkout();
    repo.write("root/zoo.yaml", app("zoo", json!({}))).write("zoo/a.yaml", map("a", "1")).commit();
    repo.remove("root/zoo.yaml");
    for index in 0..20 {
        let name = format!("app{index}");
        repo.write(&format!("root/{name}.yaml"), app(&name, json!({})));
        repo.write(&format!("{name}/a.yaml"), map(&name, "```\n# @everyone\n"));
    }
    let whole = preview(&repo, "root -o markdown").exits(1).prints("````diff\n").stdout;
    assert!(!whole.contains("Shortened") && whole.matches("</details>").count() == 21, "{whole}");
    let short = preview(&repo, "root -o markdown --max-size 2000").exits(1);
    let short =
        short.prints("Apps: 20 to create, 1 to delete.").prints("| **delete** | <code>app zoo").prints("Shortened");
    assert!(short.stdout.len() <= 2000);
}

//! Reading a folder of health scripts.

use std::fs;

use tiphys_cluster::driver::read_health_scripts;
use tiphys_gitops::health::Checks;
use tiphys_gitops::settings::Settings;

#[test]
fn a_folder_gives_its_scripts_or_names_the_file_at_fault() {
    let folder = tempfile::tempdir().unwrap();
    let write = |kind: &str, script: &str| {
        fs::create_dir_all(folder.path().join(kind)).unwrap();
        fs::write(folder.path().join(kind).join("health.lua"), script).unwrap();
    };
    let error = || read_health_scripts(folder.path()).unwrap_err().to_string();
    assert!(error().ends_with("there is no GROUP/KIND/health.lua in it"));

    ["a.example/Widget", "_.b.example/_", "ConfigMap"].into_iter().for_each(|kind| write(kind, "return {}"));
    write("..data/Hidden", "return {");
    let checks = Checks::new(&Settings::default(), &read_health_scripts(folder.path()).unwrap());
    assert!(
        checks.judges("a.example", "Widget") && checks.judges("x.b.example", "Any") && checks.judges("", "ConfigMap")
    );
    assert!(!checks.judges("a.example", "Other"));

    write("a.example/Broken", "return {");
    assert!(error().contains("a.example/Broken/health.lua: the script does not compile"), "{}", error());
}

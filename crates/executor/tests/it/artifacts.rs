use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixListener;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use tiphys_api::json::Json;
use tiphys_api::workflow::Artifact;

use crate::step::{Run, Step, task};

fn archive_modes() -> [Value; 4] {
    [Value::Null, json!({"tar": {"compressionLevel": 0}}), json!({"zip": {}}), json!({"none": {}})]
}

fn at_key(key: &str) -> Value {
    json!({"s3": {"key": key}})
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn tar_of(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (path, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_mode(0o644);
        header.set_size(content.len() as u64);
        builder.append_data(&mut header, path, *content).unwrap();
    }
    builder.into_inner().unwrap()
}

fn run_holding(key: &str, content: Vec<u8>) -> Run {
    let Run { executor, home } = Run::new();
    Run { executor, home: home.with(&format!("artifacts/{key}"), content) }
}

#[tokio::test]
async fn a_tree_survives_every_archive_mode() {
    let long = format!("{}/{}", "d".repeat(90), "é".repeat(100));
    let maker = Step::new().with("out/bin/run", "#!/bin/sh").with("out/blank", "").with(&format!("out/{long}"), "far");
    fs::set_permissions(maker.path("out/bin/run"), Permissions::from_mode(0o755)).unwrap();
    fs::create_dir(maker.path("out/empty")).unwrap();
    symlink("bin/run", maker.path("out/link")).unwrap();
    let _socket = UnixListener::bind(maker.path("out/socket")).unwrap();

    for (archive, file) in archive_modes().into_iter().zip(["a.tgz", "a.tgz", "a.zip", "out"]) {
        let run = Run::new();
        let saved = run.save(&maker, json!({"name": "a", "path": "/out/", "archive": archive})).await.unwrap();
        assert_eq!(saved["plugin"], json!({"key": format!("wf/pod/{file}")}));
        assert_eq!(run.home.list("artifacts"), ["wf"]);

        let user = run.load(saved).await.unwrap();
        assert_eq!(user.list("/"), ["in"]);
        let (names, link) = (user.list("in"), (file != "out").then_some(Path::new("bin/run")));
        assert_eq!(names[..4], ["bin", "blank", &"d".repeat(90), "empty"]);
        assert_eq!(names.len(), 4 + usize::from(link.is_some()));
        assert_eq!((user.mode("in/bin/run"), user.read(&format!("in/{long}")).as_str()), (0o755, "far"));
        assert_eq!(fs::read_link(user.path("in/link")).ok().as_deref(), link);
    }
}

#[tokio::test]
async fn a_file_stays_a_file_and_a_folder_of_one_file_stays_a_folder() {
    let maker = Step::new().with("out/only", "text");
    for archive in archive_modes() {
        for (path, arrives_at) in [("/out/only", "in"), ("/out", "in/only")] {
            let run = Run::new();
            let saved = run.save(&maker, json!({"name": "a", "path": path, "archive": archive})).await.unwrap();
            assert_eq!(run.load(saved).await.unwrap().read(arrives_at), "text");
        }
    }
}

#[tokio::test]
async fn the_compression_level_is_applied_or_refused() {
    let (run, maker) = (Run::new(), Step::new().with("zeros", vec![0; 100_000]));
    let size = async |level: i32| {
        let artifact = json!({"name": "a", "path": "/zeros", "archive": {"tar": {"compressionLevel": level}}});
        run.save(&maker, artifact).await.map(|_| fs::metadata(run.home.path("artifacts/wf/pod/a.tgz")).unwrap().len())
    };
    assert!(size(0).await.unwrap() > 100_000);
    assert!(size(9).await.unwrap() < 1_000);
    assert!(size(10).await.unwrap_err().contains("compressionLevel is 10"));
}

#[tokio::test]
async fn only_a_gzipped_tar_is_unpacked_unasked() {
    let two_files = tar_of(&[("./a", b"1"), ("./b", b"2")]);
    let run = run_holding("k", gzip(&two_files));
    assert_eq!(run.load(at_key("k")).await.unwrap().list("in"), ["a", "b"]);
    assert!(run.load(json!({"s3": {"key": "k"}, "archive": {"none": {}}})).await.unwrap().path("in").is_file());

    for content in [two_files, gzip(&[b'x'; 2000]), Vec::new()] {
        let run = run_holding("k", content.clone());
        assert_eq!(fs::read(run.load(at_key("k")).await.unwrap().path("in")).unwrap(), content);
        let error = run.load(json!({"s3": {"key": "k"}, "archive": {"tar": {}}})).await.unwrap_err();
        assert!(error.contains("not a gzipped tarball"), "{error}");
    }
}

#[tokio::test]
async fn a_broken_archive_leaves_nothing_behind() {
    let cut_short = tar_of(&[("a", b"1"), ("b", &[7; 5000])])[..3000].to_vec();
    let endless_name = tar_of(&[(&"n".repeat(2 << 20), b"")]);
    for (archive, cause) in [(cut_short, "shorter than its recorded size"), (endless_name, "larger than the limit")] {
        let step = Step::new();
        let error = run_holding("k", gzip(&archive)).load_into(&step, at_key("k")).await.unwrap_err();
        assert!(error.contains(cause), "{error}");
        assert!(step.list("/").is_empty());
    }
}

#[tokio::test]
async fn a_zip_entry_cannot_leave_the_target() {
    let mut writer = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    writer.start_file("../../stray", zip::write::SimpleFileOptions::default()).unwrap();
    let run = run_holding("k", writer.finish().unwrap().into_inner());
    let step = Step::new();
    let error = run.load_into(&step, json!({"s3": {"key": "k"}, "archive": {"zip": {}}})).await.unwrap_err();
    assert_eq!(error, "artifact input failed to load: illegal file path: ../../stray");
    assert!(step.list("/").is_empty());
}

#[tokio::test]
async fn packing_never_reads_through_a_link() {
    let host = Step::new().with("private", "not for the step");
    let maker = Step::new().with("out/file", "");
    symlink(host.path("private"), maker.path("out/inner")).unwrap();
    symlink(host.path("/"), maker.path("top")).unwrap();
    for archive in archive_modes() {
        let run = Run::new();
        let error = run.save(&maker, json!({"name": "a", "path": "/top/", "archive": archive})).await.unwrap_err();
        assert!(error.contains("not a regular file or directory"), "{error}");
        let saved = run.save(&maker, json!({"name": "a", "path": "/out", "archive": archive})).await.unwrap();
        let loaded = run.load(saved).await;
        if archive.get("none").is_some() {
            assert_eq!(loaded.unwrap().list("in"), ["file"]);
        } else {
            assert!(loaded.unwrap_err().contains("illegal symlink target: out/inner"));
        }
    }
}

#[tokio::test]
async fn a_key_cannot_leave_the_artifact_folder() {
    let run = run_holding("tree/file", b"inside".to_vec());
    symlink(run.home.path("/"), run.home.path("artifacts/tree/link")).unwrap();
    let maker = Step::new().with("out", "");
    for key in ["../stray", "tree/../../stray", "tree/link/stray", "/"] {
        let saved = run.save(&maker, json!({"name": "a", "path": "/out", "gcs": {"key": key}})).await;
        for error in [saved.unwrap_err(), run.load(at_key(key)).await.unwrap_err()] {
            assert!(error.contains("does not name a place inside"), "{error}");
        }
    }
    assert_eq!(run.home.list("/"), ["artifacts"]);
    assert_eq!(run.load(at_key("/tree/file")).await.unwrap().read("in"), "inside");
}

#[tokio::test]
async fn an_output_with_only_a_key_keeps_it_and_is_found_by_it() {
    let (run, maker) = (Run::new(), Step::new().with("out", "text"));
    let declared = json!({"name": "a", "path": "/out", "s3": {"key": "shared/file"}});
    assert_eq!(run.save(&maker, declared.clone()).await.unwrap(), declared);
    assert_eq!(run.load(at_key("shared/file")).await.unwrap().read("in"), "text");
    assert!(run.load(at_key("shared/file/part")).await.unwrap_err().contains("subPath needs a folder"));

    let exported = run.home.path("for/user");
    run.executor.export(&Artifact::from_json(declared).unwrap(), &exported).await.unwrap();
    assert_eq!(run.home.read("for/user"), "text");
}

#[tokio::test]
async fn a_store_that_is_not_built_is_named_even_for_an_optional_artifact() {
    let (run, maker) = (Run::new(), Step::new().with("out", ""));
    let stores = json!({
        "oss": {"endpoint": "e", "bucket": "b", "key": "k"}, "hdfs": {"addresses": ["a"], "path": "k"},
        "plugin": {"name": "p", "key": "k"},
    });
    for (store, address) in stores.as_object().unwrap() {
        let artifact = json!({"name": "a", "path": "/out", "optional": true, store: address});
        for error in [run.save(&maker, artifact.clone()).await.unwrap_err(), run.load(artifact).await.unwrap_err()] {
            assert!(error.contains(&format!("`{store}` artifact stores are not built")), "{error}");
        }
    }
}

#[tokio::test]
async fn what_is_missing_is_an_error_unless_it_is_optional() {
    let run = Run::new();
    assert_eq!(run.load(json!({})).await.unwrap_err(), "required artifact 'input' not supplied");
    assert_eq!(run.load(at_key("k")).await.unwrap_err(), "artifact input failed to load: no key found of name k");
    for optional in [json!({"optional": true}), json!({"optional": true, "s3": {"key": "k"}})] {
        assert!(run.load(optional).await.unwrap().list("/").is_empty());
    }

    let artifacts = json!([
        {"name": "extra", "path": "/a", "optional": true}, {"name": "needed", "path": "/b"}, {"name": "made", "path": "/c"},
    ]);
    let collected = run.collect(&Step::new().with("c", ""), json!({"outputs": {"artifacts": artifacts}})).await;
    assert_eq!(collected.error.unwrap().to_string(), "output artifact 'needed': open /b: no such file or directory");
    assert_eq!(collected.outputs.artifacts.iter().map(|saved| &saved.name).collect::<Vec<_>>(), ["made"]);
}

#[tokio::test]
async fn a_mode_reaches_the_contents_only_when_asked() {
    let run = run_holding("k", gzip(&tar_of(&[("d/e/f", b"")])));
    let step = run.load(json!({"s3": {"key": "k"}, "mode": 0o700})).await.unwrap();
    assert_eq!([step.mode("in"), step.mode("in/e"), step.mode("in/e/f")], [0o700, 0o755, 0o644]);
    let step = run.load(json!({"s3": {"key": "k"}, "mode": 0o700, "recurseMode": true})).await.unwrap();
    assert_eq!([step.mode("in"), step.mode("in/e"), step.mode("in/e/f")], [0o700; 3]);
}

#[tokio::test]
async fn a_folder_is_merged_into_one_that_exists_without_writing_through_its_links() {
    let step = Step::new().with("in/kept", "old").with("in/same", "old").with("elsewhere/file", "old");
    symlink("../elsewhere", step.path("in/sub")).unwrap();
    let run = run_holding("k", gzip(&tar_of(&[("d/same", b"new"), ("d/sub/file", b"new")])));
    run.load_into(&step, at_key("k")).await.unwrap();
    assert_eq!(step.list("in"), ["kept", "same", "sub"]);
    assert_eq!(
        ["in/kept", "in/same", "in/sub/file", "elsewhere/file"].map(|path| step.read(path)),
        ["old", "new", "new", "old"]
    );
}

#[tokio::test]
async fn a_script_and_a_raw_artifact_are_written_as_given() {
    let (run, step) = (Run::new(), Step::new());
    let inputs = json!({"artifacts": [{"name": "a", "path": "/deep/in", "raw": {"data": "raw\n"}}]});
    run.executor.stage_inputs(&task(json!({"script": {"source": "echo $$"}, "inputs": inputs})), &step).await.unwrap();
    assert_eq!((step.read("argo/staging/script").as_str(), step.mode("argo/staging/script")), ("echo $$", 0o755));
    assert_eq!((step.read("deep/in").as_str(), step.mode("deep/in")), ("raw\n", 0o644));
}

#[tokio::test]
async fn logs_are_archived_for_the_main_containers_that_ran() {
    let (run, step) = (Run::new(), Step::new().with("logs/main", "hello\n").with("logs/sidecar", ""));
    let template = json!({
        "containerSet": {"containers": [{"name": "main"}, {"name": "never-started"}]},
        "archiveLocation": {"archiveLogs": true, "plugin": {"key": "wf/pod"}},
    });
    let collected = run.collect(&step, template).await;
    assert!(collected.error.is_none());
    assert_eq!(
        collected.outputs.to_json(),
        json!({"artifacts": [{"name": "main-logs", "plugin": {"key": "wf/pod/main.log"}}]})
    );
    assert_eq!(run.home.read("artifacts/wf/pod/main.log"), step.read("logs/main"));
}

#[tokio::test]
async fn a_step_without_inputs_or_outputs_touches_no_file() {
    let (run, step) = (Run::new(), Step::new());
    let task = task(json!({"container": {}}));
    run.executor.stage_inputs(&task, &step).await.unwrap();
    let collected = run.executor.collect_outputs(&task, &step, Some(&step.path("absent"))).await;
    assert!(collected.error.is_none() && collected.outputs.is_empty());
    assert!(run.home.list("/").is_empty() && step.list("/").is_empty());
}

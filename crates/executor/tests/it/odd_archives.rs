//! Archives that are damaged or unusual, and outputs that are not plain files.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use tar::{Builder, EntryType, Header};

use crate::step::{Run, Step, with};

type Tar = Builder<Vec<u8>>;

fn header(kind: EntryType, size: usize) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_size(size as u64);
    header.set_mode(0o644);
    header
}

fn file(tar: &mut Tar, name: &str, text: &str) {
    tar.append_data(&mut header(EntryType::Regular, text.len()), name, text.as_bytes()).unwrap();
}

fn link(tar: &mut Tar, kind: EntryType, name: &str, target: &str) {
    tar.append_link(&mut header(kind, 0), name, target).unwrap();
}

fn tar(fill: impl FnOnce(&mut Tar)) -> Vec<u8> {
    let mut tar = Builder::new(Vec::new());
    fill(&mut tar);
    tar.into_inner().unwrap()
}

/// Without compression, so that a test can find the content and damage it.
fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::none());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// A load that fails must leave nothing behind.
async fn load(archive: Vec<u8>) -> Result<Step, String> {
    let (Run { executor, home }, step) = (Run::new(), Step::new());
    let run = Run { executor, home: home.with("artifacts/k", archive) };
    let loaded = run.load_into(&step, json!({"s3": {"key": "k"}})).await;
    assert!(loaded.is_ok() || step.list("").is_empty());
    loaded.map(|()| step)
}

#[tokio::test]
async fn a_tarball_with_a_changed_byte_or_a_missing_end_is_refused() {
    let whole = gzip(&tar(|tar| file(tar, "f", "Zontent")));
    let mut changed = whole.clone();
    changed[whole.windows(7).position(|window| window == b"Zontent").unwrap()] = b'C';
    assert!(load(changed).await.unwrap_err().contains("checksum"));
    for cut in [4, 600, 1100, 1530] {
        assert!(load(whole[..whole.len() - cut].to_vec()).await.is_err(), "{cut}");
    }
}

#[tokio::test]
async fn a_tarball_may_come_in_several_members_and_be_padded() {
    let plain = tar(|tar| file(tar, "f", "content"));
    let archive = [gzip(&plain[..515]), gzip(&plain[515..]), vec![0; 10240]].concat();
    assert_eq!(load(archive).await.unwrap().read("in"), "content");
}

#[tokio::test]
async fn the_habits_of_other_tar_programs_are_understood() {
    let archive = tar(|tar| {
        tar.append_data(&mut header(EntryType::XGlobalHeader, 0), "pax_global_header", &[][..]).unwrap();
        // Before POSIX, only its last slash made an entry a folder.
        file(tar, "top/", "");
        file(tar, "top/f", "content");
        // What GNU tar writes for a file that it was given twice.
        link(tar, EntryType::Link, "top/f", "./top/f");
    });
    assert_eq!(load(gzip(&archive)).await.unwrap().read("in/f"), "content");
}

#[tokio::test]
async fn a_sparse_file_in_pax_form_is_refused_rather_than_garbled() {
    let archive = tar(|tar| {
        tar.append_pax_extensions([("GNU.sparse.major", &b"1"[..]), ("GNU.sparse.name", b"disk")]).unwrap();
        file(tar, "GNUSparseFile.0/disk", "1\n0\n0\n");
    });
    assert!(load(gzip(&archive)).await.unwrap_err().contains("sparse"));
}

#[tokio::test]
async fn an_endless_name_gives_a_short_error() {
    let name = "n".repeat(500_000);
    for archive in [tar(|tar| file(tar, &name, "")), tar(|tar| link(tar, EntryType::Link, "f", &name))] {
        let error = load(gzip(&archive)).await.unwrap_err();
        assert!(error.len() < 200 && error.contains("limit of 4096 bytes"), "{}", error.len());
    }
}

async fn round_trip(maker: &Step, path: &str, archive: Value) -> Result<Step, String> {
    let (run, place) = (Run::new(), json!({"s3": {"key": "k"}, "archive": archive}));
    run.save(maker, with(json!({"name": "a", "path": path}), place.clone())).await?;
    run.load(place).await
}

#[tokio::test]
async fn odd_names_survive_a_tarball_and_a_zip_file_refuses_what_it_would_rename() {
    let long = "é".repeat(120);
    let maker = Step::new().with(&format!("out/{long}/{long}"), "long").with("out/-a\\b\n c", "odd");
    symlink(format!("{long}/{long}"), maker.path("out/link")).unwrap();
    let _socket = UnixListener::bind(maker.path("out/socket")).unwrap();
    for archive in [json!({"tar": {}}), json!({"zip": {}})] {
        let step = round_trip(&maker, "/out/", archive).await.unwrap();
        assert_eq!(step.list("in"), ["-a\\b\n c", "link", &long]);
        assert_eq!(step.read("in/link"), "long");
    }
    let bytes = OsStr::from_bytes(b"\xff");
    fs::write(maker.path("out").join(bytes), "").unwrap();
    assert!(round_trip(&maker, "/out", json!({"tar": {}})).await.unwrap().path("in").join(bytes).exists());
    assert!(round_trip(&maker, "/out", json!({"zip": {}})).await.unwrap_err().contains("UTF-8"));
}

#[tokio::test]
async fn a_folder_that_is_not_packed_loses_its_links_as_it_would_in_a_bucket() {
    let maker = Step::new().with("out/f", "");
    symlink("/usr/bin/python3", maker.path("out/python")).unwrap();
    symlink("f", maker.path("out/near")).unwrap();
    assert_eq!(round_trip(&maker, "/out", json!({"none": {}})).await.unwrap().list("in"), ["f"]);
}

#[tokio::test]
async fn an_output_that_is_neither_file_nor_folder_is_named_by_the_path_that_the_step_knows() {
    let maker = Step::new();
    let _socket = UnixListener::bind(maker.path("socket")).unwrap();
    for archive in [json!({"tar": {}}), json!({"zip": {}}), json!({"none": {}})] {
        let error = round_trip(&maker, "/socket", archive).await.unwrap_err();
        assert_eq!(error, "output artifact 'a': open /socket: not a regular file or directory");
    }
}

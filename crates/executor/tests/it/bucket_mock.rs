//! A bucket in memory that speaks GCS's XML API or Azure's Blob API, and what every store must do.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::server::{Seen, Server, answer};
use crate::step::{Run, Step, with};

const PAGE: usize = 2;
const MODIFIED: &str = "Mon, 01 Jan 2024 00:00:00 GMT";
pub(crate) const FOUND: &str = "200 OK\r\nETag: \"1\"\r\nLast-Modified: Mon, 01 Jan 2024 00:00:00 GMT";

/// Objects and the parts of unfinished uploads.
#[derive(Default)]
struct Contents {
    objects: BTreeMap<String, Vec<u8>>,
    parts: BTreeMap<String, Vec<u8>>,
}

/// Serves the bucket at the path `root`.
pub(crate) async fn start(root: &'static str) -> Server {
    let mut contents = Contents::default();
    Server::answering(move |seen| {
        let (method, target) = seen.line.split_once(' ').unwrap();
        let path = percent_decode_str(target.split('?').next().unwrap()).decode_utf8().unwrap();
        match path.strip_prefix(root) {
            Some(key) => contents.respond(method, key.trim_start_matches('/'), seen),
            None => answer("404 Not Found", "<Error><Code>NoSuchBucket</Code></Error>"),
        }
    })
    .await
}

impl Contents {
    fn respond(&mut self, method: &str, key: &str, seen: &Seen) -> Vec<u8> {
        let part = seen.field("partNumber").or_else(|| seen.field("blockid")).filter(|_| seen.line.contains('?'));
        match (method, part) {
            ("GET", _) if key.is_empty() => answer("200 OK", self.page(seen)),
            ("GET" | "HEAD", _) => match self.objects.get(key) {
                Some(content) => answer(FOUND, content),
                None => answer("404 Not Found", ""),
            },
            ("POST", _) if seen.line.contains("?uploads") => answer("200 OK", "<R><UploadId>1</UploadId></R>"),
            ("PUT", Some(part)) => {
                self.parts.insert(part, seen.body.clone());
                answer(FOUND, "")
            }
            // What remains with a query finishes an upload, and lists its parts.
            _ if method == "POST" || seen.line.contains("comp=blocklist") => {
                let list = String::from_utf8_lossy(&seen.body);
                let whole = list.split(['<', '>']).filter_map(|name| self.parts.remove(name)).flatten().collect();
                self.objects.insert(key.to_owned(), whole);
                answer(FOUND, "<R><ETag>1</ETag></R>")
            }
            _ => {
                self.objects.insert(key.to_owned(), seen.body.clone());
                answer(FOUND, "")
            }
        }
    }

    fn page(&self, seen: &Seen) -> String {
        let prefix = seen.field("prefix").unwrap_or_default();
        let start =
            seen.field("continuation-token").or_else(|| seen.field("marker")).map_or(0, |at| at.parse().unwrap());
        let all: Vec<_> = self.objects.iter().filter(|(key, _)| key.starts_with(&prefix)).collect();
        let page = all.iter().skip(start).take(PAGE).map(|(key, content)| (key.as_str(), content.len()));
        let next = (start + PAGE < all.len()).then(|| (start + PAGE).to_string());
        if seen.field("restype").is_none() {
            return listing(page, next.as_deref());
        }
        let blobs = page.map(|(key, size)| {
            let properties = format!(
                "<Last-Modified>{MODIFIED}</Last-Modified><Content-Length>{size}</Content-Length><Content-Type/>"
            );
            format!("<Blob><Name>{key}</Name><Properties>{properties}</Properties></Blob>")
        });
        let (blobs, next) = (blobs.collect::<String>(), next.unwrap_or_default());
        format!(
            "<EnumerationResults><Prefix>{prefix}</Prefix><Blobs>{blobs}</Blobs><NextMarker>{next}</NextMarker></EnumerationResults>"
        )
    }
}

/// A page of keys and sizes, as S3 and GCS give it.
pub(crate) fn listing<'a>(objects: impl IntoIterator<Item = (&'a str, usize)>, next: Option<&str>) -> String {
    let modified = "<LastModified>2024-01-01T00:00:00Z</LastModified>";
    let entry = |(key, size)| format!("<Contents><Key>{key}</Key><Size>{size}</Size>{modified}</Contents>");
    let next = next.map(|token| format!("<NextContinuationToken>{token}</NextContinuationToken>")).unwrap_or_default();
    format!("<ListBucketResult>{}{next}</ListBucketResult>", objects.into_iter().map(entry).collect::<String>())
}

/// Saves, loads and lists files and folders. `at` gives the location of a key.
pub(crate) async fn check_store(run: &Run, at: impl Fn(&str) -> Value) {
    let large: Vec<u8> = (0..(9 << 20) + 1).map(|index: u32| (index % 251) as u8).collect();
    let maker = Step::new().with("out/a b+%41#?é", "odd").with("out/sub/deep/b", "b").with("out/empty", "");
    let maker = maker.with("large", &large);
    symlink("/etc/hostname", maker.path("out/link")).unwrap();
    let output = |path: &str, key| with(json!({"name": "a", "path": path}), at(key));
    let unpacked = |path, key| with(output(path, key), json!({"archive": {"none": {}}}));

    run.save(&maker, output("/out/sub", "packed.tgz")).await.unwrap();
    assert_eq!(run.load(at("packed.tgz")).await.unwrap().read("in/deep/b"), "b");

    run.save(&maker, unpacked("/large", "tree-large")).await.unwrap();
    assert!(std::fs::read(run.load(at("tree-large")).await.unwrap().path("in")).unwrap() == large);

    run.save(&maker, unpacked("/out", "tree")).await.unwrap();
    for key in ["tree", "/tree/"] {
        let step = run.load(at(key)).await.unwrap();
        assert_eq!(step.list("in"), ["a b+%41#?é", "empty", "sub"]);
        assert_eq!([step.read("in/a b+%41#?é"), step.read("in/empty"), step.read("in/sub/deep/b")], ["odd", "", "b"]);
        assert_eq!([step.mode("in"), step.mode("in/sub"), step.mode("in/empty")], [0o755, 0o755, 0o644]);
    }
    assert_eq!(run.load(at("tree/empty")).await.unwrap().read("in"), "");
    assert_eq!(run.list(at("tree/")).await.unwrap(), json!(["tree/a b+%41#?é", "tree/empty", "tree/sub/deep/b"]));
    assert_eq!(run.list(at("")).await.unwrap().as_array().unwrap().len(), 5);

    let missing = run.load(at("tre")).await.unwrap_err();
    assert!(missing.starts_with("artifact input failed to load: "), "{missing}");
    assert!(missing.ends_with(r#", key "tre": no key found of name tre"#), "{missing}");
    assert!(run.load(with(at("tre"), json!({"optional": true}))).await.unwrap().list("").is_empty());
}

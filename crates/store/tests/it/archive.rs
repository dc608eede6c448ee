//! The archive and offloaded nodes, in both databases.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tiphys_store::DatabaseError;
use tiphys_store::nodes::{Compression, Nodes};
use tiphys_store::persistence::{LabelTest, Layer, NameTest, Outcome, Persistence, Query, Run, Scope, Task};

use crate::postgres::{pool, run};
use crate::server::PostgresServer;

/// `check` can open the database for any scope.
fn in_each_database(check: impl AsyncFn(&dyn Fn(Scope) -> Persistence)) {
    let folder = tempfile::tempdir().expect("a temporary folder");
    run(check(&|scope| Persistence::in_sqlite(&folder.path().join("archive.db"), scope)));
    let server = PostgresServer::start();
    run(check(&|scope| Persistence::in_postgres(pool(&server), scope)));
}

fn minute(number: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_mins(number)
}

pub(crate) fn finished(name: &str, namespace: &str, at: i64, labels: &Value) -> Value {
    json!({
        "metadata": {"name": name, "namespace": namespace, "uid": format!("{name}-uid"), "labels": labels},
        "spec": {"templates": [{"name": "main", "novel": "\u{0}"}]},
        "status": {"phase": "Succeeded", "startedAt": minute(at), "finishedAt": minute(at + 1), "nodes": {"a": {"id": "a"}}},
    })
}

async fn names(archive: &Persistence, query: Query) -> String {
    let found = archive.list(&query).await.expect("the archive can be listed");
    found.iter().filter_map(|it| it["metadata"]["name"].as_str()).collect::<Vec<_>>().join(" ")
}

fn label(key: &str, one_of: Option<&[&str]>, negated: bool) -> Query {
    let one_of = one_of.map(|values| values.iter().map(ToString::to_string).collect());
    Query { labels: vec![LabelTest { key: key.to_owned(), one_of, negated }], ..Query::default() }
}

#[test]
fn lists_are_filtered_paged_and_kept_to_their_scope() {
    in_each_database(async |open| {
        let archive = open(Scope::default());
        archive.archive(finished("etl-a", "data", 1, &json!({"env": "prod", "team": "x"}))).await.unwrap();
        archive.archive(finished("etl-b", "data", 3, &json!({"env": "dev"}))).await.unwrap();
        archive.archive(finished("build", "ci", 2, &json!({"env": "test", "ci": ""}))).await.unwrap();
        for scope in
            [Scope { cluster: "far".into(), ..Scope::default() }, Scope { instance: "i".into(), ..Scope::default() }]
        {
            open(scope).archive(finished("foreign", "data", 9, &json!({"env": "foreign", "far": "1"}))).await.unwrap();
        }
        let (all, named) = (Query::default, |test| Query { names: vec![test], ..Query::default() });
        for (query, expected) in [
            (all(), "etl-b build etl-a"),
            (Query { offset: 1, limit: Some(1), ..all() }, "build"),
            (Query { namespace: Some("data".into()), ..all() }, "etl-b etl-a"),
            (Query { not_namespace: Some("data".into()), ..all() }, "build"),
            (Query { uid: Some("build-uid".into()), phases: vec!["Succeeded".into()], ..all() }, "build"),
            (Query { started_after: Some(minute(2)), finished_before: Some(minute(3)), ..all() }, "build"),
            (named(NameTest::Prefix("etl".into())), "etl-b etl-a"),
            (named(NameTest::Contains("l-a".into())), "etl-a"),
            (named(NameTest::Not("build".into())), "etl-b etl-a"),
            (named(NameTest::Prefix("%".into())), ""),
            (named(NameTest::Exact("' OR '?' <> '".into())), ""),
            (label("env", Some(&["dev", "test"]), false), "etl-b build"),
            (label("team", Some(&["x"]), true), "etl-b build"),
            (label("ci", None, false), "build"),
        ] {
            assert_eq!(names(&archive, query.clone()).await, expected, "{query:?}");
        }
        assert_eq!(archive.count(&Query { limit: Some(1), ..label("team", None, true) }).await, Ok(2));
        let first = archive.list(&all()).await.unwrap().remove(0);
        assert!(first["status"]["nodes"].is_null() && first["spec"]["templates"].is_null(), "{first}");
        let status = "workflows.argoproj.io/workflow-archiving-status";
        assert_eq!(archive.label_keys(Some("data")).await.unwrap(), ["env", "team", status]);
        assert_eq!(archive.label_values(None, "env").await.unwrap(), ["dev", "prod", "test"]);

        assert_eq!(archive.get(Some("ci"), "etl-a-uid").await, Ok(None));
        assert_eq!(archive.delete(None, "foreign-uid").await, Ok(false));
        assert_eq!(archive.delete(Some("ci"), "build-uid").await, Ok(true));
        let expired = archive.perform(Task::Expire { namespace: None, before: minute(3) }).await;
        assert!(matches!(expired, Ok(Outcome::Expired(1))));
        assert_eq!(names(&archive, all()).await, "etl-b");
        assert_eq!(archive.label_values(None, "env").await.unwrap(), ["dev"]);
    });
}

#[test]
fn the_attempt_that_ended_last_is_kept_whole_with_plain_nodes() {
    in_each_database(async |open| {
        let archive = open(Scope::default());
        let (early, mut late) = (finished("w", "n", 1, &json!({"early": "1"})), finished("w", "n", 5, &json!({})));
        let nodes = late["status"].as_object_mut().unwrap().remove("nodes").unwrap();
        late["status"]["compressedNodes"] = Nodes::from_json(&nodes).pack(Compression::Brotli(1)).unwrap().into();
        for attempt in [&early, &late, &late, &early] {
            archive.archive(attempt.clone()).await.unwrap();
        }
        let persisted = json!({"workflows.argoproj.io/workflow-archiving-status": "Persisted"});
        assert_eq!(archive.get(None, "w-uid").await, Ok(Some(finished("w", "n", 5, &persisted))));
        assert_eq!(names(&archive, label("early", None, false)).await, "");
    });
}

#[test]
fn a_version_of_offloaded_nodes_is_read_as_it_was_written_until_nothing_needs_it() {
    in_each_database(async |open| {
        let database = open(Scope::default());
        let write = async |parent: Option<&str>, nodes: Value, at| {
            let run = Run { namespace: "n".into(), name: "w".into(), uid: "u".into() };
            let layer = Layer::new(run, parent, &Nodes::from_json(&nodes), minute(at));
            let version = layer.version().to_owned();
            database.write_nodes(layer).await.unwrap().then_some(version)
        };
        let read =
            async |version: &str| database.read_nodes("u", version).await.map(|it| it.nodes.into_json().unwrap());
        let prune = async |current: &str, before| {
            let task = Task::Prune { uid: "u".into(), current: current.into(), before: minute(before) };
            database.perform(task).await.unwrap();
        };
        let base = write(None, json!({"a": {"n": 1}, "b": {"n": 1}}), 1).await.unwrap();
        let loser = write(Some(&base), json!({"a": {"n": 9}}), 2).await.unwrap();
        let winner = write(Some(&base), json!({"b": null, "c": {"n": 2}}), 3).await.unwrap();
        assert_eq!(write(Some("tiphys:lost"), json!({}), 3).await, None);
        assert_eq!(read(&loser).await, Ok(json!({"a": {"n": 9}, "b": {"n": 1}})));

        let afresh = write(None, json!({"z": {}}), 10).await.unwrap();
        prune(&afresh, 5).await;
        assert!(matches!(read(&loser).await, Err(DatabaseError::Damaged(_))));
        assert_eq!(read(&winner).await, Ok(json!({"a": {"n": 1}, "c": {"n": 2}})), "a reader may still want it");
        prune(&afresh, 15).await;
        assert!(read(&winner).await.is_err() && read(&base).await.is_err() && read(&afresh).await.is_ok());
        prune("", 15).await;
        let left = database.perform(Task::ListOffloaded { namespace: None, before: minute(99), after: String::new() });
        assert!(matches!(left.await, Ok(Outcome::Listed(runs)) if runs.is_empty()));
    });
}

#[test]
fn archives_of_format_1_are_read() {
    let (folder, server) = (tempfile::tempdir().unwrap(), PostgresServer::start());
    let file = folder.path().join("archive.db");
    rusqlite::Connection::open(&file).unwrap().execute_batch(include_str!("archive-1-sqlite.sql")).unwrap();
    server.sql(include_str!("archive-1-postgres.sql"));
    for archive in
        [Persistence::in_sqlite(&file, Scope::default()), Persistence::in_postgres(pool(&server), Scope::default())]
    {
        run(async {
            assert_eq!(names(&archive, label("team", Some(&["a"]), false)).await, "nightly");
            let (workflow, nodes) =
                (archive.get(None, "u1").await.unwrap().unwrap(), json!({"a": {"phase": "Failed"}}));
            assert_eq!((&workflow["spec"]["entrypoint"], &workflow["status"]["nodes"]), (&json!("main"), &nodes));
            assert_eq!(archive.read_nodes("u2", "tiphys:2").await.unwrap().nodes.into_json(), Ok(nodes));
        });
    }
}

#[test]
fn nodes_that_other_programs_have_compressed_are_read() {
    let gzip = "H4sIAAAAAAACA6tWSlSyUqhWKshILE4FspTcEjNzUlOUamsBJyegfxoAAAA=";
    let zstd = "KLUv/QRYwQAAeyJhIjp7InBoYXNlIjoiRmFpbGVkIn19KvJo3g==";
    let brotli = "iwuAeyJhIjp7InBoYXNlIjoiRmFpbGVkIn19Aw==";
    for packed in [gzip, zstd, brotli] {
        assert_eq!(Nodes::unpack(packed).and_then(Nodes::into_json), Ok(json!({"a": {"phase": "Failed"}})));
    }
}

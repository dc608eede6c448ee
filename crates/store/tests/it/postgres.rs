//! Connections, migrations and Argo's tables, on a real PostgreSQL.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::json;
use tiphys_store::DatabaseError;
use tiphys_store::persistence::{Persistence, Query, Scope};
use tiphys_store::postgres::{Login, Postgres, Schema, Server, SslMode};

use crate::archive::finished;
use crate::server::PostgresServer;

pub(crate) fn run<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime").block_on(work)
}

pub(crate) fn pool(server: &PostgresServer) -> Postgres {
    pool_with(server, |_, _| {})
}

fn pool_with(server: &PostgresServer, adjust: impl FnOnce(&mut Server, &mut Login)) -> Postgres {
    let (mut server, mut login) = Server::from_url(&server.url()).expect("the URL is good");
    // The tests may share two cores with much else.
    server.connect_timeout *= 20;
    adjust(&mut server, &mut login);
    Postgres::with_login(server, login)
}

async fn is_encrypted(pool: &Postgres) -> Result<bool, DatabaseError> {
    let select = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
    pool.run(|session| async move { Ok(session.query_one(select, &[]).await?.get(0)) }).await
}

#[test]
fn a_pool_outlasts_a_restart_and_encrypts_as_it_is_told() {
    let mut server = PostgresServer::start();
    let in_mode = |server: &PostgresServer, mode| pool_with(server, |server, _| server.ssl_mode = mode);
    run(async {
        let preferring = in_mode(&server, SslMode::Prefer);
        assert_eq!(is_encrypted(&preferring).await, Ok(false));
        assert!(is_encrypted(&in_mode(&server, SslMode::Require)).await.unwrap_err().to_string().contains("TLS"));
        let stranger = pool_with(&server, |_, login| login.password = "wrong".into());
        assert!(is_encrypted(&stranger).await.unwrap_err().to_string().contains("password authentication failed"));

        let words = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=db -keyout server.key -out server.crt";
        assert!(
            Command::new("openssl")
                .args(words.split(' '))
                .current_dir(server.path("data"))
                .output()
                .unwrap()
                .status
                .success()
        );
        fs::set_permissions(server.path("data/server.key"), fs::Permissions::from_mode(0o600)).unwrap();
        server.sql("ALTER SYSTEM SET ssl = on");
        server.stop();
        let outage = is_encrypted(&preferring).await;
        assert!(matches!(&outage, Err(DatabaseError::Unavailable(why)) if why.contains(&server.port.to_string())));
        server.resume();
        assert_eq!(is_encrypted(&preferring).await, Ok(true));
        assert_eq!(is_encrypted(&in_mode(&server, SslMode::Require)).await, Ok(true));
        assert_eq!(is_encrypted(&in_mode(&server, SslMode::Disable)).await, Ok(false));
        for mode in [SslMode::VerifyCa, SslMode::VerifyFull] {
            assert!(is_encrypted(&in_mode(&server, mode)).await.unwrap_err().to_string().contains("certificate"));
        }
    });
}

#[test]
fn tables_are_migrated_once_and_wholly_and_a_newer_format_is_refused() {
    const STEPS: &[&str] =
        &["CREATE TABLE t (a INT)", "INSERT INTO t VALUES (1)", "INSERT INTO t VALUES (2); nonsense"];
    let schema = |format| Schema { name: "test", migrations: &STEPS[..format] };
    let server = PostgresServer::start();
    run(async {
        pool(&server).prepare(&schema(1)).await.unwrap();
        let skipping = pool_with(&server, |server, _| server.skips_migration = true);
        assert!(skipping.prepare(&schema(2)).await.unwrap_err().to_string().contains("skipMigration"));
        let replicas = (0..4).map(|_| async { pool(&server).prepare(&schema(2)).await });
        futures_util::future::try_join_all(replicas).await.unwrap();
        assert!(matches!(pool(&server).prepare(&schema(3)).await, Err(DatabaseError::Refused(_))));
        assert_eq!(server.sql("SELECT a, format FROM t, tiphys_formats"), "1|2");
        assert!(pool(&server).prepare(&schema(1)).await.unwrap_err().to_string().contains("upgrade Tiphys"));
    });
}

#[test]
fn what_argo_has_stored_is_read_and_imported_once_by_one_who_cannot_write_it() {
    let server = PostgresServer::start();
    server.sql(include_str!("argo-4.1.sql"));
    let mut workflow = finished("old", "n", 1, &json!({"env": "prod"}));
    let document = workflow.to_string().replace("\\u0000", "ARGO_POSTGRES_NULL_REPLACEMENT");
    server.sql(&format!(
        "INSERT INTO argo_archived_workflows (clustername, instanceid, uid, name, namespace, phase, workflow)
         SELECT 'east', '', n, 'old', 'n', 'Succeeded', jsonb_set('{document}', '{{metadata,uid}}', to_jsonb(n::text))
         FROM generate_series(1, 520) n;
         UPDATE argo_archived_workflows SET workflow = '[]' WHERE uid = '7';
         UPDATE argo_archived_workflows SET instanceid = 'other' WHERE uid = '8';
         INSERT INTO argo_workflows (clustername, uid, namespace, version, nodes)
         VALUES ('default', 'live', 'n', 'fnv:1', '{{\"a\": {{\"id\": \"a\"}}}}');
         CREATE ROLE reader LOGIN PASSWORD 'reader'; GRANT SELECT ON argo_archived_workflows TO reader;"
    ));
    run(async {
        let archive = Persistence::in_postgres(pool(&server), Scope::default());
        let offloaded = archive.read_nodes("live", "fnv:1").await.unwrap();
        assert_eq!((offloaded.layers, offloaded.nodes.into_json().unwrap()), (0, json!({"a": {"id": "a"}})));

        let source = pool_with(&server, |_, login| *login = Login { user: "reader".into(), password: "reader".into() });
        assert!(archive.import(None, None, |_| {}).await.unwrap_err().to_string().ends_with("only under: east"));
        let (cut, cut_off) = tokio::sync::oneshot::channel::<()>();
        let mut cut = Some(cut);
        tokio::select! {
            _ = archive.import(Some(&source), Some("east"), |_| drop(cut.take())) => panic!("it is cut off"),
            _ = cut_off => {}
        }
        let rest = archive.import(Some(&source), Some("east"), |_| {}).await.unwrap();
        assert!(rest.present >= 499 && rest.present + rest.added == 519 && rest.added > 0, "{rest:?}");
        assert_eq!(rest.unreadable, [("7".to_owned(), "it is not a Workflow with a uid".to_owned())]);
        assert_eq!(archive.count(&Query::default()).await, Ok(518));
        workflow["metadata"]["uid"] = "1".into();
        workflow["metadata"]["labels"]["workflows.argoproj.io/workflow-archiving-status"] = "Persisted".into();
        assert_eq!(archive.get(None, "1").await, Ok(Some(workflow)));
    });
}

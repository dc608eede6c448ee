//! S3 on a real MinIO.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::time::Instant;

use serde_json::{Value, json};
use tiphys_api::json::Json;

use crate::bucket_mock::check_store;
use crate::step::{Run, Step, secret, task, with};
use crate::tools::Minio;

fn plain(s3: Value) -> Value {
    json!({"name": "a", "path": "/out", "archive": {"none": {}}, "s3": s3})
}

#[tokio::test]
async fn files_and_folders_are_saved_loaded_and_listed() {
    let Some(minio) = Minio::start().await else { return };
    let run = Run::new();
    check_store(&run, |key| json!({"s3": minio.at(key)})).await;
    assert!(run.list(json!({"s3": minio.at("tre")})).await.unwrap_err().ends_with("no key found of name tre"));
}

#[tokio::test]
async fn a_refusal_is_explained_and_is_not_taken_for_absence() {
    let Some(minio) = Minio::start().await else { return };
    let run = Run::new();
    let load = |s3| run.load(json!({"optional": true, "s3": s3}));
    let error = load(minio.at("k")).await.unwrap_err();
    assert!(error.contains(r#"s3 bucket "bucket", key "k": http://127.0.0.1"#), "{error}");
    assert!(error.contains("404 Not Found: NoSuchBucket"), "{error}");

    let locked = with(minio.at("k"), json!({"createBucketIfNotPresent": {"objectLocking": true}}));
    run.save(&Step::new().with("out", vec![1; 9 << 20]), plain(locked)).await.unwrap();
    let error = load(with(minio.at("k"), json!({"secretKeySecret": secret("wrong-key")}))).await.unwrap_err();
    assert!(error.contains("SignatureDoesNotMatch") && !error.contains("wrong-key"), "{error}");
    let error = load(with(minio.at("k"), json!({"region": "us-west-2"}))).await.unwrap_err();
    assert!(error.contains("region is wrong"), "{error}");
    assert!(load(minio.place("k")).await.unwrap_err().contains("403 Forbidden: AccessDenied"));
}

#[tokio::test]
async fn a_pod_records_only_keys_and_finds_them_in_the_repository() {
    let Some(minio) = Minio::start().await else { return };
    let run = Run::new().in_pod();
    let repository = json!({"archiveLogs": true, "s3": minio.at("wf/pod")});
    let maker = Step::new().with("out", "text").with("logs/main", "printed");
    let outputs = json!([
        {"name": "packed", "path": "/out"},
        {"name": "keyed", "path": "/out", "s3": {"bucket": "half-an-address", "key": "own"}},
    ]);
    let template = json!({"container": {}, "archiveLocation": repository, "outputs": {"artifacts": outputs}});
    let collected = run.collect(&maker, template).await;
    assert!(collected.error.is_none(), "{:?}", collected.error);
    let recorded: Vec<_> = collected.outputs.artifacts.iter().map(Json::to_json).collect();
    assert_eq!(recorded[0]["s3"], json!({"key": "wf/pod/packed.tgz"}));
    assert_eq!(recorded[2], json!({"name": "main-logs", "s3": {"key": "wf/pod/main.log"}}));

    let inputs: Vec<_> = recorded.iter().map(|output| with(output.clone(), json!({"path": output["name"]}))).collect();
    let (task, step) = (task(json!({"archiveLocation": repository, "inputs": {"artifacts": inputs}})), Step::new());
    run.executor.stage_inputs(&task, &step).await.unwrap();
    assert_eq!([step.read("packed"), step.read("keyed"), step.read("main-logs")], ["text", "text", "printed"]);
    assert!(run.home.list("artifacts").is_empty());
}

#[tokio::test]
async fn a_role_is_assumed_with_the_keys_of_the_environment() {
    let Some(minio) = Minio::start().await else { return };
    let run = Run::with_environment(&[
        ("AWS_ENDPOINT_URL_STS", &format!("http://{}", minio.endpoint())),
        ("AWS_ACCESS_KEY_ID", Minio::USER),
        ("AWS_SECRET_ACCESS_KEY", Minio::PASSWORD),
    ]);
    run.save(&Step::new().with("out", "text"), plain(minio.at("k"))).await.unwrap();
    let role = with(minio.place("k"), json!({"roleARN": "arn:aws:iam::1:role/reader", "useSDKCreds": true}));
    assert_eq!(run.load(json!({"s3": role})).await.unwrap().read("in"), "text");
}

#[tokio::test]
async fn a_private_authority_is_trusted_and_objects_are_encrypted_on_request() {
    let Some(minio) = Minio::start_with_tls().await else { return };
    let (run, maker) = (Run::new(), Step::new().with("out", "text"));
    let untrusted = with(minio.at("some/key"), json!({"insecure": false}));
    assert!(run.load(json!({"s3": untrusted})).await.unwrap_err().contains("invalid peer certificate"));

    let trusted = with(untrusted, json!({"caSecret": secret(&minio.certificate())}));
    let encrypted =
        |options| with(trusted.clone(), json!({"encryptionOptions": with(options, json!({"enableEncryption": true}))}));
    for options in [json!({"kmsKeyId": "test-key"}), json!({}), json!({"serverSideCustomerKeySecret": secret("words")})]
    {
        run.save(&maker, plain(encrypted(options.clone()))).await.unwrap();
        assert_eq!(run.load(json!({"s3": encrypted(options)})).await.unwrap().read("in"), "text");
    }
    assert!(run.load(json!({"s3": trusted})).await.unwrap_err().contains("Server Side Encryption"));
    assert!(run.save(&maker, plain(encrypted(json!({"kmsKeyId": "no-such-key"})))).await.is_err());
}

#[tokio::test]
#[ignore = "moves 2 GiB, and must have its process to itself"]
async fn two_gibibytes_pass_up_and_down_within_64_mebibytes() {
    const MEBIBYTES: usize = 2048;
    let Some(minio) = Minio::start().await else { return };
    let (run, maker) = (Run::new(), Step::new());
    let block = |index: usize| vec![(index % 251) as u8; 1 << 20];
    let mut file = File::create(maker.path("out")).unwrap();
    (0..MEBIBYTES).for_each(|index| file.write_all(&block(index)).unwrap());

    let start = Instant::now();
    run.save(&maker, plain(minio.at("large"))).await.unwrap();
    let up = start.elapsed();
    drop(maker);
    let step = run.load(json!({"s3": minio.at("large")})).await.unwrap();
    let down = start.elapsed() - up;
    let (mut file, mut read) = (File::open(step.path("in")).unwrap(), block(0));
    assert!((0..MEBIBYTES).all(|index| file.read_exact(&mut read).is_ok() && read == block(index)));

    let status = fs::read_to_string("/proc/self/status").unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")).unwrap();
    let peak = peak.parse::<f64>().unwrap() / 1024.0;
    println!("up {up:.1?}, down {down:.1?}, peak resident memory {peak:.1} MiB");
    assert!(peak < 64.0);
}

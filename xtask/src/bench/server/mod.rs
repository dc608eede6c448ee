//! The first page of a list, with many objects and a tenth of them, and with many streams open and none.
//!
//! Each size has a namespace and a server of its own, and the two are asked in turn. While streams are measured, objects
//! change at a steady rate, and do so in the measurement with no streams too.

mod apps;
mod http;
mod pages;
mod workflows;

use std::io::{ErrorKind, Read};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::median;
use crate::cargo::{self, Profile};
use crate::{Result, output_of, succeed};

const PAGES: usize = 101;
const STREAMS: usize = 500;
const CHANGE_INTERVAL: Duration = Duration::from_millis(50);
const PAGE_INTERVAL: Duration = Duration::from_millis(70);
/// Memory is read after each.
const SPELLS: usize = 4;
const WRITERS: usize = 8;
const PATIENCE: Duration = Duration::from_secs(600);

/// One kind of object that the server lists.
struct Subject {
    plural: &'static str,
    count: usize,
    /// Those of `tiphys server` for a namespace.
    flags: fn(namespace: &str) -> String,
    object: fn(name: &str, number: usize) -> Value,
    first_page: fn(namespace: &str) -> String,
    /// With no version, the stream begins with every object.
    watch: fn(namespace: &str, version: Option<&str>) -> String,
}

const SUBJECTS: &[Subject] = &[workflows::SUBJECT, apps::SUBJECT];

/// `inside` is the benchmark that measures once the cluster is up, with the arguments that follow the program's path.
pub(super) fn compare(profile: Profile, inside: &str, arguments: &[String]) -> Result<()> {
    let tiphys = cargo::build_tiphys(profile)?;
    let mut cluster = Command::new(cargo::workspace().join("scripts/with-cluster"));
    cluster.arg("--no-node").arg(std::env::current_exe()?);
    succeed(cluster.args(["bench", inside]).arg(tiphys).args(arguments))
}

/// Installs the CRDs, and returns a way to the API server that needs no credentials.
fn prepare_cluster(tiphys: &Path) -> Result<Listener> {
    if std::env::var_os("CLUSTER_DIR").is_none() {
        return Err("this runs only inside scripts/with-cluster".into());
    }
    output_of(Command::new(tiphys).args(["install", "--crds-only"]))?;
    Listener::start(|address| {
        let mut proxy = Command::new("kubectl");
        proxy.args(["proxy", "--port", &address.port().to_string()]);
        proxy
    })
}

pub(super) fn measure_pages(tiphys: &Path) -> Result<()> {
    pages::measure(tiphys, prepare_cluster(tiphys)?.address)
}

pub(super) fn measure(tiphys: &Path, divisor: usize) -> Result<()> {
    let kubernetes = prepare_cluster(tiphys)?;
    println!("\n| first page | median | ratio | server's memory |\n| --- | --- | --- | --- |");
    for subject in SUBJECTS {
        let count = subject.count / divisor.max(1);
        let [few, many] = [count / 10, count].map(|count| Site::new(subject, count, tiphys, kubernetes.address));
        let (few, many) = (few?, many?);
        let times =
            (0..PAGES).map(|_| Ok((few.time_page()?, many.time_page()?))).collect::<Result<(Vec<_>, Vec<_>)>>()?;
        let (of_few, of_many) = (median(times.0), median(times.1));
        few.report("", of_few, of_few)?;
        many.report("", of_many, of_few)?;
        many.compare_streams()?;
    }
    Ok(())
}

/// A program that listens on loopback until this is dropped.
struct Listener {
    address: SocketAddr,
    child: Child,
}

impl Listener {
    fn start(command: impl FnOnce(SocketAddr) -> Command) -> Result<Self> {
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let listener = Self { address, child: command(address).stdout(Stdio::null()).spawn()? };
        until(|| TcpStream::connect(address).is_ok()).map(|()| listener)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

/// A namespace with its objects and its server.
struct Site<'a> {
    subject: &'a Subject,
    count: usize,
    namespace: String,
    kubernetes: SocketAddr,
    server: Listener,
}

impl<'a> Site<'a> {
    fn new(subject: &'a Subject, count: usize, tiphys: &Path, kubernetes: SocketAddr) -> Result<Self> {
        let namespace = format!("{}-{count}", subject.plural);
        http::call(kubernetes, "POST", "/api/v1/namespaces", Some(&json!({"metadata": {"name": namespace}})))?;
        let path = &collection(subject, &namespace);
        let create = |number| {
            let object = (subject.object)(&format!("bench-{number}"), number);
            http::call(kubernetes, "POST", path, Some(&object)).map(drop).map_err(|error| error.to_string())
        };
        thread::scope(|scope| {
            let writer = |first| scope.spawn(move || (first..count).step_by(WRITERS).try_for_each(create));
            let writers: Vec<_> = (0..WRITERS).map(writer).collect();
            writers.into_iter().try_for_each(|writer| writer.join().expect("a writer does not panic"))
        })?;
        let server = Listener::start(|address| {
            let mut server = Command::new(tiphys);
            server.args(["server", "--plaintext", "--no-auth", "--loglevel", "warn", "--listen", &address.to_string()]);
            server.args((subject.flags)(&namespace).split_whitespace());
            server
        })?;
        let site = Self { subject, count, namespace, kubernetes, server };
        until(|| site.page().is_ok()).map(|()| site)
    }

    fn page(&self) -> Result<String> {
        http::call(self.server.address, "GET", &(self.subject.first_page)(&self.namespace), None)
    }

    fn time_page(&self) -> Result<Duration> {
        let began = Instant::now();
        let (page, elapsed) = (self.page()?, began.elapsed());
        if page.contains("\"bench-") { Ok(elapsed) } else { Err(format!("an empty page: {page}").into()) }
    }

    fn compare_streams(&self) -> Result<()> {
        let alone = self.time_amid_changes(0, &mut [])?;
        self.report(", changing", alone, alone)?;
        let page: Value = serde_json::from_str(&self.page()?)?;
        let open =
            |version| http::open(self.server.address, "GET", &(self.subject.watch)(&self.namespace, version), None);
        // It has asked for every object, which is far more than its connection holds, and never reads.
        let _stalled = open(None)?;
        let mut streams =
            (1..STREAMS).map(|_| open(page["metadata"]["resourceVersion"].as_str())).collect::<Result<Vec<_>>>()?;
        streams.iter().try_for_each(|stream| stream.set_nonblocking(true))?;
        for spell in 1..=SPELLS {
            let time = self.time_amid_changes(spell, &mut streams)?;
            self.report(&format!(", changing, {STREAMS} streams, spell {spell}"), time, alone)?;
        }
        Ok(())
    }

    /// Fails unless each stream hears of changes.
    fn time_amid_changes(&self, spell: usize, streams: &mut [TcpStream]) -> Result<f64> {
        let is_over = AtomicBool::new(false);
        let (times, changed, heard) = thread::scope(|scope| {
            let changer = scope.spawn(|| self.keep_changing(spell, &is_over).map_err(|error| error.to_string()));
            let reader = scope.spawn(|| drain(streams, &is_over));
            let time = |_| {
                thread::sleep(PAGE_INTERVAL);
                self.time_page()
            };
            let times = (0..PAGES).map(time).collect::<Result<Vec<_>>>();
            is_over.store(true, Ordering::Relaxed);
            (times, changer.join().expect("it does not panic"), reader.join().expect("it does not panic"))
        });
        changed?;
        if heard?.contains(&0) { Err("a stream heard of no change".into()) } else { Ok(median(times?)) }
    }

    fn keep_changing(&self, spell: usize, is_over: &AtomicBool) -> Result<()> {
        for turn in (0..).take_while(|_| !is_over.load(Ordering::Relaxed)) {
            let path = format!("{}/bench-{}", collection(self.subject, &self.namespace), turn % self.count);
            let patch = json!({"metadata": {"labels": {"turn": format!("{spell}-{turn}")}}});
            http::call(self.kubernetes, "PATCH", &path, Some(&patch))?;
            thread::sleep(CHANGE_INTERVAL);
        }
        Ok(())
    }

    fn report(&self, condition: &str, time: f64, baseline: f64) -> Result<()> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.server.child.id()))?;
        let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next());
        let megabytes = resident.ok_or("no VmRSS")?.parse::<u64>()? / 1024;
        let (what, ratio) = (format!("{} {}{condition}", self.count, self.subject.plural), time / baseline);
        println!("| {what} | {:.2} ms | {ratio:.2} | {megabytes} MiB |", time * 1e3);
        Ok(())
    }
}

/// How many changes each stream has told of, roughly.
fn drain(streams: &mut [TcpStream], is_over: &AtomicBool) -> std::io::Result<Vec<usize>> {
    let (mut heard, mut text) = (vec![0; streams.len()], Vec::new());
    while !is_over.load(Ordering::Relaxed) {
        for (stream, heard) in streams.iter_mut().zip(&mut heard) {
            text.clear();
            match stream.read_to_end(&mut text) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    *heard += String::from_utf8_lossy(&text).matches("MODIFIED").count();
                }
                outcome => return outcome.and(Err(std::io::Error::other("a stream has ended"))),
            }
        }
        thread::sleep(CHANGE_INTERVAL * 4);
    }
    Ok(heard)
}

fn collection(subject: &Subject, namespace: &str) -> String {
    format!("/apis/argoproj.io/v1alpha1/namespaces/{namespace}/{}", subject.plural)
}

fn until(mut condition: impl FnMut() -> bool) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        if Instant::now() > deadline {
            return Err("a server did not become ready".into());
        }
        thread::sleep(Duration::from_millis(100));
    }
    Ok(())
}

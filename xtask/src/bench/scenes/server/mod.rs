//! The first page of a list, with many objects and a tenth of them, and with many streams open and none.
//!
//! Each size has a namespace and a server of its own, and the two are asked in turn. While streams are measured, objects
//! change at a steady rate, and do so in the measurement with no streams too.

mod apps;
pub(crate) mod pages;
mod workflows;

use std::io::{ErrorKind, Read};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tiphys_cluster::seam::Kind;

use crate::Result;
use crate::bench::results::{Measurement, median};
use crate::bench::rig::api::Api;
use crate::bench::rig::{http, in_parallel, processes, products};
use crate::bench::stage::Stage;
use crate::bench::trial::Trial;

const PAGES: usize = 101;
const STREAMS: usize = 500;
const CHANGE_INTERVAL: Duration = Duration::from_millis(50);
const PAGE_INTERVAL: Duration = Duration::from_millis(70);
/// Of open streams. Memory must not grow from the first to the last.
const SPELLS: usize = 4;

/// One kind of object that the server lists.
struct Subject {
    kind: Kind,
    count: usize,
    /// Those of `tiphys server` for a namespace.
    flags: fn(namespace: &str) -> String,
    object: fn(name: &str, number: usize) -> Value,
    first_page: fn(namespace: &str) -> String,
    /// With no version, the stream begins with every object.
    watch: fn(namespace: &str, version: Option<&str>) -> String,
}

pub(crate) fn workflow_lists(trial: &Trial) -> Result<()> {
    lists(trial, &workflows::SUBJECT)
}

pub(crate) fn app_lists(trial: &Trial) -> Result<()> {
    lists(trial, &apps::SUBJECT)
}

fn lists(trial: &Trial, subject: &Subject) -> Result<()> {
    let (mut stage, count) = (prepare(trial)?, trial.size(subject.count / 10));
    let (few, many) = (Site::new(&mut stage, subject, count)?, Site::new(&mut stage, subject, 10 * count)?);
    let times = (0..PAGES).map(|_| Ok((few.time_page()?, many.time_page()?))).collect::<Result<(Vec<_>, Vec<_>)>>()?;
    few.record(trial, "", times.0)?;
    many.record(trial, "-x10", times.1)?;
    let is_wanted = |suffix: &str| trial.wants(&many.workload(suffix));
    if ["-changing", "-streams", "-streams-later"].into_iter().any(is_wanted) {
        many.compare_streams(trial)
    } else {
        Ok(())
    }
}

fn prepare(trial: &Trial) -> Result<Stage<'_>> {
    let stage = Stage::new(trial)?;
    products::install_crds(&stage).map(|()| stage)
}

/// A namespace with its objects and its server.
struct Site<'a> {
    subject: &'a Subject,
    count: usize,
    namespace: String,
    api: Arc<Api>,
    address: SocketAddr,
    process: u32,
}

impl<'a> Site<'a> {
    fn new(stage: &mut Stage<'_>, subject: &'a Subject, count: usize) -> Result<Self> {
        let (namespace, api) = (format!("{}-{}", subject.kind.plural, stage.product.len()), stage.api.clone());
        products::ensure_namespace(stage, &namespace)?;
        in_parallel(count, |number| {
            let name = format!("bench-{number}");
            api.create(&subject.kind.at(&namespace, &name), (subject.object)(&name, number))
        })?;
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let mut server = Command::new(&stage.trial.order.programs.tiphys);
        server.args(["server", "--plaintext", "--no-auth", "--loglevel", "warn", "--listen", &address.to_string()]);
        server.args((subject.flags)(&namespace).split_whitespace());
        let site = Self { subject, count, namespace, api, address, process: products::start(stage, server)? };
        stage.poll("the server", || Ok(site.page().is_ok())).map(|()| site)
    }

    fn page(&self) -> Result<String> {
        http::get(self.address, &(self.subject.first_page)(&self.namespace))
    }

    fn time_page(&self) -> Result<Duration> {
        let began = Instant::now();
        let (page, elapsed) = (self.page()?, began.elapsed());
        if page.contains("\"bench-") { Ok(elapsed) } else { Err(format!("an empty page: {page}").into()) }
    }

    fn compare_streams(&self, trial: &Trial) -> Result<()> {
        self.record(trial, "-changing", self.time_amid_changes(0, &mut [])?)?;
        let page: Value = serde_json::from_str(&self.page()?)?;
        let open = |version| http::open(self.address, &(self.subject.watch)(&self.namespace, version));
        // It has asked for every object, which is far more than its connection holds, and never reads.
        let _stalled = open(None)?;
        let streams = (1..trial.size(STREAMS)).map(|_| open(page["metadata"]["resourceVersion"].as_str()));
        let mut streams = streams.collect::<Result<Vec<_>>>()?;
        streams.iter().try_for_each(|stream| stream.set_nonblocking(true))?;
        for spell in 1..=SPELLS {
            let times = self.time_amid_changes(spell, &mut streams)?;
            match spell {
                1 => self.record(trial, "-streams", times)?,
                SPELLS => self.record(trial, "-streams-later", times)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Fails unless each stream hears of changes.
    fn time_amid_changes(&self, spell: usize, streams: &mut [TcpStream]) -> Result<Vec<Duration>> {
        let is_over = AtomicBool::new(false);
        let (times, changed, heard) = thread::scope(|scope| {
            let changer = scope.spawn(|| self.keep_changing(spell, &is_over));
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
        if heard?.contains(&0) { Err("a stream heard of no change".into()) } else { times }
    }

    fn keep_changing(&self, spell: usize, is_over: &AtomicBool) -> Result<()> {
        for turn in (0..).take_while(|_| !is_over.load(Ordering::Relaxed)) {
            let address = self.subject.kind.at(&self.namespace, &format!("bench-{}", turn % self.count));
            let patch = json!({"metadata": {"labels": {"turn": format!("{spell}-{turn}")}}});
            self.api.patch(&address, "", &patch)?;
            thread::sleep(CHANGE_INTERVAL);
        }
        Ok(())
    }

    fn workload(&self, suffix: &str) -> String {
        format!("list-{}{suffix}", self.subject.kind.plural)
    }

    fn record(&self, trial: &Trial, suffix: &str, times: Vec<Duration>) -> Result<()> {
        let time = Measurement::of_time(median(times, Duration::as_secs_f64)?.as_secs_f64());
        trial
            .record(&self.workload(suffix), Measurement { memory_bytes: Some(processes::pss(&[self.process])), ..time })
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

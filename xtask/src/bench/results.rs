//! What has been measured, as `--json` writes it.

use std::fs;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::rig::api::Counts;
use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Contender {
    Tiphys,
    /// Argo CD or Argo Workflows, tuned for speed
    Argo,
    /// Argo Workflows as it comes
    ArgoDefaults,
    /// The least that does the job: a plain client, bare pods, make or bubblewrap
    Floor,
}

impl Contender {
    pub(super) const ALL: [Self; 4] = [Self::Tiphys, Self::Argo, Self::ArgoDefaults, Self::Floor];

    pub(super) fn title(self) -> &'static str {
        match self {
            Self::Tiphys => "Tiphys",
            Self::Argo => "tuned Argo",
            Self::ArgoDefaults => "Argo's defaults",
            Self::Floor => "the floor",
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Measurement {
    pub(super) wall_seconds: Option<f64>,
    pub(super) cpu_seconds: Option<f64>,
    pub(super) memory_bytes: Option<f64>,
    pub(super) api_server_cpu_seconds: Option<f64>,
    pub(super) requests: Counts,
    /// How much was done, if the contender reached the cap. The figures are then lower bounds.
    pub(super) stopped_at: Option<String>,
}

impl Measurement {
    pub(super) fn of_time(seconds: f64) -> Self {
        Self { wall_seconds: Some(seconds), ..Self::default() }
    }

    pub(super) fn of_memory(bytes: f64) -> Self {
        Self { memory_bytes: Some(bytes), ..Self::default() }
    }

    pub(super) fn wall(&self) -> f64 {
        self.wall_seconds.unwrap_or_default()
    }
}

pub(super) fn median<T>(mut items: Vec<T>, key: impl Fn(&T) -> f64) -> Result<T> {
    items.sort_by(|a, b| key(a).total_cmp(&key(b)));
    let middle = items.len() / 2;
    Ok(items.into_iter().nth(middle).ok_or("nothing was measured")?)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) workload: String,
    pub(super) contender: Contender,
    pub(super) requeue_time: Option<String>,
    pub(super) measured_at: Timestamp,
    #[serde(flatten)]
    pub(super) measurement: Measurement,
}

impl Entry {
    pub(super) fn now(
        workload: &str,
        contender: Contender,
        requeue_time: Option<String>,
        measurement: Measurement,
    ) -> Self {
        Self { workload: workload.to_owned(), contender, requeue_time, measured_at: Timestamp::now(), measurement }
    }

    pub(super) fn key(&self) -> (String, Contender, Option<String>) {
        (self.workload.clone(), self.contender, self.requeue_time.clone())
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Results {
    pub(super) machine: String,
    pub(super) shrink: usize,
    pub(super) entries: Vec<Entry>,
}

impl Results {
    pub(super) fn new(shrink: usize) -> Result<Self> {
        let fact = |file: &str, name: &str| -> Result<String> {
            let text =
                fs::read_to_string(file).map_err(|error| format!("the benchmarks need Linux: {file}: {error}"))?;
            let value = text.lines().find_map(|line| Some(line.strip_prefix(name)?.split_once(':')?.1.trim()));
            Ok(value.unwrap_or(std::env::consts::ARCH).to_owned())
        };
        let (cores, processor) = (std::thread::available_parallelism()?, fact("/proc/cpuinfo", "model name")?);
        let gib = fact("/proc/meminfo", "MemTotal")?.trim_end_matches(" kB").parse::<f64>()? / 1024.0 / 1024.0;
        Ok(Self { machine: format!("{cores} cores of {processor}, {gib:.0} GiB"), shrink, entries: Vec::new() })
    }

    pub(super) fn read(path: &Path) -> Result<Self> {
        let read = || -> Result<Self> { Ok(serde_json::from_slice(&fs::read(path)?)?) };
        Ok(read().map_err(|error| format!("{}: {error}", path.display()))?)
    }

    pub(super) fn write(&self, path: &Path) -> Result<()> {
        let text = serde_json::to_string_pretty(self)? + "\n";
        Ok(fs::write(path, text).map_err(|error| format!("{}: {error}", path.display()))?)
    }

    pub(super) fn put(&mut self, entry: Entry) {
        self.entries.retain(|other| other.key() != entry.key());
        self.entries.push(entry);
    }

    /// Of a contender's tunings, the fastest. If none has finished, the one that has used the least CPU.
    pub(super) fn best(&self, workload: &str, contender: Contender) -> Option<&Entry> {
        let rank = |Entry { measurement, .. }: &Entry| match measurement.stopped_at {
            None => (false, measurement.wall()),
            Some(_) => (true, measurement.cpu_seconds.unwrap_or_default()),
        };
        let own = self.entries.iter().filter(|entry| entry.workload == workload && entry.contender == contender);
        own.min_by(|a, b| rank(a).0.cmp(&rank(b).0).then(rank(a).1.total_cmp(&rank(b).1)))
    }
}

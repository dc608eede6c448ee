//! A schedule starts no time twice and loses none, keeps to its policy, and counts each of its workflows once.

use std::collections::BTreeSet;

use tiphys_cluster::seam::Kind;

use super::{Reached, Verdict, Write, is_completed, owner, require, text, time};
use crate::model::Server;

/// In seconds: the simulated schedule's, and how late a time is started even though a later one has come.
const INTERVAL: i64 = 15;
const CATCH_UP: i64 = 60;

#[derive(Default)]
pub(super) struct Schedule {
    policy: String,
    created_at: i64,
    started: BTreeSet<i64>,
    unfinished: BTreeSet<String>,
}

impl Schedule {
    pub(super) fn follow(&mut self, write: &Write<'_>, reached: &mut Reached) -> Verdict {
        if write.kind == Kind::CRON && write.old.is_null() {
            self.policy = text(&write.new["spec"]["concurrencyPolicy"]).to_owned();
            self.created_at = time(&write.new["metadata"]["creationTimestamp"]).unwrap().as_second();
        }
        if write.kind != Kind::WORKFLOW || owner(write.object())["kind"] != "CronWorkflow" {
            return Ok(());
        }
        if is_completed(write.new) {
            self.unfinished.remove(write.name);
        }
        if !write.old.is_null() {
            return Ok(());
        }
        reached.push("scheduled workflow started");
        let (name, due) = (write.name, write.name.trim_start_matches("job-").parse::<i64>().unwrap());
        let previous = due - INTERVAL;
        require(self.started.insert(due), || format!("a scheduled time starts twice: {name}"))?;
        let is_owed =
            self.policy == "Allow" && previous > self.created_at && write.time.as_second() - previous < CATCH_UP;
        require(!is_owed || self.started.contains(&previous), || format!("a scheduled time is lost, before {name}"))?;
        self.unfinished.insert(name.to_owned());
        require(self.policy != "Forbid" || self.unfinished.len() == 1, || {
            format!("a limit is exceeded: Forbid, by {name}")
        })
    }

    pub(super) fn is_at_rest(&self, server: &Server) -> Verdict {
        for (address, cron) in server.all(Kind::CRON) {
            let (spec, status) = (&cron["spec"], &cron["status"]);
            require(spec["suspend"] == true && status["active"].get(0).is_none(), || format!("{address} is active"))?;
            let counted: u64 = ["succeeded", "failed"].iter().filter_map(|count| status[count].as_u64()).sum();
            let started = self.started.len();
            require(counted == started as u64, || format!("{address} has counted {counted} of {started} workflows"))?;
            let children =
                Vec::from_iter(server.all(Kind::WORKFLOW).into_iter().filter(|(_, it)| !owner(it).is_null()));
            let successes = children.iter().filter(|(_, child)| child["status"]["phase"] == "Succeeded").count();
            let kept =
                [("successfulJobsHistoryLimit", successes), ("failedJobsHistoryLimit", children.len() - successes)];
            for (limit, count) in kept {
                require(spec[limit].as_u64() >= Some(count as u64), || {
                    format!("{address} keeps more than its {limit}")
                })?;
            }
        }
        Ok(())
    }
}

//! `tiphys cron backfill`.

use clap::Args;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Timestamp, Zoned};
use tiphys_operations::Error;
use tiphys_operations::cluster::{self, CronWorkflows, Delivery, Templates};
use tiphys_template::go;
use tiphys_workflow::Reach;
use tiphys_workflow::cron::{self, Timetable};

use super::super::note;
use super::super::target::InCluster;
use crate::exit::{Failure, Verdict};
use crate::print::{Line, Stream, Tone};

/// Argo's default, RFC 1123.
const DEFAULT_LAYOUT: &str = "Mon, 02 Jan 2006 15:04:05 MST";

#[derive(Debug, Args)]
pub(crate) struct Backfill {
    #[arg(value_name = "NAME")]
    cron: String,
    /// Begin after this time, such as 2030-01-31 or 2030-01-31T06:00:00Z. With no offset, it is in the schedule's zone
    #[arg(long, value_name = "TIME")]
    start: String,
    /// End at this time [default: now]
    #[arg(long, value_name = "TIME")]
    end: Option<String>,
    /// The Go layout of --start and --end, such as 02.01.2006
    #[arg(long, value_name = "LAYOUT")]
    format: Option<String>,
    /// Part of each workflow's name. A backfill that is repeated under one name starts only what is lacking
    #[arg(long)]
    name: Option<String>,
    /// Run them all at once, rather than one by one
    #[arg(long)]
    parallel: bool,
    /// The workflow parameter that gets each time
    #[arg(long, value_name = "NAME", default_value = "cronScheduleTime")]
    argname: String,
    /// Refuse a period with more runs than this
    #[arg(long, value_name = "N", default_value_t = 1000)]
    maxworkflowcount: usize,
    /// List the workflows, and start none
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    cluster: InCluster,
}

impl Backfill {
    pub(super) async fn execute(self) -> Result<Verdict, Failure> {
        let (cluster, now) = (self.cluster.open().await?, Timestamp::now());
        let cron = CronWorkflows::new(cluster.clone()).get(&self.cron).await?.resource;
        let timetable = Timetable::of(&cron).map_err(Failure::Invalid)?;
        let backfill = cron::Backfill {
            name: self.name.clone().unwrap_or_else(|| format!("{:06x}", now.as_millisecond() & 0xff_ffff)),
            start: self.time("--start", &self.start, timetable.zone())?,
            end: self.end.as_ref().map_or(Ok(now), |end| self.time("--end", end, timetable.zone()))?,
            is_parallel: self.parallel,
            parameter: self.argname.clone(),
            max_workflows: self.maxworkflowcount,
        };
        let template = match cron.spec.workflow_spec.workflow_template_ref.as_ref().filter(|_| !self.parallel) {
            Some(named) => {
                Some(Templates::new(cluster.clone(), Reach::of(named.cluster_scope)).get(&named.name).await?)
            }
            None => None,
        };
        let workflows = backfill.workflows(&cron, template.as_ref().map(|it| &it.template.spec));
        let workflows = workflows.map_err(|error| Failure::Invalid(error.to_string()))?;
        if workflows.is_empty() {
            note(&format!("{} has no run after {} and up to {:.0}", self.cron, backfill.start, backfill.end));
        }
        let (delivery, done) =
            if self.dry_run { (Delivery::DryRun, "would be created") } else { (Delivery::Create, "created") };
        let mut stdout = Stream::stdout();
        // One by one, so that none can take its turn before an older one exists.
        for workflow in &workflows {
            let done = match cluster.submit(workflow, delivery).await {
                Ok(_) => done,
                Err(Error::Cluster(cluster::Error::Exists(_))) => "exists already",
                Err(error) => {
                    note(&format!("to go on from {}, repeat this with --name {}", workflow.name(), backfill.name));
                    return Err(error.into());
                }
            };
            stdout.line(&Line::of(Tone::Plain, format!("workflow {} {done}", workflow.name())));
            stdout.flush();
        }
        stdout.finish().map(|()| Verdict::Success)
    }

    fn time(&self, flag: &str, text: &str, zone: &TimeZone) -> Result<Timestamp, Failure> {
        let by_layout = go::parse_time(text, self.format.as_deref().unwrap_or(DEFAULT_LAYOUT), zone);
        let on_the_clock = || text.parse::<DateTime>().and_then(|clock| clock.to_zoned(zone.clone())).ok();
        let standard = || text.parse().ok().or_else(|| on_the_clock().as_ref().map(Zoned::timestamp));
        let time = by_layout.as_ref().map(Zoned::timestamp).or_else(|| standard().filter(|_| self.format.is_none()));
        let expected =
            self.format.as_deref().unwrap_or("2030-01-31, 2030-01-31T06:00:00Z or Thu, 31 Jan 2030 06:00:00 UTC");
        time.ok_or_else(|| Failure::Invalid(format!("{flag} {text:?} is not a time like {expected}")))
    }
}

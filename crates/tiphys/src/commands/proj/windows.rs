//! `tiphys proj windows`.

use clap::{Args, Subcommand};
use jiff::Timestamp;
use tiphys_api::cd::{AppProjectSpec, SyncWindow};
use tiphys_api::cron;
use tiphys_api::json::Json;
use tiphys_gitops::project::Window;
use tiphys_operations::projects::{Error, Projects};

use super::show::Format;
use super::{set, update};
use crate::commands::dialog::{print_document, print_lines, print_table};
use crate::exit::{Failure, Verdict};

#[derive(Debug, Subcommand)]
pub(super) enum Verb {
    /// List a project's windows, with their IDs
    List {
        project: String,
        #[arg(short, long, default_value = "wide")]
        output: Format,
    },
    /// Add a window
    Add(Add),
    /// Change a window
    Update {
        #[command(flatten)]
        window: Chosen,
        #[command(flatten)]
        fields: Fields,
    },
    /// Delete a window
    Delete(Chosen),
    /// Let manual syncs pass a window
    EnableManualSync(Chosen),
    /// Hold manual syncs to a window
    DisableManualSync(Chosen),
    /// Let a sync that began in time run to its end
    EnableSyncOverrun(Chosen),
    /// Hold a sync that began in time to a window
    DisableSyncOverrun(Chosen),
}

#[derive(Debug, Args)]
pub(super) struct Add {
    project: String,
    #[arg(short, long, value_parser = ["allow", "deny"], requires_all = ["schedule", "duration"])]
    kind: String,
    #[command(flatten)]
    fields: Fields,
    /// Let manual syncs pass
    #[arg(long)]
    manual_sync: bool,
    /// Let a sync that began in time run to its end
    #[arg(long)]
    sync_overrun: bool,
    /// Concern only the apps that match all of the lists that are given
    #[arg(long)]
    use_and_operator: bool,
}

#[derive(Debug, Args)]
pub(super) struct Chosen {
    project: String,
    /// As `proj windows list` shows it
    id: usize,
}

#[derive(Debug, Default, PartialEq, Args)]
pub(super) struct Fields {
    /// When the window opens, as in "0 22 * * *"
    #[arg(long, value_name = "CRON")]
    schedule: Option<String>,
    /// How long it stays open, as in 1h30m
    #[arg(long)]
    duration: Option<String>,
    /// The zone of the schedule, as in Europe/Paris [default: UTC]
    #[arg(long, value_name = "ZONE", value_parser = |name: &str| cron::time_zone(name).map(|_| name.to_owned()))]
    time_zone: Option<String>,
    /// The apps that it concerns
    #[arg(long, value_delimiter = ',', value_name = "PATTERNS")]
    applications: Option<Vec<String>>,
    /// The destination namespaces that it concerns
    #[arg(long, value_delimiter = ',', value_name = "PATTERNS")]
    namespaces: Option<Vec<String>>,
    /// The destination clusters that it concerns
    #[arg(long, value_delimiter = ',', value_name = "PATTERNS")]
    clusters: Option<Vec<String>>,
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
}

impl Verb {
    pub(super) async fn execute(self, projects: &Projects) -> Result<Verdict, Failure> {
        match self {
            Self::List { project, output } => show(&projects.get(&project).await?.project.spec.sync_windows, output),
            Self::Add(add) => {
                update(projects, &add.project, |spec| {
                    spec.sync_windows.push(add.window());
                    Ok(None)
                })
                .await
            }
            Self::Update { fields, .. } if fields == Fields::default() => {
                Err(Failure::Usage("give at least one flag that says what to change"))
            }
            Self::Update { window, fields } => window.change(projects, |window| fields.apply(window)).await,
            Self::Delete(window) => {
                update(projects, &window.project, |spec| {
                    window.find(spec)?;
                    spec.sync_windows.remove(window.id);
                    Ok(None)
                })
                .await
            }
            Self::EnableManualSync(window) => window.change(projects, |window| window.manual_sync = true).await,
            Self::DisableManualSync(window) => window.change(projects, |window| window.manual_sync = false).await,
            Self::EnableSyncOverrun(window) => window.change(projects, |window| window.sync_overrun = true).await,
            Self::DisableSyncOverrun(window) => window.change(projects, |window| window.sync_overrun = false).await,
        }
    }
}

impl Add {
    fn window(&self) -> SyncWindow {
        let mut window = SyncWindow {
            kind: self.kind.clone(),
            time_zone: "UTC".to_owned(),
            manual_sync: self.manual_sync,
            sync_overrun: self.sync_overrun,
            use_and_operator: self.use_and_operator,
            ..SyncWindow::default()
        };
        self.fields.apply(&mut window);
        window
    }
}

impl Chosen {
    fn find<'a>(&self, spec: &'a mut AppProjectSpec) -> Result<&'a mut SyncWindow, Error> {
        spec.sync_windows
            .get_mut(self.id)
            .ok_or_else(|| Error::Unfit(format!("window with id '{}' not found", self.id)))
    }

    async fn change(&self, projects: &Projects, change: impl Fn(&mut SyncWindow)) -> Result<Verdict, Failure> {
        update(projects, &self.project, |spec| self.find(spec).map(&change).map(|()| None)).await
    }
}

impl Fields {
    fn apply(&self, window: &mut SyncWindow) {
        set(&mut window.schedule, &self.schedule);
        set(&mut window.duration, &self.duration);
        set(&mut window.time_zone, &self.time_zone);
        set(&mut window.applications, &self.applications);
        set(&mut window.namespaces, &self.namespaces);
        set(&mut window.clusters, &self.clusters);
        set(&mut window.description, &self.description);
    }
}

fn show(windows: &[SyncWindow], format: Format) -> Result<Verdict, Failure> {
    if let Some(syntax) = format.syntax() {
        return print_document(syntax, &windows.iter().map(Json::to_json).collect());
    }
    if format == Format::Name {
        return print_lines((0..windows.len()).map(|id| id.to_string()));
    }
    let list = |items: &[String]| if items.is_empty() { "-".to_owned() } else { items.join(",") };
    let switch = |is_on| if is_on { "Enabled" } else { "Disabled" }.to_owned();
    let now = Timestamp::now();
    let rows = windows.iter().enumerate().map(|(id, window)| {
        let status = Window::new(window).map_or("Invalid", |it| if it.is_active(now) { "Active" } else { "Inactive" });
        [
            id.to_string(),
            status.to_owned(),
            window.kind.clone(),
            window.schedule.clone(),
            window.duration.clone(),
            list(&window.applications),
            list(&window.namespaces),
            list(&window.clusters),
            switch(window.manual_sync),
            switch(window.sync_overrun),
            window.time_zone.clone(),
            switch(window.use_and_operator),
        ]
    });
    print_table(
        [
            "ID",
            "STATUS",
            "KIND",
            "SCHEDULE",
            "DURATION",
            "APPLICATIONS",
            "NAMESPACES",
            "CLUSTERS",
            "MANUALSYNC",
            "SYNCOVERRUN",
            "TIMEZONE",
            "USEANDOPERATOR",
        ],
        rows,
    )
}

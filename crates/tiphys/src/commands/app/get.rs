//! `tiphys app get` and `resources`.

use clap::{Args, ValueEnum};
use tiphys_api::cd::RefreshType;
use tiphys_operations::Error;
use tiphys_operations::apps::{Goal, Stored};

use super::Session;
use super::edit::WhichSource;
use super::show::{self, Output, Page, columns, plain};
use super::wait::Timeout;
use crate::commands::warn;
use crate::exit::{Failure, Verdict};
use crate::print::{Line, Stream};

const MAX_PARAMETER_WIDTH: usize = 80;

#[derive(Debug, Args)]
pub(super) struct Get {
    app: String,
    /// Print the whole Application, or its objects as a table or a tree
    #[arg(short, long, value_name = "FORMAT", default_value = "wide")]
    output: Output,
    /// First have the controller look at git and the cluster again
    #[arg(long)]
    refresh: bool,
    /// The same, without its cache of renders
    #[arg(long)]
    hard_refresh: bool,
    #[command(flatten)]
    timeout: Timeout,
    /// Show the last operation
    #[arg(long)]
    show_operation: bool,
    /// Show the Helm parameters
    #[arg(long)]
    show_params: bool,
    #[command(flatten)]
    which: WhichSource,
}

impl Get {
    pub(super) async fn execute(self, session: &Session) -> Result<Verdict, Failure> {
        let stored = self.fetch(session).await?;
        let mut page = Page { output: self.output, with_operation: self.show_operation, extra: Vec::new() };
        if self.show_params {
            let at = self.which.choice().find(&stored.app.spec).map_err(Error::from)?;
            let helm = stored.app.spec.all_sources().get(at).and_then(|source| source.helm.as_ref());
            let parameters = helm.into_iter().flat_map(|helm| &helm.parameters);
            let rows = parameters.map(|one| vec![plain(&one.name), plain(&one.value).cut(MAX_PARAMETER_WIDTH)]);
            page.extra = columns("NAME VALUE", rows);
        }
        page.print_stored(session, stored).await.map(|()| Verdict::Success)
    }

    async fn fetch(&self, session: &Session) -> Result<Stored, Failure> {
        let name = session.name(&self.app);
        let kind = match (self.refresh, self.hard_refresh) {
            (_, true) => RefreshType::Hard,
            (true, false) => RefreshType::Normal,
            (false, false) => return Ok(session.apps.get(&name).await?),
        };
        let asked = session.apps.request_refresh(&name, kind).await?;
        let waited = self.timeout.follow_quietly(session, asked, &Goal::default()).await?;
        if waited.last.app.requested_refresh().is_some() {
            warn("the app has not been refreshed, so this is its earlier status");
        }
        Ok(waited.last)
    }
}

#[derive(Debug, Args)]
pub(super) struct Resources {
    app: String,
    /// Only the objects in its namespace that no app manages, if its project looks for them; =false leaves them out
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    orphaned: Option<bool>,
    /// Show what each object owns too
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Shape>,
    /// Refuse an app of another project
    #[arg(long, value_name = "NAME")]
    project: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Shape {
    Tree,
    #[value(name = "tree=detailed")]
    DetailedTree,
}

impl Resources {
    pub(super) async fn execute(self, session: &Session) -> Result<Verdict, Failure> {
        let app = session.apps.get(&session.name(&self.app)).await?.app;
        if self.project.as_ref().is_some_and(|project| project != app.spec.project_name()) {
            return Err(Failure::Invalid(format!("{} is in the project {}", app.name(), app.spec.project_name())));
        }
        let tree = session.apps.examine(app).await?.outline().await?.tree;
        let mut rows: Vec<Vec<Line>> = Vec::new();
        for (nodes, is_orphaned) in [(&tree.nodes, false), (&tree.orphans, true)] {
            let is_wanted = self.orphaned.is_none_or(|wanted| wanted == is_orphaned);
            for (node, branch) in nodes.iter().zip(show::tree::branches(nodes)).filter(|_| is_wanted) {
                if node.summary.is_none() || (node.depth > 0 && self.output.is_none()) {
                    continue;
                }
                let key = &node.key;
                let mut row = vec![Line::default().faint(branch).plain(&key.group)];
                row.extend(
                    [key.kind.as_str(), &key.namespace, &key.name, if is_orphaned { "Yes" } else { "No" }].map(plain),
                );
                row.extend([show::tree::age(node), show::tree::health(node), show::tree::reason(node)]);
                rows.push(row);
            }
        }
        let details = if self.output == Some(Shape::DetailedTree) { " AGE HEALTH REASON" } else { "" };
        let mut stdout = Stream::stdout();
        stdout.lines(columns(&format!("GROUP KIND NAMESPACE NAME ORPHANED{details}"), rows));
        stdout.finish().map(|()| Verdict::Success)
    }
}

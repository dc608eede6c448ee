//! `tiphys app actions`.

use clap::{Args, Subcommand};
use serde_json::json;
use tiphys_api::cd::ResourceStatus;
use tiphys_gitops::actions::Action;
use tiphys_operations::apps::Pick;

use super::{Session, announce, for_each};
use crate::commands::dialog::{print_document, print_table};
use crate::commands::flags::name_and_value;
use crate::exit::{Failure, Verdict};
use crate::print::Syntax;

#[derive(Debug, Subcommand)]
pub(super) enum Verb {
    /// List what can be done to an app's objects
    List {
        app: String,
        #[command(flatten)]
        which: Which,
        #[arg(short, long, alias = "output", value_name = "FORMAT")]
        out: Option<Syntax>,
    },
    /// Run an action on one of an app's objects
    #[command(mut_arg("kind", |kind| kind.required(true)))]
    Run {
        app: String,
        action: String,
        #[command(flatten)]
        which: Which,
        /// Run it on every object that matches
        #[arg(long)]
        all: bool,
        /// A parameter of the action, such as replicas=3
        #[arg(short, long, value_name = "NAME=VALUE", value_parser = name_and_value)]
        param: Vec<(String, String)>,
    },
}

#[derive(Debug, Args)]
pub(super) struct Which {
    /// Only objects of this kind
    #[arg(long)]
    kind: Option<String>,
    /// Only of this API group; the core group is ''
    #[arg(long)]
    group: Option<String>,
    /// Only in this namespace
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    /// Only of this name
    #[arg(long, value_name = "NAME")]
    resource_name: Option<String>,
}

impl Which {
    fn pick(self, all: bool) -> Pick {
        Pick {
            group: self.group,
            kind: self.kind.unwrap_or_default(),
            namespace: self.namespace,
            name: self.resource_name,
            all,
        }
    }
}

impl Verb {
    pub(super) async fn execute(self, session: &Session) -> Result<Verdict, Failure> {
        let (Self::List { app, .. } | Self::Run { app, .. }) = &self;
        let examined = session.apps.examine(session.apps.get(&session.name(app)).await?.app).await?;
        match self {
            Self::List { which, out, .. } => {
                let objects = examined.pick(&which.pick(true))?;
                let offered = examined.actions(&objects).await?;
                let rows =
                    objects.into_iter().zip(&offered).flat_map(|(object, all)| all.iter().map(move |it| (object, it)));
                show(rows, out)
            }
            Self::Run { action, which, all, param, .. } => {
                let parameters = param.into_iter().collect();
                for_each(examined.pick(&which.pick(all))?, async |object| {
                    examined.run_action(object, &action, &parameters).await?;
                    announce(format!("{} '{}': ran {action}", object.kind, object.name))
                })
                .await
            }
        }
    }
}

fn show<'a>(
    rows: impl Iterator<Item = (&'a ResourceStatus, &'a Action)>,
    syntax: Option<Syntax>,
) -> Result<Verdict, Failure> {
    let Some(syntax) = syntax else {
        let cells = rows.map(|(ResourceStatus { group, kind, name, .. }, action)| {
            [group, kind, name, &action.name, &action.is_disabled.to_string()].map(String::clone)
        });
        return print_table(["GROUP", "KIND", "NAME", "ACTION", "DISABLED"], cells);
    };
    let entries = rows.map(|(ResourceStatus { group, kind, name, .. }, action)| {
        json!({"Group": group, "Kind": kind, "Name": name, "Action": action.name, "Disabled": action.is_disabled})
    });
    print_document(syntax, &entries.collect())
}

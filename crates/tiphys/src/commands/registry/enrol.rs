//! `tiphys cluster add`.

use clap::{Args, ValueEnum};
use tiphys_api::cd::{AwsAuthConfig, ClusterConfig, ExecProviderConfig};
use tiphys_gitops::destination::Cluster;
use tiphys_operations::cluster::Connection;
use tiphys_operations::install::Progress;
use tiphys_operations::registry::{self, Endpoint, Enrolment, Login, Registry};

use super::{Checking, Upsert};
use crate::commands::dialog::{announce, ask, has_keyboard, print_table};
use crate::commands::flags::name_and_value;
use crate::commands::target::namespace;
use crate::commands::{install, note};
use crate::exit::{Failure, Verdict};
use crate::print::Stream;

#[derive(Debug, Args)]
pub(super) struct Add {
    /// Without it, the contexts are listed
    #[arg(value_name = "CONTEXT")]
    of_context: Option<String>,
    /// The name by which apps know the cluster [default: the context's]
    #[arg(long)]
    name: Option<String>,
    /// A namespace to manage [default: all]
    #[arg(long, value_parser = namespace)]
    namespace: Vec<String>,
    /// Manage cluster-scoped objects in spite of --namespace. The rights for that are yours to give
    #[arg(long)]
    cluster_resources: bool,
    /// A project whose apps may then deploy to the cluster
    #[arg(long)]
    project: Option<String>,
    #[arg(long, value_name = "KEY=VALUE", value_parser = name_and_value)]
    label: Vec<(String, String)>,
    #[arg(long, value_name = "KEY=VALUE", value_parser = name_and_value)]
    annotation: Vec<(String, String)>,
    /// Where the controller finds the cluster
    #[arg(long, value_name = "SOURCE", default_value = "kubeconfig")]
    cluster_endpoint: EndpointFlag,
    /// The same as --cluster-endpoint internal
    #[arg(long, conflicts_with = "cluster_endpoint")]
    in_cluster: bool,
    /// Stored for Argo CD, with --skip-check; Tiphys reaches no cluster through a proxy yet
    #[arg(long, value_name = "URL")]
    proxy_url: Option<String>,
    /// Ask the cluster for no compressed answers
    #[arg(long)]
    disable_compression: bool,
    /// Stored for Argo CD; Tiphys has no shards
    #[arg(long, allow_negative_numbers = true)]
    shard: Option<i64>,
    /// Do not ask before making the service account
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    upsert: Upsert,
    #[command(flatten)]
    checking: Checking,
    #[command(flatten)]
    login: LoginFlags,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum EndpointFlag {
    /// At the context's address
    Kubeconfig,
    /// At the address in the cluster's ConfigMap kube-public/cluster-info
    KubePublic,
    /// It is the cluster that the controller runs in
    Internal,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "How the controller logs in")]
struct LoginFlags {
    /// As this service account [default: argocd-manager, which is made, with every right]
    #[arg(long, value_name = "NAME", group = "login")]
    service_account: Option<String>,
    /// The service account's namespace
    #[arg(long, value_name = "NAMESPACE", default_value = "kube-system", value_parser = namespace)]
    system_namespace: String,
    /// With its AWS identity, to the EKS cluster of this name
    #[arg(long, value_name = "NAME", group = "login")]
    aws_cluster_name: Option<String>,
    #[arg(long, value_name = "ARN", requires = "aws_cluster_name")]
    aws_role_arn: Option<String>,
    #[arg(long, value_name = "NAME", requires = "aws_cluster_name")]
    aws_profile: Option<String>,
    /// With what this program prints, which must be in the controller's image
    #[arg(long, value_name = "PROGRAM", group = "login")]
    exec_command: Option<String>,
    #[arg(long, value_name = "ARGUMENT", requires = "exec_command", allow_hyphen_values = true)]
    exec_command_args: Vec<String>,
    #[arg(long, value_name = "NAME=VALUE", requires = "exec_command", value_delimiter = ',', value_parser = name_and_value)]
    exec_command_env: Vec<(String, String)>,
    #[arg(long, value_name = "VERSION", requires = "exec_command")]
    exec_command_api_version: Option<String>,
    #[arg(long, value_name = "TEXT", requires = "exec_command")]
    exec_command_install_hint: Option<String>,
}

impl Add {
    pub(super) async fn execute(self, registry: &Registry, connection: Connection) -> Result<Verdict, Failure> {
        let Some(context) = self.of_context else { return list_contexts(&connection) };
        let login = self.login.login();
        let reach = if self.namespace.is_empty() { "the whole cluster".to_owned() } else { self.namespace.join(", ") };
        let question = format!("Give a service account argocd-manager in {context} every right in {reach}? [y/n]");
        if matches!(login, Login::Manager { .. }) && !self.yes && has_keyboard() && ask(&question) != Some('y') {
            note("the cluster is not added");
            return Ok(Verdict::Refused);
        }
        let enrolment = Enrolment {
            connection: Connection { context: Some(context), ..connection },
            endpoint: match self.cluster_endpoint {
                EndpointFlag::Kubeconfig if !self.in_cluster => Endpoint::Kubeconfig,
                EndpointFlag::KubePublic => Endpoint::KubePublic,
                EndpointFlag::Kubeconfig | EndpointFlag::Internal => Endpoint::Internal,
            },
            login,
            cluster: Cluster {
                name: self.name.unwrap_or_default(),
                namespaces: self.namespace,
                cluster_resources: self.cluster_resources,
                project: self.project.unwrap_or_default(),
                shard: self.shard.filter(|shard| *shard >= 0),
                labels: self.label.into_iter().collect(),
                annotations: self.annotation.into_iter().collect(),
                config: ClusterConfig {
                    proxy_url: self.proxy_url.unwrap_or_default(),
                    disable_compression: self.disable_compression,
                    ..ClusterConfig::default()
                },
                ..Cluster::default()
            },
        };
        let server =
            registry.add_cluster(enrolment, self.upsert.existing(), self.checking.check(), &mut report).await?;
        announce(format!("Cluster '{server}' added"))
    }
}

impl LoginFlags {
    fn login(self) -> Login {
        let namespace = self.system_namespace;
        match (self.service_account, self.aws_cluster_name, self.exec_command) {
            (Some(name), ..) => Login::Account { namespace, name },
            (_, Some(cluster_name), _) => Login::Aws(AwsAuthConfig {
                cluster_name,
                role_arn: self.aws_role_arn.unwrap_or_default(),
                profile: self.aws_profile.unwrap_or_default(),
            }),
            (_, _, Some(command)) => Login::Program(ExecProviderConfig {
                command,
                args: self.exec_command_args,
                env: self.exec_command_env.into_iter().collect(),
                api_version: self.exec_command_api_version.unwrap_or_default(),
                install_hint: self.exec_command_install_hint.unwrap_or_default(),
                ..ExecProviderConfig::default()
            }),
            (None, None, None) => Login::Manager { namespace },
        }
    }
}

/// Tells of an object that is made or deleted in the other cluster.
pub(super) fn report(progress: Progress) {
    install::show(progress, &mut Stream::stderr());
}

fn list_contexts(connection: &Connection) -> Result<Verdict, Failure> {
    let rows = registry::contexts(connection)?.into_iter().map(|context| {
        [if context.is_current { "*" } else { "" }.to_owned(), context.name, context.cluster, context.server]
    });
    print_table(["CURRENT", "NAME", "CLUSTER", "SERVER"], rows)?;
    Err(Failure::Usage("name the context whose cluster is to be added"))
}

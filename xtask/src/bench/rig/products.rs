//! Starts the controllers of a trial's contender, each on its own CRDs.

use std::fs::{self, File};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tiphys_cluster::seam::Kind;

use super::api::cluster_folder;
use crate::bench::results::Contender;
use crate::bench::stage::Stage;
use crate::{Result, cargo, image, output_of, succeed};

/// Where the controller of Workflows has its config.
pub(crate) const ARGO: &str = "argo";
/// Where Applications are.
pub(crate) const ARGOCD: &str = "argocd";
/// Where workflows run, and where apps are deployed.
pub(crate) const WORK: &str = "default";
pub(crate) const LOG: &str = "log/contender";

const ARGO_TUNING: &str = "--qps=512 --burst=2048 --workflow-workers=128 --pod-cleanup-workers=32";
/// Like `tiphys server`, which is not started, Argo CD's server has no part in a sync.
const ARGO_CD_PARTS: [&str; 4] = ["redis", "repo-server", "application-controller", "applicationset-controller"];
/// No poll of a repository may fall into a measurement.
pub(crate) const POLL_INTERVAL: &str = "24h";

pub(crate) fn install_crds(stage: &Stage<'_>) -> Result<()> {
    let tiphys = stage.trial.order.programs.tiphys.as_path();
    output_of(Command::new(tiphys).args(["install", "--crds-only"]))?;
    await_crds(stage, &[Kind::WORKFLOW, Kind::RESULT, Kind::CRON, Kind::APPLICATION, Kind::SET])
}

fn await_crds(stage: &Stage<'_>, kinds: &[Kind]) -> Result<()> {
    stage.poll("the CRDs", || Ok(kinds.iter().all(|kind| stage.api.count(*kind, WORK).is_ok())))
}

pub(crate) fn ensure_namespace(stage: &Stage<'_>, name: &str) -> Result<()> {
    let address = Kind::NAMESPACE.at("", name);
    stage.api.get(&address).map(drop).or_else(|_| stage.api.create(&address, json!({})))
}

/// `config` holds more keys for the controller's ConfigMap. The floor gets only the CRDs.
pub(crate) fn start_workflows(stage: &mut Stage<'_>, config: Value) -> Result<()> {
    let order = &stage.trial.order;
    let controller = match order.contender {
        Contender::Floor => return install_crds(stage),
        Contender::Tiphys => install_crds(stage).map(|()| tiphys_controller(stage, "workflows"))?,
        Contender::Argo | Contender::ArgoDefaults => argo_controller(stage)?,
    };
    configure_workflows(stage, config)?;
    start(stage, controller).map(drop)
}

fn configure_workflows(stage: &Stage<'_>, mut config: Value) -> Result<()> {
    if stage.trial.order.contender != Contender::ArgoDefaults {
        // Argo reads a value as a block only if it has a line break.
        (config["nodeEvents"], config["workflowEvents"]) = ("enabled: false\n".into(), "enabled: false\n".into());
    }
    ensure_namespace(stage, ARGO)?;
    stage.api.create(&Kind::CONFIG_MAP.at(ARGO, "workflow-controller-configmap"), json!({"data": config}))?;
    kubectl("create role executor --verb create,patch --resource workflowtaskresults")?;
    kubectl("create rolebinding executor --role executor --serviceaccount default:default")
}

fn argo_controller(stage: &Stage<'_>) -> Result<Command> {
    let order = &stage.trial.order;
    let crds = cargo::workspace().join("../shared/corpus/workflows/crds");
    if crds.is_dir() {
        output_of(Command::new("kubectl").args(["create", "--validate=false", "--filename"]).arg(crds))?;
        await_crds(stage, &[Kind::WORKFLOW, Kind::RESULT, Kind::CRON, Kind::TEMPLATE])?;
    } else {
        eprintln!("{} is absent, so Argo Workflows runs on the CRDs of Tiphys", crds.display());
        install_crds(stage)?;
    }
    let folder = order.programs.argo_workflows.as_ref().ok_or("--argo-workflows is not given")?;
    let mut controller = Command::new(folder.join("workflow-controller"));
    controller.args(["--namespace", ARGO, "--loglevel=warn", "--executor-image", image::argoexec::TAG]);
    if let Some(requeue_time) = &order.requeue_time {
        controller.args(ARGO_TUNING.split(' ')).env("DEFAULT_REQUEUE_TIME", requeue_time);
    }
    controller.env("LEADER_ELECTION_DISABLE", "true");
    Ok(controller)
}

/// Argo CD is running already, since its trials start inside `scripts/with-argocd`.
pub(crate) fn start_apps(stage: &mut Stage<'_>) -> Result<()> {
    if stage.trial.order.contender == Contender::Argo {
        let id_of = |part| -> Result<String> {
            Ok(fs::read_to_string(cluster_folder()?.join(format!("argocd/{part}.pid")))?.trim().to_owned())
        };
        await_default_project(stage)?;
        succeed(Command::new("sh").args(["-c", r#"kill -KILL "$0""#, &id_of("server")?]))?;
        for part in ARGO_CD_PARTS {
            stage.product.push(id_of(part)?.parse()?);
        }
        return await_crds(stage, &[Kind::APPLICATION, Kind::SET]);
    }
    install_crds(stage)?;
    configure_apps(stage)?;
    if stage.trial.order.contender == Contender::Tiphys {
        start(stage, tiphys_controller(stage, "apps,appsets"))?;
        await_default_project(stage)?;
    }
    Ok(())
}

fn configure_apps(stage: &Stage<'_>) -> Result<()> {
    ensure_namespace(stage, ARGOCD)?;
    let settings = json!({"data": {"timeout.reconciliation": POLL_INTERVAL}});
    stage.api.create(&Kind::CONFIG_MAP.at(ARGOCD, "argocd-cm"), settings)
}

/// Tiphys with all its controllers.
pub(crate) fn start_everything(stage: &mut Stage<'_>) -> Result<()> {
    install_crds(stage)?;
    configure_workflows(stage, json!({}))?;
    configure_apps(stage)?;
    start(stage, tiphys_controller(stage, "workflows,apps,appsets"))?;
    await_default_project(stage)
}

fn await_default_project(stage: &Stage<'_>) -> Result<()> {
    stage.poll("the default project", || Ok(stage.api.get(&Kind::PROJECT.at(ARGOCD, "default")).is_ok()))
}

fn tiphys_controller(stage: &Stage<'_>, only: &str) -> Command {
    let mut controller = Command::new(&stage.trial.order.programs.tiphys);
    controller.args(["controller", "--only", only, "--no-leader-election", "--loglevel=warn"]);
    controller.args(["--executor-image", image::TAG]);
    controller
}

/// Gives the id of the process, which ends with the cluster.
pub(crate) fn start(stage: &mut Stage<'_>, mut program: Command) -> Result<u32> {
    let log = File::options().create(true).append(true).open(cluster_folder()?.join(LOG))?;
    program.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
    let process = program.spawn().map_err(|error| format!("{program:?}: {error}"))?.id();
    stage.product.push(process);
    Ok(process)
}

fn kubectl(words: &str) -> Result<()> {
    output_of(Command::new("kubectl").args(words.split(' '))).map(drop)
}

//! What the controllers would do if the working tree were pushed, worked out with no cluster.
//!
//! The working tree becomes a commit in a scratch repository ([`git`]). Each of the two commits is unfolded into a
//! [`world`] of apps and sets, by the renders and generators that the controllers use. [`fate`] says what becomes of
//! that which has left git, and [`changes`] compares the worlds.

mod changes;
mod checkout;
mod fate;
mod git;
mod mask;
mod node;
mod reading;
mod report;
mod roots;
mod scopes;
mod world;

use std::io;
use std::path::PathBuf;

use self::checkout::Checkout;
pub use self::node::{Id, Kind};
use self::reading::Reading;
pub use self::report::{Action, Entry, Gap, ObjectChange, Report, When};
use self::roots::Roots;
use self::world::World;

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Files and folders of the apps and sets to start from. Those in the checkout are read at each commit.
    pub paths: Vec<PathBuf>,
    /// Files and folders of Secrets, ConfigMaps and projects, which hold for both commits.
    pub with: Vec<PathBuf>,
    pub base: Option<String>,
    /// The branches that the change will reach.
    pub branches: Vec<String>,
    /// More URLs that mean this checkout.
    pub repositories: Vec<String>,
    pub control_namespace: Option<String>,
    pub kube_version: String,
    pub api_versions: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot run git: {0}")]
    NoGit(io::Error),
    #[error("git {verb} failed: {message}")]
    Git { verb: String, message: String },
    #[error("a preview runs in a git checkout: {0}")]
    NoCheckout(String),
    #[error("this checkout has no commit {0:?}; a shallow clone must fetch it first")]
    UnknownBase(String),
    #[error("cannot write to a temporary folder: {0}")]
    Scratch(#[from] io::Error),
    #[error("{} is neither in the working tree nor in the base", .0.display())]
    NoSuchPath(PathBuf),
    #[error("the paths hold no Application or ApplicationSet, in the working tree or in the base")]
    NothingToPreview,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Side {
    Base,
    WorkingTree,
}

/// For the checkout that holds the current folder. It changes nothing there.
pub async fn preview(request: &Request) -> Result<Report, crate::Error> {
    let checkout = Checkout::open(request)?;
    let roots = Roots::read(request, &checkout)?;
    let reading = Reading::new(request, &checkout)?;
    let base = World::unfold(&reading, &roots, None).await?;
    let head = World::unfold(&reading, &roots, Some(&base)).await?;
    let mut report = changes::between(&base, &head, &reading.discovery);
    report.base.clone_from(&checkout.base);
    report.warnings.splice(..0, roots.warnings.into_iter().chain(checkout.warnings()));
    mask::secrets(&mut report, [&base, &head]);
    Ok(report)
}

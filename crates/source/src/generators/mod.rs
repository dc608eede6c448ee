//! Fetches what the generators of ApplicationSets ask for.

mod forge;
mod git;
mod plugin;

use std::path::Path;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use serde_json::Value;
use tiphys_api::cd::ApplicationSet;
use tiphys_gitops::repository::Repositories;
use tiphys_gitops::sets::generation::{
    self, Answer, Answers, GenerateError, Generated, Inputs, ObjectQuery, Outcome, Query, RemoteQuery,
};

pub(crate) use self::forge::Forges;
use crate::Sources;
use crate::error::Result;

/// Code hosts take more than a few requests at once for abuse.
const QUERIES_AT_ONCE: usize = 8;

#[derive(Clone, Copy)]
pub struct Fetching<'a> {
    pub repositories: &'a Repositories,
    /// How old a listing of git refs may be; zero asks the server now. Nothing else that can change is cached.
    pub max_age: Duration,
    /// A repository's URL, and the folder that stands in for every revision of it.
    pub working_tree: Option<(&'a str, &'a Path)>,
}

impl Sources {
    pub async fn answer(&self, query: &RemoteQuery, fetching: Fetching<'_>) -> Result<Answer> {
        let services = self.services();
        match query {
            RemoteQuery::Revision(query) if fetching.folder_of(&query.repo_url).is_some() => {
                Ok(Answer::Revision(String::new()))
            }
            RemoteQuery::Revision(query) => {
                self.resolve(query, fetching.repositories, fetching.max_age).await.map(Answer::Revision)
            }
            RemoteQuery::Directories(commit) => Box::pin(git::directories(services, commit, fetching)).await,
            RemoteQuery::Files(query) => Box::pin(git::files(services, query, fetching)).await,
            RemoteQuery::Plugin(query) => Box::pin(plugin::ask(&services.web, query, fetching.repositories)).await,
            RemoteQuery::Forge(query) => Box::pin(services.forges.ask(query, fetching.repositories)).await,
        }
    }

    /// Runs a set's generators to the end, and gives all that they were told too. `objects` lists in the cluster.
    pub async fn generate<F: Future<Output = Result<Vec<Value>>>>(
        &self,
        set: &ApplicationSet,
        inputs: Inputs<'_>,
        fetching: Fetching<'_>,
        objects: impl Fn(ObjectQuery) -> F,
    ) -> (Result<Generated, GenerateError>, Answers) {
        let (mut answers, objects) = (Answers::default(), &objects);
        loop {
            let queries = match generation::generate(set, inputs, &answers) {
                Outcome::Needs(queries) => queries,
                Outcome::Generated(generated) => return (Ok(generated), answers),
                Outcome::Failed(error) => return (Err(error), answers),
            };
            let ask = |query: Query| async move {
                let answer = match &query {
                    Query::Objects(query) => objects(query.clone()).await.map(Answer::Objects),
                    Query::Remote(query) => self.answer(query, fetching).await,
                };
                (query, answer)
            };
            let mut asked = stream::iter(queries).map(ask).buffered(QUERIES_AT_ONCE);
            while let Some((query, answer)) = asked.next().await {
                answers.insert(query, answer);
            }
        }
    }
}

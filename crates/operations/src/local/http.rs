//! The requests of HTTP templates, of which only so many are under way at once.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use tiphys_api::workflow::Http;
use tiphys_executor::Executor;
use tiphys_workflow::run::Event;
use tokio::task::{AbortHandle, JoinSet};

pub(super) struct HttpRequests {
    executor: Arc<Executor>,
    at_once: usize,
    by_node: HashMap<String, Request>,
    /// Node ids, oldest first. Some may have been cancelled since.
    queue: VecDeque<String>,
    tasks: JoinSet<Event>,
}

enum Request {
    Queued(Box<Http>),
    Sent(AbortHandle),
}

impl HttpRequests {
    pub(super) fn new(executor: Arc<Executor>, at_once: usize) -> Self {
        Self { executor, at_once, by_node: HashMap::new(), queue: VecDeque::new(), tasks: JoinSet::new() }
    }

    pub(super) fn enqueue(&mut self, node_id: String, request: Box<Http>) {
        self.by_node.entry(node_id).or_insert_with_key(|node_id| {
            self.queue.push_back(node_id.clone());
            Request::Queued(request)
        });
    }

    /// A request that still waits for its turn must not go out once its node has been stopped.
    pub(super) fn cancel(&mut self, node_id: &str) {
        if let Some(Request::Sent(task)) = self.by_node.remove(node_id) {
            task.abort();
        }
    }

    pub(super) fn cancel_all(&mut self) {
        self.by_node.clear();
        self.tasks.abort_all();
    }

    /// Sends what there is room for, and waits for an answer. `None` if there is no request.
    pub(super) async fn next_answer(&mut self) -> Option<Event> {
        loop {
            self.send_queued();
            match self.tasks.join_next().await? {
                Ok(answer) => return Some(answer),
                Err(failure) if failure.is_cancelled() => {}
                Err(failure) => std::panic::resume_unwind(failure.into_panic()),
            }
        }
    }

    fn send_queued(&mut self) {
        while self.tasks.len() < self.at_once
            && let Some(node_id) = self.queue.pop_front()
        {
            let Some(Request::Queued(request)) = self.by_node.remove(&node_id) else { continue };
            let (executor, id) = (Arc::clone(&self.executor), node_id.clone());
            let task = self.tasks.spawn(async move {
                Event::HttpAnswered { node_id: id, result: Box::new(executor.send_http(&request).await) }
            });
            self.by_node.insert(node_id, Request::Sent(task));
        }
    }
}

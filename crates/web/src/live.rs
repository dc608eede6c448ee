//! Keeping a page fresh over server-sent events.

use std::convert::Infallible;
use std::time::Duration;

use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, Stream, StreamExt};
use maud::Markup;
use tiphys_server::Failure;
use tokio::time::{Instant, sleep, sleep_until, timeout};

const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
/// A page that is costly to render takes at most a fifth of a core.
const PAUSE_FOR_EACH_UNIT_OF_WORK: u32 = 4;
/// Proxies end a response that is silent for long.
const HEARTBEAT: Duration = Duration::from_secs(20);
const POLLING: Duration = Duration::from_secs(5);
const MAX_CHANGES_AT_ONCE: usize = 100_000;

/// For a view of something that has no watch.
pub(crate) fn every(period: Duration) -> BoxStream<'static, ()> {
    stream::repeat(()).then(move |()| sleep(period)).boxed()
}

pub(crate) fn in_place_of_watch(_: Failure) -> BoxStream<'static, ()> {
    every(POLLING)
}

/// The end of the stream makes the page's script connect again.
pub(crate) fn until_error<T, E>(watch: impl Stream<Item = Result<T, E>>) -> impl Stream<Item = ()> {
    watch.take_while(|item| std::future::ready(item.is_ok())).map(drop)
}

/// Renders at once, since something may have changed after the page was loaded, and then after each burst of changes.
pub(crate) fn renderings<Rendering: Future<Output = Markup> + Send>(
    changes: BoxStream<'static, ()>,
    render: impl Fn() -> Rendering + Send + 'static,
) -> Response {
    let start = (stream::iter([()]).chain(changes).fuse(), render, String::new(), Instant::now());
    events(stream::unfold(start, |(mut changes, render, mut sent, mut rested)| async move {
        loop {
            changes.next().await?;
            sleep_until(rested).await;
            let mut waiting = std::iter::from_fn(|| changes.next().now_or_never().flatten());
            waiting.nth(MAX_CHANGES_AT_ONCE);
            let began = Instant::now();
            let markup = render().await.into_string();
            rested = Instant::now() + SHORTEST_PAUSE.max(began.elapsed() * PAUSE_FOR_EACH_UNIT_OF_WORK);
            if markup != sent {
                let event = event("message", &markup);
                sent = markup;
                return Some((event, (changes, render, sent, rested)));
            }
        }
    }))
}

/// A carriage return ends a line of the protocol too, so text that holds one must not pass as it is.
pub(crate) fn event(name: &str, data: &str) -> String {
    format!("event: {name}\ndata: {}\n\n", data.replace("\r\n", "\n").replace(['\r', '\n'], "\ndata: "))
}

pub(crate) fn events(events: impl Stream<Item = String> + Send + 'static) -> Response {
    let with_heartbeat = stream::unfold(events.boxed(), |mut events| async {
        let next = timeout(HEARTBEAT, events.next()).await.unwrap_or_else(|_| Some(":\n\n".to_owned()));
        Some((next?, events))
    });
    let body = stream::iter([":\n\n".to_owned()]).chain(with_heartbeat).map(Ok::<_, Infallible>);
    let headers = [(CONTENT_TYPE, "text/event-stream"), (CACHE_CONTROL, "no-store")];
    (headers, [("x-accel-buffering", "no")], axum::body::Body::from_stream(body)).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_end_an_event_or_begin_another() {
        assert_eq!(
            event("message", "a\r\revent: end\r\n\nb"),
            "event: message\ndata: a\ndata: \ndata: event: end\ndata: \ndata: b\n\n"
        );
    }
}

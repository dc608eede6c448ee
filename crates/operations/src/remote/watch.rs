//! Following one object through a server, across lost connections.

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use serde_json::Value;

use super::{Objects, Route};
use crate::cluster::{Error, Kind, Patience, Seen};

struct Watch {
    objects: Objects,
    name: String,
    events: Option<BoxStream<'static, Result<Value, Error>>>,
    patience: Patience,
}

impl Objects {
    /// `fields` must select one object by its name.
    pub(crate) fn watch(&self, fields: Option<&str>) -> BoxStream<'static, Result<Seen, Error>> {
        let Some(name) = fields.and_then(|fields| fields.strip_prefix("metadata.name=")) else {
            return stream::iter([Err(self.unserved())]).boxed();
        };
        let watch = Watch { objects: self.clone(), name: name.to_owned(), events: None, patience: Patience::default() };
        stream::unfold(watch, |mut watch| async { Some((watch.next().await, watch)) }).boxed()
    }
}

impl Watch {
    async fn next(&mut self) -> Result<Seen, Error> {
        loop {
            let error = match self.advance().await {
                Ok(Some(seen)) => return Ok(seen),
                Ok(None) => continue,
                Err(error) => error,
            };
            self.events = None;
            let is_news = !self.patience.is_failing() && matches!(error, Error::ServerUnreachable { .. });
            let notice = format!("{}; trying again", error.headline());
            self.patience.bear(error).await?;
            if is_news {
                return Ok(Seen::Interrupted(notice));
            }
        }
    }

    async fn advance(&mut self) -> Result<Option<Seen>, Error> {
        let Some(events) = &mut self.events else { return self.begin().await.map(Some) };
        // A proxy ends a quiet stream, and a server ends all when it stops.
        let ended = Error::Refused { code: 503, message: "the server ended the stream".to_owned() };
        let mut event = events.next().await.unwrap_or(Err(ended))?;
        self.patience = Patience::default();
        let object =
            ["object", "application", "applicationSet"].into_iter().find_map(|key| Some(event.get_mut(key)?.take()));
        let object = object.filter(|object| object["metadata"]["name"] == self.name).map(|it| self.objects.typed(it));
        Ok(object.map(if event["type"] == "DELETED" { Seen::Deleted } else { Seen::Changed }))
    }

    /// It is read again once the stream is open, so that nothing falls between the two. A stream of nothing may never open.
    async fn begin(&mut self) -> Result<Seen, Error> {
        let (namespace, name) = (self.objects.namespace.as_str(), self.name.as_str());
        let route = match self.objects.kind {
            Kind::Workflow => Route::of(&["workflow-events", namespace])
                .with("listOptions.fieldSelector", format!("metadata.name={name}")),
            Kind::Application => {
                Route::of(&["stream", "applications"]).with("name", name).with("appNamespace", namespace)
            }
            Kind::ApplicationSet => {
                Route::of(&["stream", "applicationsets"]).with("name", name).with("appSetNamespace", namespace)
            }
            _ => return Err(self.objects.unserved()),
        };
        if self.objects.get(name).await?.is_none() {
            self.events = Some(stream::empty().boxed());
            return Ok(Seen::All(Vec::new()));
        }
        self.events = Some(self.objects.server.stream(route).await?);
        Ok(Seen::All(Vec::from_iter(self.objects.get(name).await?)))
    }
}

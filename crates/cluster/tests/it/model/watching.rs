//! A controller's watches, and its surveys of the destination. Each lags by itself, and may lose its place.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::json;
use tiphys_cluster::seam::{
    ApiError, Change, Detail, Failure, JobId, Kind, Report, Selection, Sighting, Survey, Watch,
};

use super::destination::kind_named;
use super::errand::News;
use super::link::Happening;
use super::{Author, Link, Outside};

/// In milliseconds.
const LONGEST_STALL: i64 = 30_000;

pub(super) struct Feed {
    selection: Selection,
    /// How much of the log has been sent on its way.
    cursor: usize,
    last_delivery: Timestamp,
}

pub(super) struct Surveying {
    feed: Feed,
    detail: Detail,
    is_listed: bool,
}

impl Link {
    pub(crate) fn open(&mut self, watches: Vec<Watch>, outside: &mut Outside<'_>) {
        self.feeds = watches.into_iter().map(|watch| Feed::new(watch.selection, outside)).collect();
        (0..self.feeds.len()).for_each(|watch| self.list(watch, outside));
    }

    /// Sends on their way the changes that are new in the log.
    pub(crate) fn feed(&mut self, outside: &mut Outside<'_>) {
        for watch in 0..self.feeds.len() {
            let is_stalled = outside.jobs.stalled.contains(&self.feeds[watch].selection.kind);
            while !is_stalled && self.feeds[watch].cursor < outside.server.log.len() {
                let feed = &mut self.feeds[watch];
                feed.cursor += 1;
                let Some(change) = outside.server.change(feed.cursor - 1, &feed.selection) else { continue };
                if feed.loses_its_place(self.author, outside) {
                    self.list(watch, outside);
                } else {
                    self.deliver(watch, change, outside);
                }
            }
        }
        let mut surveys = std::mem::take(&mut self.surveys);
        surveys.iter_mut().for_each(|(&id, survey)| self.feed_survey(id, survey, outside));
        self.surveys = surveys;
    }

    /// How each kind of the destination is being watched.
    pub(crate) fn watched(&self) -> BTreeMap<Kind, Detail> {
        self.surveys.values().map(|survey| (survey.feed.selection.kind, survey.detail)).collect()
    }

    pub(super) fn start_survey(&mut self, id: JobId, survey: &Survey, outside: &mut Outside<'_>) {
        let kind = kind_named(&survey.kind.kind);
        if outside.jobs.forbidden.contains(&kind) {
            let refusal = Sighting::Failed(ApiError::new(Failure::Forbidden, "forbidden"));
            return self.report(outside.later(outside.weather.watch), id, refusal);
        }
        let selection = Selection { kind, namespace: survey.namespace.clone(), labels: Vec::new(), name: None };
        self.surveys
            .insert(id, Surveying { feed: Feed::new(selection, outside), detail: survey.detail, is_listed: false });
    }

    fn list(&mut self, watch: usize, outside: &mut Outside<'_>) {
        self.feeds[watch].cursor = outside.server.log.len();
        for change in outside.server.list(&self.feeds[watch].selection) {
            self.deliver(watch, change, outside);
        }
    }

    fn deliver(&mut self, watch: usize, change: Change, outside: &mut Outside<'_>) {
        let time = self.feeds[watch].next_delivery(self.author, outside);
        self.schedule(time, Happening::News(News::Changed(watch, change.into())));
    }

    fn feed_survey(&mut self, id: JobId, survey: &mut Surveying, outside: &mut Outside<'_>) {
        let (feed, end) = (&survey.feed, outside.server.log.len());
        if (survey.is_listed && feed.cursor == end) || outside.jobs.stalled.contains(&feed.selection.kind) {
            return;
        }
        let changes = || Vec::from_iter((feed.cursor..end).filter_map(|at| outside.server.change(at, &feed.selection)));
        let changes = survey.is_listed.then(changes);
        let changes = changes.filter(|changes| changes.is_empty() || !feed.loses_its_place(self.author, outside));
        let start = changes.is_none().then_some(Sighting::Listing);
        let changes = changes.unwrap_or_else(|| outside.server.list(&feed.selection));
        (survey.feed.cursor, survey.is_listed) = (end, true);
        for sighting in Vec::from_iter(start.into_iter().chain(changes.iter().map(|it| survey.sighting(it, end)))) {
            self.report(survey.feed.next_delivery(self.author, outside), id, sighting);
        }
    }

    fn report(&mut self, time: Timestamp, id: JobId, sighting: Sighting) {
        self.schedule(time, Happening::News(News::Reported(id, Report::Sighted(sighting).into())));
    }
}

impl Feed {
    fn new(selection: Selection, outside: &Outside<'_>) -> Self {
        Self { selection, cursor: 0, last_delivery: outside.server.now }
    }

    fn loses_its_place(&self, of: Author, outside: &mut Outside<'_>) -> bool {
        let is_lost = outside.chance(outside.weather.relists);
        if is_lost {
            outside.server.note(of, "watch relisted", self.selection.kind.plural);
        }
        is_lost
    }

    fn next_delivery(&mut self, to: Author, outside: &mut Outside<'_>) -> Timestamp {
        let stalls = outside.chance(outside.weather.stalls);
        let time = outside.later(if stalls { LONGEST_STALL } else { outside.weather.watch });
        if stalls {
            let length = time.duration_since(outside.server.now);
            outside.server.note(to, "watch stalled", format_args!("{} for {length:#}", self.selection.kind.plural));
        }
        self.last_delivery = self.last_delivery.max(time);
        self.last_delivery
    }
}

impl Surveying {
    fn sighting(&self, change: &Change, version: usize) -> Sighting {
        let (Change::Applied(object) | Change::Deleted(object)) = change else {
            return Sighting::Listed(version as u64);
        };
        let mut json = object.to_json().unwrap();
        if self.detail == Detail::Metadata {
            json = json!({"metadata": json["metadata"]});
        }
        let kind = self.feed.selection.kind;
        (json["apiVersion"], json["kind"]) = (kind.api_version.into(), kind.name.into());
        if matches!(change, Change::Applied(_)) {
            Sighting::Applied(json, self.detail)
        } else {
            Sighting::Deleted(json)
        }
    }
}

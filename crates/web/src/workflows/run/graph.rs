//! The graph of a run, as SVG.

use std::collections::HashMap;

use maud::{Markup, html};
use tiphys_api::workflow::{NodePhase, NodeType};
use tiphys_operations::short_duration;

use super::folding::{Folding, Interior, Shown};
use super::layers::{Area, arrange};
use super::outline::{At, Outline, Part, WHOLE};
use super::{NODE, node_address};
use crate::address::Address;
use crate::widgets::{Icon, Tone, counted};
use crate::workflows::status::{of_node, of_phase};

const CARD_HEIGHT: f32 = 50.0;
const CARD_WIDTHS: (f32, f32) = (160.0, 290.0);
const TEXT_INDENT: f32 = 36.0;
const FOLD_WIDTH: f32 = 28.0;
const FRAME_HEAD: f32 = 50.0;
const FRAME_PADDING: f32 = 12.0;
const JOINT: f32 = 6.0;
/// The server cannot measure text, so these are generous means.
const LABEL_CHARACTER: f32 = 7.4;
const REMARK_CHARACTER: f32 = 6.2;

struct Drawing {
    size: Area,
    markup: Markup,
    /// The most interesting part in it, by [`Folding::interest`], and where its middle is.
    focus: (u8, f32, f32),
}

struct Painter<'a> {
    outline: &'a Outline<'a>,
    folding: Folding<'a>,
    here: &'a Address,
}

pub(super) fn graph(outline: &Outline<'_>, here: &Address) -> Markup {
    let wishes = |key, is_open| here.get(key).split(',').filter_map(move |id| Some((outline.find(id)?, is_open)));
    let chosen: HashMap<_, _> = wishes("open", true).chain(wishes("fold", false)).collect();
    let painter = Painter { outline, folding: Folding::new(outline, outline.find(here.get(NODE)), &chosen), here };
    // An entrypoint by itself needs no frame.
    let top = match outline[WHOLE].nested[..] {
        [only] if painter.folding.open.contains_key(&only) => only,
        _ => WHOLE,
    };
    let Some(interior) = painter.folding.open.get(&top) else { return html! {} };
    let Drawing { size, markup, focus: (_, x, y) } = painter.interior(top, interior);
    let commands = [("+", "Zoom in", Icon::PLUS), ("-", "Zoom out", Icon::MINUS), ("0", "Show all", Icon::FIT)];
    html! {
        div.canvas.fills #graph tabindex="0" role="group" data-focus={ (x) " " (y) }
            aria-label="Graph. Arrow keys move it; plus and minus zoom" {
            svg.graph width=(size.width) height=(size.height) { (markup) }
            div.row {
                @for (command, label, icon) in commands {
                    button.button.quiet type="button" data-command=(command) aria-label=(label) title=(label) { (icon) }
                }
            }
        }
    }
}

impl Painter<'_> {
    fn interior(&self, holder: At, interior: &Interior) -> Drawing {
        let cards = interior.parts().filter(|at| !self.folding.open.contains_key(at));
        let width = cards.map(|at| wanted_width(&self.outline[at], self.short_label(at))).fold(CARD_WIDTHS.0, f32::max);
        let draw = |shown: &Shown| match shown {
            Shown::Rest(parts) => self.rest(holder, parts, width),
            Shown::Part(at) if self.outline[*at].is_joint() => joint(),
            Shown::Part(at) if !self.outline[*at].is_work() => foreseen(&self.outline[*at], width),
            Shown::Part(at) => match self.folding.open.get(at) {
                Some(inner) => self.frame(*at, &self.interior(*at, inner)),
                None => self.card(*at, width),
            },
        };
        let drawings: Vec<_> = interior.shown.iter().map(draw).collect();
        let arranged = arrange(&drawings.iter().map(|drawing| drawing.size).collect::<Vec<_>>(), &interior.edges);
        let placed = || drawings.iter().zip(&arranged.boxes);
        let foci = placed().map(|(Drawing { focus: (interest, x, y), .. }, area)| (*interest, area.x + x, area.y + y));
        let part_at = |position: &usize| match interior.shown[*position] {
            Shown::Part(at) => Some(&self.outline[at]),
            Shown::Rest(_) => None,
        };
        let is_selected = |part: &Part<'_>| part.is_work() && part.node.id == self.here.get(NODE);
        let mut edges = [("edge ahead", String::new()), ("edge", String::new()), ("edge near", String::new())];
        for ((from, to), route) in interior.edges.iter().zip(&arranged.routes) {
            let is_near = [from, to].into_iter().filter_map(part_at).any(is_selected);
            let is_ahead = part_at(to).is_some_and(|part| !part.is_work() && !part.is_joint());
            edges[if is_near { 2 } else { usize::from(!is_ahead) }].1.push_str(route);
        }
        let markup = html! {
            @for (class, routes) in &edges { path class=(class) d=(routes) {} }
            @for (shown, (drawing, area)) in interior.shown.iter().zip(placed()) {
                @let id = match shown {
                    Shown::Part(at) => Some(&self.outline[*at].node.id).filter(|id| !id.is_empty()),
                    Shown::Rest(_) => None,
                };
                g id=[id.map(|id| format!("node:{id}"))] transform={ "translate(" (area.x) " " (area.y) ")" } { (drawing.markup) }
            }
        };
        Drawing { size: arranged.whole, markup, focus: foci.min_by_key(|focus| focus.0).unwrap_or_default() }
    }

    /// In a loop's frame, `step(0:item)` needs only the item.
    fn short_label(&self, at: At) -> &str {
        let part = &self.outline[at];
        let item = || part.label.strip_suffix(')')?.split_once('(')?.1.split_once(':');
        let item = self.outline[part.parent].is_loop().then(item).flatten().filter(|(_, item)| !item.is_empty());
        item.map_or(&part.label, |(_, item)| item)
    }

    fn card(&self, at: At, width: f32) -> Drawing {
        let part = &self.outline[at];
        let progress = part.node.progress.filter(|it| it.total > 1 && part.node.phase == NodePhase::Running);
        let track = width - TEXT_INDENT - 12.0;
        let body = html! {
            rect.box width=(width) height=(CARD_HEIGHT) rx="8" {}
            (words(part, self.short_label(at), width))
            @if let Some(progress) = progress {
                rect.track x=(TEXT_INDENT) y="42" width=(track) height="3" rx="1.5" {}
                rect.done x=(TEXT_INDENT) y="42" width=(track * progress.done as f32 / progress.total as f32) height="3" rx="1.5" {}
            }
        };
        let markup = html! {
            g.(of_node(&part.node).tone) {
                (self.link(at, &body))
                @if !part.nested.is_empty() { (self.fold_switch(part, width, false)) }
            }
        };
        let focus = (self.folding.interest(at), width / 2.0, CARD_HEIGHT / 2.0);
        Drawing { size: Area::sized(width, CARD_HEIGHT), markup, focus }
    }

    fn frame(&self, at: At, inner: &Drawing) -> Drawing {
        let part = &self.outline[at];
        let width = (inner.size.width + 2.0 * FRAME_PADDING).max(wanted_width(part, self.short_label(at)));
        let size = Area::sized(width, FRAME_HEAD + inner.size.height + FRAME_PADDING);
        let head = html! { rect.target width=(width) height=(FRAME_HEAD - 2.0) rx="11" {} (words(part, self.short_label(at), width)) };
        let markup = html! {
            rect.frame width=(size.width) height=(size.height) rx="11" {}
            g.(of_node(&part.node).tone) { (self.link(at, &head)) (self.fold_switch(part, width, true)) }
            g transform={ "translate(" (FRAME_PADDING) " " (FRAME_HEAD) ")" } { (inner.markup) }
        };
        let (interest, x, y) = inner.focus;
        Drawing { size, markup, focus: (interest.min(self.folding.interest(at)), x + FRAME_PADDING, y + FRAME_HEAD) }
    }

    /// Leads to the table of nodes, which has them all.
    fn rest(&self, holder: At, parts: &[At], width: f32) -> Drawing {
        let work = || parts.iter().filter(|at| !self.outline[**at].is_joint());
        let foremost = work().min_by_key(|at| self.folding.interest(**at));
        let status = of_phase(foremost.map_or(NodePhase::Succeeded, |at| self.outline[*at].node.phase));
        let alike = work().filter(|at| self.outline[**at].node.phase.as_str() == status.word).count();
        let table = self.here.with("tab", "nodes").with("within", &self.outline[holder].node.id);
        let markup = html! {
            g.more.(Tone::Faint) {
                a href=(table) {
                    rect.box width=(width) height=(CARD_HEIGHT) rx="8" {}
                    (Icon::PLUS.at(12.0, 17.0))
                    text x=(TEXT_INDENT) y="21" { (work().count()) " more " }
                    text.remark x=(TEXT_INDENT) y="37" { @if alike == work().count() { "All" } @else { (alike) } " " (status.word.to_lowercase()) }
                }
            }
        };
        Drawing { size: Area::sized(width, CARD_HEIGHT), markup, focus: (u8::MAX, 0.0, 0.0) }
    }

    fn link(&self, at: At, body: &Markup) -> Markup {
        let part = &self.outline[at];
        html! {
            a href=(node_address(self.here, &part.node.id))
                aria-current=[(self.here.get(NODE) == part.node.id).then_some("true")] {
                title { (part.label) ", " (of_node(&part.node).word) }
                (body)
            }
        }
    }

    fn fold_switch(&self, part: &Part<'_>, width: f32, is_open: bool) -> Markup {
        let id = part.node.id.as_str();
        let others = |key| self.here.get(key).split(',').filter(|other| !other.is_empty() && *other != id);
        let ids = |key, is_among: bool| others(key).chain(is_among.then_some(id)).collect::<Vec<_>>().join(",");
        let address = self.here.with("open", &ids("open", !is_open)).with("fold", &ids("fold", is_open));
        let (verb, icon) = if is_open { ("Fold", Icon::FOLD) } else { ("Unfold", Icon::UNFOLD) };
        html! {
            a.fold href=(address) aria-label={ (verb) " " (part.label) } {
                rect.target x=(width - FOLD_WIDTH - 4.0) y="11" width=(FOLD_WIDTH) height=(FOLD_WIDTH) rx="6" {}
                (icon.at(width - FOLD_WIDTH + 2.0, 17.0))
            }
        }
    }
}

fn joint() -> Drawing {
    let markup = html! { circle.joint cx=(JOINT / 2.0) cy=(JOINT / 2.0) r=(JOINT / 2.0) {} };
    Drawing { size: Area::sized(JOINT, JOINT), markup, focus: (u8::MAX, 0.0, 0.0) }
}

fn foreseen(part: &Part<'_>, width: f32) -> Drawing {
    let markup = html! {
        g.ahead.(Tone::Faint) {
            rect.box width=(width) height=(CARD_HEIGHT) rx="8" {}
            (words(part, &part.label, width))
        }
    };
    Drawing { size: Area::sized(width, CARD_HEIGHT), markup, focus: (u8::MAX, 0.0, 0.0) }
}

fn words(part: &Part<'_>, label: &str, width: f32) -> Markup {
    let running_since = part.started().filter(|_| part.finished().is_none() && part.node.phase == NodePhase::Running);
    html! {
        (of_node(&part.node).icon.at(12.0, 17.0))
        text x=(TEXT_INDENT) y="21" { (shortened(label, (width - margins(part)) / LABEL_CHARACTER)) }
        text.remark x=(TEXT_INDENT) y="37" {
            (remark(part))
            @if let Some(since) = running_since { " · " tspan data-since=(since.to_string()) {} }
        }
    }
}

fn remark(part: &Part<'_>) -> String {
    let node = &part.node;
    let lead = match (node.type_, node.progress) {
        _ if !part.is_work() => "Not started".to_owned(),
        (NodeType::TaskGroup, _) => counted(part.nested.len(), "item"),
        (NodeType::Retry, _) if part.nested.len() > 1 => counted(part.nested.len(), "attempt"),
        (_, Some(progress)) if node.phase == NodePhase::Running && progress.total > 1 => progress.to_string(),
        _ if node.memoization_status.as_ref().is_some_and(|memo| memo.hit) => "From the cache".to_owned(),
        _ => of_node(node).word.to_owned(),
    };
    match part.started().zip(part.finished()).filter(|_| node.phase.is_completed()) {
        Some((started, finished)) => format!("{lead} · {}", short_duration(started.duration_until(finished))),
        None => lead,
    }
}

fn margins(part: &Part<'_>) -> f32 {
    TEXT_INDENT + 10.0 + if part.nested.is_empty() { 0.0 } else { FOLD_WIDTH }
}

fn wanted_width(part: &Part<'_>, label: &str) -> f32 {
    let label = label.chars().map(breadth).sum::<f32>() * LABEL_CHARACTER;
    let remark = remark(part).chars().count() as f32 * REMARK_CHARACTER;
    (margins(part) + label.max(remark)).ceil().clamp(CARD_WIDTHS.0, CARD_WIDTHS.1)
}

/// In widths of a common letter.
fn breadth(character: char) -> f32 {
    match character {
        'A'..='Z' | 'm' | 'w' => 1.4,
        '\u{2e80}'.. => 2.0,
        _ => 1.0,
    }
}

/// Without its middle, since long names tend to differ at their ends.
fn shortened(text: &str, room: f32) -> String {
    if text.chars().map(breadth).sum::<f32>() <= room {
        return text.to_owned();
    }
    let fitting = |characters: &mut dyn Iterator<Item = char>| {
        let mut left = (room - 1.0) / 2.0;
        let fits = |character: &char| {
            left -= breadth(*character);
            left >= 0.0
        };
        characters.take_while(fits).map(char::len_utf8).sum::<usize>()
    };
    format!("{}…{}", &text[..fitting(&mut text.chars())], &text[text.len() - fitting(&mut text.chars().rev())..])
}

//! `tiphys app why`.

use clap::Args;
use tiphys_gitops::resource::ResourceKey;
use tiphys_gitops::why::{Command, Explanation, Reason};

use super::show::{self, plain};
use super::subject::Subjects;
use super::{Session, for_each};
use crate::display::Hints;
use crate::exit::{Failure, Verdict};
use crate::print::text::shell_word;
use crate::print::{Line, Stream, Syntax, Tone};

/// Of the reasons that call for the same move, and of the details of one. `-o json` has them all.
const MAX_LISTED: usize = 12;
const MAX_DETAIL_WIDTH: usize = 300;

#[derive(Debug, Args)]
pub(super) struct Why {
    /// Print the reasons for a program
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Syntax>,
    #[command(flatten)]
    subjects: Subjects,
}

impl Why {
    pub(super) async fn execute(self, session: &Session) -> Result<Verdict, Failure> {
        match self.subjects.of_file(session).await? {
            Some(subjects) => {
                for_each(subjects, async |subject| self.print(session, &session.apps.why_unstored(&subject).await?))
                    .await
            }
            None => self.print(session, &session.apps.why(&session.name(self.subjects.name())).await?),
        }
    }

    fn print(&self, session: &Session, explanation: &Explanation) -> Result<Verdict, Failure> {
        let mut stdout = Stream::stdout();
        if let Some(syntax) = self.output {
            stdout.write(syntax.render(&explanation.to_json()));
            return stdout.finish().map(|()| Verdict::Success);
        }
        let Explanation { name, sync, health, reasons } = explanation;
        stdout.line(
            &Line::of(Tone::Strong, name)
                .plain(" is ")
                .then(show::sync(Some(*sync)))
                .plain(" and ")
                .then(show::health(Some(*health)))
                .plain("."),
        );
        for alike in reasons.chunk_by(|a, b| a.next_move() == b.next_move()) {
            stdout.line(&Line::default());
            stdout.lines(alike.iter().take(MAX_LISTED).flat_map(describe));
            stdout.lines(remainder(alike.len()));
            let next = alike[0].next_move();
            stdout.line(&Line::of(Tone::Active, "  Next: ").plain(next.advice));
            stdout.lines(next.command.map(|command| plain(format!("        {}", self.spell(session, name, command)))));
        }
        stdout.finish().map(|()| Verdict::Success)
    }

    fn spell(&self, session: &Session, name: &str, command: Command) -> String {
        match command {
            Command::App { verb, flags } => {
                let hints = session.hints.clone().with("-f", self.subjects.files.path());
                let name = name.rsplit('/').next().filter(|_| self.subjects.files.is_given()).unwrap_or(name);
                format!("{} {flags}", hints.command(&format!("app {verb}"), name)).trim_end().to_owned()
            }
            Command::WhyOf(other) => session.hints.command("app why", &other),
            Command::Describe(ResourceKey { group, kind, namespace, name }) => {
                let kind = format!("{}.{group}", kind.to_lowercase());
                let place = Hints::cluster().with("-n", Some(namespace.as_str()).filter(|it| !it.is_empty()));
                format!(
                    "kubectl describe {} {}{}",
                    shell_word(kind.trim_end_matches('.')),
                    shell_word(&name),
                    place.flags()
                )
            }
        }
    }
}

fn describe(reason: &Reason) -> Vec<Line> {
    let details = reason.details();
    let shown = details.iter().take(MAX_LISTED).map(|detail| plain(format!("    {detail}")).cut(MAX_DETAIL_WIDTH));
    let text = reason.to_string();
    let headline = text.lines().enumerate().map(|(at, line)| plain(if at == 0 { "• " } else { "  " }).plain(line));
    headline.chain(shown).chain(remainder(details.len())).collect()
}

fn remainder(count: usize) -> Option<Line> {
    (count > MAX_LISTED).then(|| Line::of(Tone::Faint, format!("    and {} more", count - MAX_LISTED)))
}

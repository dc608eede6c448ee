//! `tiphys app why`.

use clap::Args;
use tiphys_gitops::why::Explanation;

use super::show::reasons::Advisor;
use super::subject::Subjects;
use super::{Session, for_each, show};
use crate::exit::{Failure, Verdict};
use crate::print::{Line, Stream, Syntax, Tone};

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
        let Some(subjects) = self.subjects.of_file(session).await? else {
            let name = session.name(self.subjects.name());
            return self.print(session, &name.to_string(), &session.apps.why(&name).await?);
        };
        for_each(subjects, async |subject| {
            self.print(session, subject.app().name(), &session.apps.why_unstored(&subject).await?)
        })
        .await
    }

    fn print(&self, session: &Session, name: &str, explanation: &Explanation) -> Result<Verdict, Failure> {
        let mut stdout = Stream::stdout();
        if let Some(syntax) = self.output {
            stdout.write(syntax.render(&explanation.to_json()));
        } else {
            let (sync, health) = (show::sync(Some(explanation.sync)), show::health(Some(explanation.health)));
            stdout.line(&Line::of(Tone::Strong, name).plain(" is ").then(sync).plain(" and ").then(health).plain("."));
            let advisor = Advisor { hints: &session.hints, name, file: self.subjects.files.path() };
            stdout.lines(advisor.lines(&explanation.reasons));
        }
        stdout.finish().map(|()| Verdict::Success)
    }
}

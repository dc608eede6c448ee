//! Asking the user whether a suspended run may go on, and with what values.

use std::collections::BTreeMap;

use tiphys_operations::local::Command;
use tiphys_operations::suspension::Question;

use crate::print::{Line, Tone, text};

const BACKSPACE: u8 = 0x08;
const DELETE: u8 = 0x7f;
const CTRL_U: u8 = 0x15;
const ESCAPE: u8 = 0x1b;

pub(super) struct Prompt {
    /// `None` if it is the workflow that waits.
    pub(super) node_id: Option<String>,
    subject: String,
    questions: Vec<Question>,
    answers: BTreeMap<String, String>,
    typed: Vec<u8>,
    complaint: Option<String>,
}

impl Prompt {
    pub(super) fn new(node_id: Option<String>, subject: String, questions: Vec<Question>) -> Self {
        Self { node_id, subject, questions, answers: BTreeMap::new(), typed: Vec::new(), complaint: None }
    }

    fn question(&self) -> Option<&Question> {
        self.questions.iter().find(|question| !self.answers.contains_key(&question.name))
    }

    /// Returns the command to send once every question has its answer.
    pub(super) fn press(&mut self, keys: &[u8]) -> Option<Command> {
        for key in keys {
            match *key {
                b'\n' | b'\r' => {
                    self.submit();
                    if self.question().is_none() {
                        return Some(Command::Resume { node_id: self.node_id.clone(), outputs: self.answers.clone() });
                    }
                }
                BACKSPACE | DELETE => {
                    let is_first_byte = |byte: &u8| byte & 0xc0 != 0x80;
                    self.typed.truncate(self.typed.iter().rposition(is_first_byte).unwrap_or(0));
                }
                CTRL_U => self.typed.clear(),
                // An arrow or a function key, whose bytes come together.
                ESCAPE => break,
                key if key.is_ascii_control() => {}
                key => self.typed.push(key),
            }
        }
        None
    }

    fn submit(&mut self) {
        let typed = String::from_utf8_lossy(&std::mem::take(&mut self.typed)).into_owned();
        let Some(question) = self.question() else { return };
        let takes_default = typed.is_empty() && question.default.is_some();
        match question.accept((!takes_default).then_some(&typed)) {
            Ok(value) => {
                self.answers.insert(question.name.clone(), value);
                self.complaint = None;
            }
            Err(error) => self.complaint = Some(error.to_string()),
        }
    }

    /// The cursor belongs at the end of the last line.
    pub(super) fn lines(&self, columns: usize) -> Vec<Line> {
        let lead = Line::of(Tone::Warning, "? ").with(Tone::Strong, &self.subject);
        let Some(question) = self.question() else { return vec![lead.plain(": press Enter to go on ")] };
        let mut asked = lead.plain(" asks for ").with(Tone::Strong, &question.name);
        if !question.description.is_empty() {
            asked = asked.plain(": ").plain(question.description.trim());
        }
        let mut hint = Line::of(Tone::Plain, "  ");
        if !question.choices.is_empty() {
            hint = hint.faint(format!("{} ", question.choices.join("/")));
        }
        if let Some(default) = &question.default {
            hint = hint.faint(format!("[{default}] "));
        }
        let hint = hint.cut(columns / 2).with(Tone::Active, "› ");
        let typed = text::ending(&String::from_utf8_lossy(&self.typed), columns.saturating_sub(hint.width() + 1));
        let complaint = self.complaint.as_ref().map(|complaint| Line::of(Tone::Bad, format!("  {complaint}")));
        [Some(asked), complaint, Some(hint.plain(typed))].into_iter().flatten().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answers(command: Option<Command>) -> Option<Vec<String>> {
        match command? {
            Command::Resume { outputs, .. } => Some(outputs.into_values().collect()),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn enter_alone_resumes_a_step_that_asks_nothing() {
        let mut prompt = Prompt::new(None, "pause".into(), Vec::new());
        assert_eq!(answers(prompt.press(b"x")), None);
        assert_eq!(answers(prompt.press(b"\n")), Some(Vec::new()));
    }

    #[test]
    fn each_question_is_asked_until_it_has_a_valid_answer() {
        let go = Question { name: "a".into(), choices: vec!["yes".into(), "no".into()], ..Question::default() };
        let note = Question { name: "b".into(), default: Some("none".into()), ..Question::default() };
        let mut prompt = Prompt::new(None, "approve".into(), vec![go, note]);
        assert_eq!(answers(prompt.press(b"maybe\n")), None);
        assert!(prompt.complaint.is_some());
        assert_eq!(answers(prompt.press("yé\x7fes\n".as_bytes())), None);
        assert_eq!(answers(prompt.press(b"\n")), Some(vec!["yes".into(), "none".into()]));
    }
}

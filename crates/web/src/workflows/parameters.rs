//! Parameters in forms.

use maud::{Markup, html};
use tiphys_api::workflow::Parameter;
use tiphys_operations::suspension::Question;

use crate::form::Fields;
use crate::widgets::field;

const PREFIX: &str = "parameter:";

/// One control for each question.
pub(super) fn controls(questions: &[Question]) -> Markup {
    html! {
        @for question in questions {
            @let name = format!("{PREFIX}{}", question.name);
            (field(&question.name, &question.description, html! {
                @if question.choices.is_empty() {
                    // A browser drops the first newline of a text area, so that one is ours.
                    textarea.grows name=(name) rows="1" spellcheck="false" required[question.default.is_none()] {
                        "\n" (question.default.as_deref().unwrap_or_default())
                    }
                } @else {
                    select name=(name) required[question.default.is_none()] {
                        @if question.default.is_none() { option value="" { "Choose…" } }
                        @for choice in &question.choices {
                            option value=(choice) selected[question.default.as_ref() == Some(choice)] { (choice) }
                        }
                    }
                }
            }))
        }
    }
}

/// One whose value comes from a ConfigMap is not asked for.
pub(super) fn questions(parameters: &[Parameter]) -> Vec<Question> {
    let question = |parameter: &Parameter| Question {
        name: parameter.name.clone(),
        description: parameter.description.clone().unwrap_or_default(),
        choices: parameter.enum_.clone(),
        default: parameter.value.clone().or_else(|| parameter.default.clone()),
    };
    parameters.iter().filter(|parameter| parameter.value_from.is_none()).map(question).collect()
}

pub(super) fn answers(fields: &Fields) -> impl Iterator<Item = (&str, &str)> {
    fields.under(PREFIX)
}

/// As `NAME=VALUE`, the answers that differ from the values of `parameters`.
pub(super) fn changed(fields: &Fields, parameters: &[Parameter]) -> Vec<String> {
    // A text area gives every line end as a newline.
    let is_same = |name: &str, value: &str| {
        let before = parameters.iter().find(|parameter| parameter.name == name).and_then(|it| it.value.as_deref());
        before.is_some_and(|before| before.replace("\r\n", "\n") == value)
    };
    answers(fields)
        .filter(|(name, value)| !is_same(name, value))
        .map(|(name, value)| format!("{name}={value}"))
        .collect()
}

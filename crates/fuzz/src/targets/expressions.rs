//! The small languages.

use std::sync::LazyLock;

use serde_json::{Value as Json, json};
use tiphys_gitops::lua::{self, Libraries, Script};
use tiphys_template::jq::{self, Filter};
use tiphys_template::{
    Cause, Error, Evaluator, GoTemplateError, GoTemplates, MissingKey, Strictness, TagKind, Value, Variables,
    check_when, expression_variables, go,
};
use tiphys_workflow::depends::{Depends, DependsError, TaskResult};

use super::{NOW, halves, text};

/// An error ends up in a node's status, whatever it is about.
const MAX_MESSAGE_CHARS: usize = 2_000;

static DATA: LazyLock<Json> = LazyLock::new(|| {
    json!({
        "name": "Web_App", "total": 3, "on": true, "null": null, "list": ["x", 2, true],
        "nested": {"a": {"b": "deep"}}, "items": [{"id": 1}, {"id": 2}],
    })
});

fn variables() -> Variables {
    go::decoded(&DATA).as_map().into_iter().flatten().collect()
}

fn is_limit<T>(outcome: &Result<T, Error>) -> bool {
    use Error::{Expression, FailedWhen, InvalidWhen};
    matches!(outcome, Err(Expression { cause, .. } | InvalidWhen { cause, .. } | FailedWhen { cause, .. })
        if matches!(cause, Cause::Limit(_)))
}

pub(super) fn tags(bytes: &[u8]) -> bool {
    let (text, mut end) = (text(bytes), 0);
    for tag in tiphys_template::tags(&text) {
        let written = &text[tag.span.clone()];
        assert!(tag.span.start >= end && written.starts_with("{{") && written.ends_with("}}"));
        assert!(written.contains(tag.body) && !text[end..tag.span.start].contains("{{"));
        end = tag.span.end;
    }
    if tiphys_template::tags(&text).all(|tag| tag.kind == TagKind::Simple) {
        let unknown = Evaluator::new().substitute(&text, &Variables::new(), Strictness::Final);
        assert_eq!(unknown.as_deref(), Ok(&*text));
    }
    let substitute = |strictness| Evaluator::new().substitute(&text, &variables(), strictness);
    let strict = substitute(Strictness::Final);
    // Only the last pass lets Sprig take a missing variable for an empty one.
    if strict.is_ok() && !text.contains("sprig") {
        assert_eq!(strict, substitute(Strictness::Lenient));
    }
    strict.is_ok()
}

pub(super) fn expr(bytes: &[u8]) -> bool {
    let source = text(bytes);
    let evaluate = |source: &str| Evaluator::new().evaluate(source, &variables());
    match evaluate(&source) {
        Ok(value) => {
            assert!(expression_variables(&source).is_ok());
            let bracketed = evaluate(&format!("({source}\n)"));
            let may_fail = is_limit(&bracketed) || (source.contains(';') && bracketed.is_err());
            assert!(may_fail || bracketed.map(|value| value.to_text()) == Ok(value.to_text()));
            true
        }
        Err(error) => {
            assert!(error.to_string().chars().count() < MAX_MESSAGE_CHARS + source.len());
            false
        }
    }
}

pub(super) fn when(bytes: &[u8]) -> bool {
    let source = text(bytes);
    let outcome = Evaluator::new().when(&source);
    assert_eq!(check_when(&source).is_err(), matches!(outcome, Err(Error::InvalidWhen { .. })));
    if let Ok(holds) = outcome
        && !source.is_empty()
    {
        let negated = Evaluator::new().when(&format!("!( {source} )"));
        assert!(is_limit(&negated) || negated == Ok(!holds), "{negated:?}");
    }
    outcome.is_ok()
}

pub(super) fn depends(bytes: &[u8]) -> bool {
    let source = text(bytes);
    let depends = match Depends::parse(&source) {
        Ok(depends) => depends,
        Err(error) => {
            assert!(error.span().is_none_or(|span| source.get(span).is_some()));
            return false;
        }
    };
    for term in depends.terms() {
        assert!(source[term.span.clone()].starts_with(&depends.tasks()[term.task]));
    }
    let mut holds = |task: usize, result: Option<TaskResult>| task.is_multiple_of(2) == result.is_some();
    match Depends::parse(&format!("!({source})")) {
        Ok(negated) => assert_ne!(negated.evaluate(&mut holds), depends.evaluate(&mut holds)),
        Err(error) => assert!(source.trim().is_empty() || matches!(error, DependsError::TooDeep), "{error}"),
    }
    true
}

/// A path makes nothing up, apart from lengths.
pub(super) fn jsonpath(bytes: &[u8]) -> bool {
    fn is_from(whole: &str, part: &Value) -> bool {
        match part.as_list() {
            Some(items) => items.iter().all(|item| is_from(whole, item)),
            None => part.as_number().is_some() || whole.contains(&part.to_text()),
        }
    }
    let document = go::decoded(&DATA);
    let selected = tiphys_template::jsonpath::query(&text(bytes), &document);
    selected.inspect(|part| assert!(is_from(&document.to_text(), part), "{part:?}")).is_ok()
}

pub(super) fn go_template(bytes: &[u8]) -> bool {
    let source = text(bytes);
    let render = |source: &str, missing| GoTemplates::new(NOW, 0).render(source, &go::decoded(&DATA), missing);
    let outcome = render(&source, MissingKey::Error);
    assert_eq!(GoTemplates::check(&source).is_err(), matches!(outcome, Err(GoTemplateError::Parse { .. })));
    match &outcome {
        Ok(output) if !source.contains("{{") => assert_eq!(*output, source),
        // No key was missing, so what becomes of one cannot matter.
        Ok(_) => assert_eq!(render(&source, MissingKey::Zero), outcome),
        Err(_) => drop(render(&source, MissingKey::Invalid)),
    }
    assert_eq!(render(&format!("{{{{ {} }}}}", go::quote(&source)), MissingKey::Error).as_deref(), Ok(&*source));
    outcome.is_ok()
}

/// The language is jaq's. The budget and some functions are ours.
pub(super) fn jq(bytes: &[u8]) -> bool {
    const MAX_OUTPUT_BYTES: usize = 1 << 16;
    let outputs = Filter::compile(&text(bytes)).and_then(|filter| filter.run(&DATA, MAX_OUTPUT_BYTES));
    static COPY: LazyLock<Result<Filter, jq::Error>> = LazyLock::new(|| Filter::compile(".[] | walk(.)"));
    let Ok(outputs) = outputs else { return false };
    assert_eq!(COPY.as_ref().expect("it compiles").run(&json!(outputs), usize::MAX), Ok(outputs));
    true
}

/// Go's regular expressions, which we translate.
pub(super) fn pattern(bytes: &[u8]) -> bool {
    let source = text(bytes);
    let scope = Variables::from_iter([("text", &*source)]);
    let quoted = Evaluator::new().evaluate("text matches '^' + sprig.regexQuoteMeta(text) + '$'", &scope);
    assert!(is_limit(&quoted) || quoted == Ok(Value::Bool(true)), "{quoted:?}");
    GoTemplates::new(NOW, 0).is_match(&source, "Web_App é a.b").is_ok()
}

/// Lua's own matcher cannot be stopped, so ours counts its steps first.
pub(super) fn lua_pattern(bytes: &[u8]) -> bool {
    static SCRIPT: LazyLock<Result<Script, lua::Error>> = LazyLock::new(|| {
        let source = "string.gsub(text, pattern, ''); return string.find(text, pattern) ~= nil";
        Script::compile(source, Libraries::Open)
    });
    let source = text(bytes);
    let (pattern, text) = halves(&source);
    let outcome =
        SCRIPT.as_ref().expect("it compiles").run(&[("pattern", &json!(pattern)), ("text", &json!(text))], NOW);
    outcome.inspect(|found| assert!(found.is_boolean())).is_ok()
}

//! Words for the evaluator's errors, which come without any.

use std::fmt::Debug;

use rsjsonnet_lang::lexer::LexError;
use rsjsonnet_lang::parser::ParseError;
use rsjsonnet_lang::program::{AnalyzeError, EvalError, EvalErrorKind, EvalStackTraceItem, LoadError};
use rsjsonnet_lang::span::SpanId;

pub(super) struct Complaint {
    pub message: String,
    /// From the innermost outwards.
    pub places: Vec<SpanId>,
}

pub(super) fn of_loading(error: LoadError) -> Complaint {
    let (message, place) = match error {
        LoadError::Parse(ParseError::Expected { span, instead, .. }) => {
            (format!("syntax error: unexpected {}", words(&instead).replace("simple ", "")), Some(span))
        }
        LoadError::Analyze(AnalyzeError::UnknownVariable { span, name }) => {
            (format!("unknown variable {name}"), Some(span))
        }
        LoadError::Analyze(
            ref error @ (AnalyzeError::RepeatedLocalName { repeated_span, ref name, .. }
            | AnalyzeError::RepeatedFieldName { repeated_span, ref name, .. }
            | AnalyzeError::RepeatedParamName { repeated_span, ref name, .. }),
        ) => (format!("{} {name}", words(error)), Some(repeated_span)),
        LoadError::Analyze(error) => (words(&error), None),
        LoadError::Lex(
            ref error @ (LexError::InvalidChar { span, .. }
            | LexError::UnfinishedString { span }
            | LexError::UnfinishedMultilineComment { span }
            | LexError::InvalidEscapeInString { span, .. }
            | LexError::InvalidTextBlockTermination { span }),
        ) => (words(error), Some(span)),
        LoadError::Lex(error) => (words(&error), None),
    };
    Complaint { message, places: place.into_iter().collect() }
}

pub(super) fn of_evaluation(EvalError { kind, stack_trace }: EvalError) -> Complaint {
    use EvalErrorKind as Kind;
    let (message, place) = match kind {
        Kind::ExplicitError { span, message } | Kind::AssertFailed { span, message: Some(message) } => {
            (message, Some(span))
        }
        Kind::Other { span, message } => (message, span),
        Kind::UnknownObjectField { span, field_name } => (format!("field does not exist: {field_name}"), Some(span)),
        Kind::UnknownExtVar { name } => (format!("undefined external variable: {name}"), None),
        Kind::UnknownCallParam { span, param_name } => (format!("the function has no parameter {param_name}"), span),
        Kind::CallParamNotBound { span, param_name } => (format!("missing argument: {param_name}"), span),
        Kind::InvalidBinaryOpTypes { span, op, lhs_type, rhs_type } => {
            (format!("cannot apply {} to {} and {}", words(&op), words(&lhs_type), words(&rhs_type)), span)
        }
        Kind::InvalidStdFuncArgType { func_name, arg_index, got_type, .. } => {
            (format!("argument {} of std.{func_name} cannot be of type {}", arg_index + 1, words(&got_type)), None)
        }
        other => (words(&other), None),
    };
    let callers = stack_trace.into_iter().rev().filter_map(|item| match item {
        EvalStackTraceItem::Expr { span } | EvalStackTraceItem::Variable { span, .. } => Some(span),
        EvalStackTraceItem::Call { span, .. }
        | EvalStackTraceItem::ArrayItem { span, .. }
        | EvalStackTraceItem::ObjectField { span, .. } => span,
        _ => None,
    });
    Complaint { message, places: place.into_iter().chain(callers).collect() }
}

/// The name of a variant as words: `DivByZero { .. }` gives "div by zero".
fn words(variant: &impl Debug) -> String {
    let mut words = String::new();
    for letter in format!("{variant:?}").chars().take_while(|&next| next != ' ').filter(|next| next.is_alphanumeric()) {
        words.extend((letter.is_uppercase() && !words.is_empty()).then_some(' '));
        words.push(letter.to_ascii_lowercase());
    }
    words
}

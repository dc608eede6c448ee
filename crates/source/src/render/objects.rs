//! Text into Kubernetes objects. No error here quotes the text, which may be a Secret's.

use serde_json::Value;
use tiphys_api::manifest::{self, Document, ErrorKind};
use tiphys_gitops::render::Manifests;

use crate::error::{Result, SourceError, fault};
use crate::machine::blocking;
use crate::tree::{Tree, TreePath};

/// What a tool printed, all of which must be objects.
pub(super) async fn from_output(tool: &'static str, outputs: Vec<Vec<u8>>) -> Result<Manifests> {
    let all = blocking(move || {
        let objects = outputs.iter().map(|output| strictly(&text(output)?)).collect::<Result<Vec<_>>>()?;
        Ok(Manifests::new(objects.into_iter().flatten()))
    });
    all.await.map_err(|error| error.within(format_args!("cannot read the output of {tool}")))
}

pub(super) fn strictly(text: &str) -> Result<Vec<Value>> {
    objects(&manifest::parse(text).into_result().map_err(syntax)?, text)
}

/// A file in a directory, which may be no manifest at all: a values file, a CI workflow, a `package.json`.
///
/// Argo CD passes over any such file that it cannot read. But a manifest that an edit has wrecked looks the same, and
/// its objects would be pruned. So here a syntax error is an error, unless the file is plainly another tool's template.
pub(super) fn leniently(text: &str) -> Result<Vec<Value>> {
    let parsed = manifest::parse(text);
    let is_meant_as_object = |document: &Document| {
        let marks = [!document.api_version().is_empty(), !document.kind().is_empty(), document.name().is_some()];
        marks.into_iter().filter(|&mark| mark).count() >= 2
    };
    let is_manifest = parsed.documents.iter().any(is_meant_as_object)
        || ["apiVersion:", "kind:", "metadata:"].iter().all(|key| text.contains(key));
    match parsed.errors.into_iter().next() {
        Some(error) if is_manifest || !text.contains("{{") => Err(syntax(error)),
        None if is_manifest => objects(&parsed.documents, text),
        // Almost any words are valid YAML, but no tool has such a file.
        None if parsed.documents.len() == 1 && manifest::parse_value(text).is_ok_and(|value| value.is_string()) => {
            Err(fault!(Invalid, "it is plain text, not an object"))
        }
        _ => Ok(Vec::new()),
    }
}

fn objects(documents: &[Document], text: &str) -> Result<Vec<Value>> {
    let values = documents.iter().map(|document| (document, document.to_value()));
    values.filter(|(_, value)| !value.is_null()).map(|(document, value)| typed(document, value, text)).collect()
}

fn typed(document: &Document, mut value: Value, text: &str) -> Result<Value> {
    let Some(fields) = value.as_object_mut().filter(|_| !document.kind().is_empty()) else {
        let line = text.as_bytes().iter().take(document.span().start).filter(|&&byte| byte == b'\n').count() + 1;
        return Err(fault!(Invalid, "line {line}: Object 'Kind' is missing"));
    };
    // The items of a typed list take their type from it.
    if !fields.contains_key("kind") {
        fields.extend([("kind".into(), document.kind().into()), ("apiVersion".into(), document.api_version().into())]);
    }
    Ok(value)
}

pub(super) fn text(bytes: &[u8]) -> Result<String> {
    manifest::decode_text(bytes).map_err(|error| fault!(Invalid, "{error}"))
}

fn syntax(error: manifest::Error) -> SourceError {
    match &error.kind {
        kind if kind.is_limit() => fault!(Limit, "{error}"),
        ErrorKind::TagMismatch { tag, .. } => fault!(Invalid, "line {}: a value cannot be read as !!{tag}", error.line),
        _ => fault!(Invalid, "{error}"),
    }
}

/// The first document of a file that sets up a tool, such as `Chart.yaml`. Nothing if there is no such file.
pub(super) async fn read_settings(tree: &Tree, path: &TreePath) -> Result<Option<Value>> {
    let Some(file) = tree.file(path).await? else { return Ok(None) };
    let documents = documents(&file.read().await?).map_err(|error| error.within(path))?;
    Ok(Some(documents.into_iter().next().unwrap_or_default()))
}

pub(super) fn documents(bytes: &[u8]) -> Result<Vec<Value>> {
    let documents = manifest::parse(&text(bytes)?).into_result().map_err(syntax)?;
    Ok(documents.iter().map(Document::to_value).collect())
}

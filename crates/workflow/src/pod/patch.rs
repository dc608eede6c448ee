//! `podSpecPatch`: a strategic merge patch of the pod's spec, which here may also carry labels and annotations.
//!
//! Every key of a patch is applied, refused, or warned about by its path.

use serde_json::Value;
use tiphys_api::json::{FieldProblem, FieldProblemKind, Json};
use tiphys_api::k8s::{ObjectMeta, PodSpec};
use tiphys_api::patch::{self, Schema, strategic_merge};
use tiphys_api::{FieldPath, Segment, manifest};

use super::build::Tags;
use super::metadata::Section;
use super::{BuildError, PodRequest};

/// What stands for a tag while a patch is checked. A number parses wherever a tag can be, in quotes or not.
const TAG_STAND_IN: &str = "70717273";

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum PatchError {
    #[error("{0}")]
    Syntax(String),
    #[error(transparent)]
    Field(#[from] FieldProblem),
    #[error(transparent)]
    Merge(#[from] patch::PatchError),
}

/// A key of a patch that has no effect.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{path} is not applied: {kind}")]
pub struct PatchWarning {
    /// Within the patch.
    pub path: FieldPath,
    pub kind: PatchWarningKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PatchWarningKind {
    #[error("a pod's spec has no such field{}", suggestion.map(|field| format!("; did you mean {field:?}?")).unwrap_or_default())]
    UnknownField { suggestion: Option<&'static str> },
    #[error("the patch is itself the pod's spec, so its fields belong at the top")]
    SpecWrapper,
    #[error("of a pod's metadata, a patch can set only labels and annotations")]
    OtherMetadata,
    #[error("the controller relies on it")]
    Reserved,
}

/// Finds what is wrong with a patch as it is written, before any substitution.
///
/// A tag can stand for any text, so a patch that has one is only warned about, and only for keys that are spelt out.
pub fn check_patch(text: &str) -> Result<Vec<PatchWarning>, PatchError> {
    let mut warnings = Vec::new();
    let mut plain = String::new();
    let mut rest = 0;
    for tag in tiphys_template::tags(text) {
        plain.extend([&text[rest..tag.span.start], TAG_STAND_IN]);
        rest = tag.span.end;
    }
    plain.push_str(&text[rest..]);
    let read = Patch::read(&plain, &mut warnings);
    if rest == 0 {
        read?;
    }
    warnings.retain(|warning| !warning.path.to_string().contains(TAG_STAND_IN));
    Ok(warnings)
}

/// Applies the workflow's patch, then the template's.
pub(super) fn apply_all(
    request: &PodRequest<'_>,
    metadata: &mut ObjectMeta,
    spec: &mut PodSpec,
    tags: &mut Tags<'_, '_>,
    warnings: &mut Vec<String>,
) -> Result<(), BuildError> {
    let mut patched = None;
    for (level, text) in [("workflow", &request.spec.pod_spec_patch), ("template", &request.template.pod_spec_patch)] {
        if text.is_empty() {
            continue;
        }
        let mut found = Vec::new();
        Patch::read(&tags.fill_text("podSpecPatch", text)?, &mut found)
            .and_then(|patch| patch.apply(metadata, patched.get_or_insert_with(|| spec.to_json())))
            .map_err(|source| BuildError::Patch { level, source })?;
        warnings.extend(found.iter().map(|warning| format!("podSpecPatch of the {level}: {warning}")));
    }
    if let Some(patched) = patched {
        *spec = PodSpec::from_json(patched).map_err(|source| BuildError::Decode { part: "podSpecPatch", source })?;
    }
    Ok(())
}

struct Patch {
    spec: Value,
    /// A value of `None` removes the key.
    metadata: Vec<(Section, String, Option<String>)>,
}

impl Patch {
    /// Gathers all warnings even if it then fails.
    fn read(text: &str, warnings: &mut Vec<PatchWarning>) -> Result<Self, PatchError> {
        let mut spec = manifest::parse_value(text).map_err(|error| PatchError::Syntax(error.to_string()))?;
        let metadata = spec.as_object_mut().and_then(|fields| fields.remove("metadata")).unwrap_or_default();
        let metadata = read_metadata(metadata, warnings);
        check_spec(&mut spec, warnings)?;
        Ok(Self { spec, metadata: metadata? })
    }

    fn apply(self, metadata: &mut ObjectMeta, spec: &mut Value) -> Result<(), PatchError> {
        for (section, key, value) in self.metadata {
            match value {
                Some(value) => section.of(metadata).insert(key, value),
                None => section.of(metadata).remove(&key),
            };
        }
        Ok(strategic_merge(spec, &self.spec, Schema::PodSpec)?)
    }
}

fn check_spec(spec: &mut Value, warnings: &mut Vec<PatchWarning>) -> Result<(), FieldProblem> {
    let mut first_fault = None;
    for problem in PodSpec::from_json_with_problems(spec.clone()).1 {
        let kind = match &problem.kind {
            // A directive of the merge, such as `$patch`.
            FieldProblemKind::UnknownField { name, .. } if name.starts_with('$') => continue,
            FieldProblemKind::UnknownField { name, .. } if name == "spec" && problem.path.segments().len() == 1 => {
                PatchWarningKind::SpecWrapper
            }
            &FieldProblemKind::UnknownField { suggestion, .. } => PatchWarningKind::UnknownField { suggestion },
            FieldProblemKind::WrongCase { field, .. } => {
                respell(spec, &problem.path, field);
                continue;
            }
            _ => {
                first_fault.get_or_insert(problem);
                continue;
            }
        };
        warnings.push(PatchWarning { path: problem.path, kind });
    }
    first_fault.map_or(Ok(()), Err)
}

/// Go reads field names in any case, but the merge goes by their exact spelling.
fn respell(patch: &mut Value, path: &FieldPath, field: &str) -> Option<()> {
    let (Segment::Key(written), parents) = path.segments().split_last()? else { return None };
    let parent = parents.iter().try_fold(patch, |value, segment| match segment {
        Segment::Key(key) => value.get_mut(key),
        Segment::Index(index) => value.get_mut(index),
    });
    let fields = parent?.as_object_mut()?;
    let value = fields.remove(written)?;
    fields.entry(field).or_insert(value);
    Some(())
}

fn read_metadata(
    metadata: Value,
    warnings: &mut Vec<PatchWarning>,
) -> Result<Vec<(Section, String, Option<String>)>, FieldProblem> {
    let root = FieldPath::root().key("metadata");
    let mut edits = Vec::new();
    for (field, entries) in entries_of(metadata, &root)? {
        let path = root.key(&field);
        let Some(section) = Section::ALL.into_iter().find(|section| section.field() == field) else {
            warnings.push(PatchWarning { path, kind: PatchWarningKind::OtherMetadata });
            continue;
        };
        for (key, value) in entries_of(entries, &path)? {
            let path = path.key(&key);
            match value {
                _ if section.reserves(&key) => warnings.push(PatchWarning { path, kind: PatchWarningKind::Reserved }),
                Value::Null => edits.push((section, key, None)),
                Value::String(text) => edits.push((section, key, Some(text))),
                Value::Bool(_) | Value::Number(_) => edits.push((section, key, Some(value.to_string()))),
                Value::Array(_) | Value::Object(_) => return Err(invalid(path, "expected a string")),
            }
        }
    }
    Ok(edits)
}

fn entries_of(value: Value, path: &FieldPath) -> Result<serde_json::Map<String, Value>, FieldProblem> {
    match value {
        Value::Null => Ok(serde_json::Map::new()),
        Value::Object(entries) => Ok(entries),
        _ => Err(invalid(path.clone(), "expected an object")),
    }
}

fn invalid(path: FieldPath, why: &str) -> FieldProblem {
    FieldProblem { path, kind: FieldProblemKind::Invalid(why.to_owned()) }
}

//! Values crossing a template's edge: a caller's arguments, the inputs that they bind, and the outputs that come back.

use tiphys_api::workflow::{Arguments, Artifact, Inputs, Outputs, Parameter, ValueFrom};
use tiphys_template::Value;

use super::variables::{Rigour, View};
use crate::Library;

/// A caller's arguments with their tags filled in.
#[derive(Default)]
pub(super) struct Passed {
    arguments: Arguments,
    /// Parameters that were just an output of a skipped step. They count as not given.
    absent: Vec<String>,
}

pub(super) fn pass(arguments: &Arguments, view: &View<'_>, rigour: Rigour) -> Result<Passed, String> {
    let mut passed = Passed::default();
    for parameter in &arguments.parameters {
        if parameter.value.as_ref().is_some_and(|value| view.is_absent_optional(value)) {
            passed.absent.push(parameter.name.clone());
        } else {
            let mut parameter = parameter.clone();
            fill_parameter(&mut parameter, view, rigour)?;
            passed.arguments.parameters.push(parameter);
        }
    }
    for artifact in &arguments.artifacts {
        passed.arguments.artifacts.extend(resolve_artifact(artifact, view, rigour)?);
    }
    Ok(passed)
}

fn fill_parameter(parameter: &mut Parameter, view: &View<'_>, rigour: Rigour) -> Result<(), String> {
    let source = parameter.value_from.as_deref_mut();
    let (default, selector) = source.map_or((None, None), |it| (it.default.as_mut(), it.config_map_key_ref.as_mut()));
    let selector = selector.into_iter().flat_map(|selector| [&mut selector.name, &mut selector.key]);
    let mut texts = parameter.value.iter_mut().chain(default).chain(selector).chain([&mut parameter.name]);
    texts.try_for_each(|text| view.fill(text, rigour))?;
    // These are only for display once there is a value, so their tags may fail.
    let mut hints = parameter.default.iter_mut().chain(&mut parameter.enum_).chain(&mut parameter.description);
    hints.try_for_each(|text| view.fill(text, Rigour::Lenient))
}

/// `None` for an optional artifact whose source does not exist.
fn resolve_artifact(wanted: &Artifact, view: &View<'_>, rigour: Rigour) -> Result<Option<Artifact>, String> {
    let (source, found) = match (wanted.from_expression.as_str(), wanted.from.as_str()) {
        ("", "") => return view.typed(wanted, rigour).map(Some),
        ("", from) => (from, view.artifact_from(from)?),
        (expression, _) => (expression, view.artifact_from_expression(expression)?),
    };
    let Some(mut artifact) = found else {
        let missing = format!("artifact '{}': Unable to resolve {source}", wanted.name);
        return if wanted.optional { Ok(None) } else { Err(missing) };
    };
    artifact.name = view.text(&wanted.name, rigour)?.into_owned();
    artifact.global_name = view.text(&wanted.global_name, rigour)?.into_owned();
    artifact.optional |= wanted.optional;
    if !wanted.sub_path.is_empty() && artifact.location.has_location_or_key() {
        let tail = view.text(&wanted.sub_path, rigour)?;
        artifact.location.append_to_key(&tail).map_err(|why| format!("artifact '{}': subPath: {why}", wanted.name))?;
    }
    Ok(Some(artifact))
}

/// Gives each declared input its value: the argument, or else its own value, default or ConfigMap key.
///
/// `view` has the callee's local variables but no inputs yet.
pub(super) fn bind(declared: &Inputs, passed: Passed, view: &View<'_>, library: &Library) -> Result<Inputs, String> {
    let mut inputs = declared.clone();
    for input in &mut inputs.parameters {
        input.value = input.value.take().or_else(|| input.default.clone());
        if let Some(argument) = passed.arguments.parameter(&input.name) {
            input.value.clone_from(&argument.value);
            input.value_from = argument.value_from.clone().filter(|_| argument.value.is_none());
        }
        fill_parameter(input, view, Rigour::Lenient)?;
        if let Some(value) = input.value_from.as_deref().and_then(|source| from_config_map(source, library)) {
            let unreadable = |why| format!("unable to retrieve inputs.parameters.{} from ConfigMap: {why}", input.name);
            input.value = Some(value.map_err(unreadable)?);
        }
        if input.value.is_none() {
            let why = if passed.absent.contains(&input.name) {
                ": argument references an absent optional (skipped/omitted node output with no default)"
            } else {
                " was not supplied"
            };
            return Err(format!("inputs.parameters.{}{why}", input.name));
        }
    }
    for input in &mut inputs.artifacts {
        bind_artifact(input, passed.arguments.artifact(&input.name))?;
        *input = view.typed(input, Rigour::Lenient)?;
    }
    Ok(inputs)
}

fn from_config_map(source: &ValueFrom, library: &Library) -> Option<Result<String, String>> {
    let selector = source.config_map_key_ref.as_ref()?;
    let value = library.require_config_value(&selector.name, &selector.key);
    Some(value.or_else(|why| source.default.as_deref().ok_or(why)).map(str::to_owned))
}

fn bind_artifact(input: &mut Artifact, argument: Option<&Artifact>) -> Result<(), String> {
    match argument {
        Some(argument) if argument.location.has_location_or_key() => {
            *input = Artifact {
                path: std::mem::take(&mut input.path),
                mode: input.mode,
                recurse_mode: input.recurse_mode,
                optional: input.optional || argument.optional,
                ..argument.clone()
            };
            Ok(())
        }
        _ if input.optional || input.location.has_location_or_key() => Ok(()),
        Some(_) => Err(format!("inputs.artifacts.{} missing location information", input.name)),
        None => Err(format!("inputs.artifacts.{} was not supplied", input.name)),
    }
}

/// Fills in the tags that are left in bound inputs, such as those that name another input.
pub(super) fn refill(inputs: &Inputs, view: &View<'_>, rigour: Rigour) -> Result<Inputs, String> {
    let mut parameters = inputs.parameters.clone();
    parameters.iter_mut().try_for_each(|parameter| fill_parameter(parameter, view, rigour))?;
    let artifacts = inputs.artifacts.iter().map(|artifact| view.typed(artifact, rigour));
    Ok(Inputs { parameters, artifacts: artifacts.collect::<Result<_, _>>()? })
}

/// The outputs of a steps or DAG template, taken from its steps.
pub(super) fn collect(declared: &Outputs, view: &View<'_>) -> Result<Outputs, String> {
    let mut outputs = Outputs::default();
    for parameter in &declared.parameters {
        let value =
            output_value(parameter, view).map_err(|why| format!("output parameter {:?}: {why}", parameter.name));
        let global_name = view.text(&parameter.global_name, Rigour::Final)?.into_owned();
        outputs.parameters.push(Parameter { value: Some(value?), value_from: None, global_name, ..parameter.clone() });
    }
    for artifact in declared.artifacts.iter().filter(|it| !it.from.is_empty() || !it.from_expression.is_empty()) {
        outputs.artifacts.extend(resolve_artifact(artifact, view, Rigour::Final)?);
    }
    Ok(outputs)
}

fn output_value(parameter: &Parameter, view: &View<'_>) -> Result<String, String> {
    let Some(source) = &parameter.value_from else {
        let value = parameter.value.as_ref().ok_or("it must have a valueFrom")?;
        return Ok(view.text(value, Rigour::Final)?.into_owned());
    };
    let value = if source.expression.is_empty() {
        view.reference(&source.parameter)
    } else {
        view.evaluate(&source.expression).and_then(|value| match value {
            Value::Nil => Err(format!("expression `{}` has no value", source.expression)),
            value => Ok(value.to_go_string()),
        })
    };
    match (value, &source.default) {
        (Err(_), Some(default)) => Ok(view.text(default, Rigour::Final)?.into_owned()),
        (value, _) => value,
    }
}

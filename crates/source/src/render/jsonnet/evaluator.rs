//! The child process that evaluates Jsonnet.

use std::collections::{BTreeMap, HashMap};
use std::process::ExitCode;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rsjsonnet_lang::arena::Arena;
use rsjsonnet_lang::interner::InternedStr;
use rsjsonnet_lang::program::{
    Callbacks, EvalError, EvalStackTraceItem, ImportError, NativeError, Program, Thunk, Value,
};
use rsjsonnet_lang::span::{SpanContextId, SpanId};
use serde::{Deserialize, Serialize};

use super::complaint::{self, Complaint};

/// In the working folder.
pub(super) const OUTPUT_FILE: &str = "output.json";
/// This evaluator counts more frames for the same code than Go's, which allows 500.
const MAX_STACK: usize = 5_000;

#[derive(Clone, Default, Hash, Serialize, Deserialize)]
pub(super) struct Task {
    /// The first is evaluated.
    pub units: Vec<Unit>,
    pub external: BTreeMap<String, Variable>,
    pub arguments: BTreeMap<String, Variable>,
}

#[derive(Clone, Default, Hash, Serialize, Deserialize)]
pub(super) struct Unit {
    pub name: String,
    /// In base64.
    pub content: String,
    /// For each path as it is written, a unit or the reason that there is none.
    pub imports: BTreeMap<String, Result<usize, String>>,
}

#[derive(Clone, Hash, Serialize, Deserialize)]
pub(super) enum Variable {
    Text(String),
    Code(usize),
}

/// The whole of the process that [`crate::Options::jsonnet_command`] starts. It takes its task from standard input.
pub fn evaluate_jsonnet() -> ExitCode {
    let task = serde_json::from_reader(std::io::stdin().lock()).map_err(|error| format!("no task: {error}"));
    let json = task.and_then(|task| evaluate(&task));
    match json.and_then(|json| std::fs::write(OUTPUT_FILE, json).map_err(|error| error.to_string())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(complaint) => {
            eprintln!("{complaint}");
            ExitCode::FAILURE
        }
    }
}

fn evaluate(task: &Task) -> Result<String, String> {
    let arena = Arena::new();
    let mut program = Program::new(&arena);
    program.set_max_stack(MAX_STACK);
    let mut units = Units { task, loaded: HashMap::new(), contexts: HashMap::new(), failed_import: None };
    for (name, value) in units.variables(&mut program, &task.external)? {
        program.add_ext_var(name, &value);
    }
    let arguments = units.variables(&mut program, &task.arguments)?;
    let main = units.load(&mut program, 0)?;
    let mut value = program.eval_value(&main, &mut units);
    if value.as_ref().is_ok_and(Value::is_function) {
        value = program.eval_call(&main, &[], &arguments, &mut units);
    }
    let json = value.and_then(|value| program.manifest_json(&value, false));
    json.map_err(|error| units.explain(&program, error))
}

struct Units<'t, 'p> {
    task: &'t Task,
    loaded: HashMap<usize, Thunk<'p>>,
    contexts: HashMap<SpanContextId, usize>,
    /// The library's own error has no room for the reason.
    failed_import: Option<String>,
}

impl<'p> Units<'_, 'p> {
    fn variables(
        &mut self,
        program: &mut Program<'p>,
        variables: &BTreeMap<String, Variable>,
    ) -> Result<Vec<(InternedStr<'p>, Thunk<'p>)>, String> {
        let load = |(name, variable): (&String, &Variable)| {
            let value = match variable {
                Variable::Text(text) => program.value_to_thunk(&Value::string(text)),
                Variable::Code(unit) => self.load(program, *unit)?,
            };
            Ok((program.intern_str(name), value))
        };
        variables.iter().map(load).collect()
    }

    fn content(&self, unit: usize) -> Vec<u8> {
        self.task.units.get(unit).and_then(|unit| BASE64_STANDARD.decode(&unit.content).ok()).unwrap_or_default()
    }

    fn load(&mut self, program: &mut Program<'p>, unit: usize) -> Result<Thunk<'p>, String> {
        if let Some(loaded) = self.loaded.get(&unit) {
            return Ok(loaded.clone());
        }
        let (code, name) = (self.content(unit), self.task.units.get(unit).map_or("", |unit| &unit.name));
        let (context, _) = program.span_manager_mut().insert_source_context(code.len());
        self.contexts.insert(context, unit);
        let loaded = program.load_source(context, &code, true, name);
        let loaded = loaded.map_err(|error| self.locate(program, complaint::of_loading(error)))?;
        self.loaded.insert(unit, loaded.clone());
        Ok(loaded)
    }

    fn imported(&mut self, program: &Program<'p>, from: SpanId, path: &str) -> Result<usize, ImportError> {
        let importer = self.contexts.get(&program.span_manager().get_span(from).0).ok_or(ImportError)?;
        let found = self.task.units[*importer].imports.get(path).ok_or(ImportError)?;
        found.clone().map_err(|reason| {
            let message = format!("couldn't open import {path:?}: {reason}");
            self.failed_import = Some(self.locate(program, Complaint { message, places: vec![from] }));
            ImportError
        })
    }

    fn explain(&mut self, program: &Program<'p>, error: EvalError) -> String {
        self.failed_import.take().unwrap_or_else(|| self.locate(program, complaint::of_evaluation(error)))
    }

    /// Puts before the message its first place that is not in the standard library.
    fn locate(&self, program: &Program<'p>, Complaint { message, places }: Complaint) -> String {
        let place = places.into_iter().find_map(|place| {
            let (context, start, _) = program.span_manager().get_span(place);
            let unit = *self.contexts.get(&context)?;
            let line = self.content(unit).iter().take(start).filter(|&&byte| byte == b'\n').count() + 1;
            Some(format!("{}:{line}: ", self.task.units.get(unit)?.name))
        });
        place.unwrap_or_default() + &message
    }
}

impl<'p> Callbacks<'p> for Units<'_, 'p> {
    fn import(&mut self, program: &mut Program<'p>, from: SpanId, path: &str) -> Result<Thunk<'p>, ImportError> {
        let unit = self.imported(program, from, path)?;
        self.load(program, unit).map_err(|complaint| {
            self.failed_import = Some(complaint);
            ImportError
        })
    }

    fn import_str(&mut self, program: &mut Program<'p>, from: SpanId, path: &str) -> Result<String, ImportError> {
        Ok(String::from_utf8_lossy(&self.import_bin(program, from, path)?).into_owned())
    }

    fn import_bin(&mut self, program: &mut Program<'p>, from: SpanId, path: &str) -> Result<Vec<u8>, ImportError> {
        self.imported(program, from, path).map(|unit| self.content(unit))
    }

    /// A trace may show a Secret's value, and would end up in an error.
    fn trace(&mut self, _: &mut Program<'p>, _message: &str, _: &[EvalStackTraceItem]) {}

    fn native_call(
        &mut self,
        _: &mut Program<'p>,
        _: InternedStr<'p>,
        _: &[Value<'p>],
    ) -> Result<Value<'p>, NativeError> {
        Err(NativeError)
    }
}

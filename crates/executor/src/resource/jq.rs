//! `jqFilter`, by jaq, within a budget of steps and stack.

use std::cell::Cell;
use std::{panic, thread};

use jaq_core::data::{DataT, HasLut};
use jaq_core::load::{Arena, File, Loader};
use jaq_core::{Compiler, Ctx, Filter, Lut, Vars};
use jaq_json::Val;
use serde_json::Value;
use tiphys_template::go;

use crate::outputs::MAX_PARAMETER_BYTES;

const MAX_FILTER_BYTES: usize = 16 << 10;
const MAX_STEPS: u32 = 5_000_000;
/// How much stack the filter's own recursion may take.
const MAX_RECURSION_BYTES: usize = 32 << 20;
/// Address space rather than memory. It also covers jaq's parser, and the deepest value that the steps can build.
const STACK_BYTES: usize = 1 << 30;

/// jaq's `range` takes no steps, and its `del` differs from jq's on a missing parent and on several items of a list.
const PRELUDE: &str = "
    def range($from; $to; $by):
        if $by > 0 then $from | while(. < $to; . + $by) elif $by < 0 then $from | while(. > $to; . + $by) else empty end;
    def range($from; $to): range($from; $to; 1);
    def range($to): range(0; $to; 1);
    def del(f): reduce ([path(f)] | unique | reverse)[] as $path (.;
        if getpath($path[:-1]) == null then . else delpaths([$path]) end);
";

pub(super) fn check(filter: &str) -> Result<(), String> {
    on_own_stack(|| compile(filter).map(drop))
}

/// As in Argo: one line for each output, a string as it is and anything else as JSON.
pub(super) fn evaluate(filter: &str, input: &Value) -> Result<String, String> {
    on_own_stack(|| {
        let filter = compile(filter)?;
        let input = jaq_json::read::parse_single(input.to_string().as_bytes()).map_err(|error| error.to_string())?;
        let steps = Cell::new(0);
        let meter = Meter { lut: &filter.lut, steps: &steps, stack_start: (&raw const steps).addr() };
        let mut lines = String::new();
        for output in filter.id.run::<Metered>((Ctx::new(meter, Vars::new([])), input)) {
            let output =
                output.map_err(|ending| ending.get_err().map_or("halted".into(), |error| error.to_string()))?;
            match serde_json::from_str(&output.to_string())
                .map_err(|error| format!("an output is not JSON: {error}"))?
            {
                Value::String(text) => lines.push_str(&text),
                other => lines.push_str(&go::to_json(&other)),
            }
            lines.push('\n');
            if lines.len() > MAX_PARAMETER_BYTES {
                return Err(format!("the output is larger than the limit of {} MiB", MAX_PARAMETER_BYTES >> 20));
            }
        }
        Ok(lines.trim().to_owned())
    })
}

fn compile(filter: &str) -> Result<Filter<Metered>, String> {
    if filter.len() > MAX_FILTER_BYTES {
        return Err(format!("the filter is longer than the limit of {} KiB", MAX_FILTER_BYTES >> 10));
    }
    let (arena, code) = (Arena::default(), format!("{PRELUDE}{filter}"));
    let definitions = jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs());
    let modules = Loader::new(definitions).load(&arena, File { code: &code, path: () });
    let modules = modules.map_err(|_| format!("{filter:?} is not a valid filter"))?;
    // The environment is the executor's or, in a local run, the user's.
    let functions = jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs()).filter(|(name, ..)| *name != "env");
    Compiler::default().with_funs(functions).compile(modules).map_err(|errors| {
        let undefined = errors.iter().flat_map(|(_, undefined)| undefined);
        Vec::from_iter(undefined.map(|(name, what)| format!("{} {name} is not defined", what.as_str()))).join(", ")
    })
}

fn on_own_stack<T: Send>(work: impl FnOnce() -> Result<T, String> + Send) -> Result<T, String> {
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        worker.map_err(|error| error.to_string())?.join().unwrap_or_else(|reason| {
            Err(reason.downcast::<String>().map_or("the filter could not be evaluated".into(), |reason| *reason))
        })
    })
}

struct Metered;

impl DataT for Metered {
    type V<'a> = Val;
    type Data<'a> = Meter<'a>;
}

#[derive(Clone)]
struct Meter<'a> {
    lut: &'a Lut<Metered>,
    steps: &'a Cell<u32>,
    stack_start: usize,
}

impl<'a> HasLut<'a, Metered> for Meter<'a> {
    /// jaq calls this for every term that it runs. It has no way to be stopped, so its thread is unwound.
    fn lut(&self) -> &'a Lut<Metered> {
        let steps = self.steps.get() + 1;
        self.steps.set(steps);
        if steps > MAX_STEPS {
            panic::resume_unwind(Box::new(format!("the filter takes more than the limit of {MAX_STEPS} steps")));
        }
        if self.stack_start.abs_diff((&raw const steps).addr()) > MAX_RECURSION_BYTES {
            let limit = MAX_RECURSION_BYTES >> 20;
            panic::resume_unwind(Box::new(format!("the filter recurses beyond the limit of {limit} MiB of stack")));
        }
        self.lut
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn output(filter: &str) -> Result<String, String> {
        evaluate(filter, &json!({"a": [1, "two", {"b": null}], "text": "{\"z\": 1, \"y\": \"<\"}"}))
    }

    #[test]
    fn outputs_are_lines_of_text_or_of_gos_json() {
        assert_eq!(output(".a[]").unwrap(), "1\ntwo\n{\"b\":null}");
        assert_eq!(output(".text | fromjson").unwrap(), r#"{"y":"\u003c","z":1}"#);
        assert_eq!(output(".no.such").unwrap(), "null");
        assert_eq!(
            output("del(.a[0, 1], .no.such, .text) | ., [range(3)]").unwrap(),
            "{\"a\":[{\"b\":null}]}\n[0,1,2]"
        );
    }

    #[test]
    fn faults_are_named() {
        assert_eq!(check(".a |").unwrap_err(), r#"".a |" is not a valid filter"#);
        assert_eq!(check("env").unwrap_err(), "filter env is not defined");
        assert!(output(".a.b").unwrap_err().contains("cannot index"));
        assert_eq!(output("halt").unwrap_err(), "halted");
    }

    #[test]
    fn a_filter_that_never_ends_meets_a_limit() {
        assert!(output("def f: 1 + f; f").unwrap_err().contains("of stack"));
        assert!(output("[range(1e12)]").unwrap_err().contains("limit of"));
    }
}

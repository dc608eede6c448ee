//! jq filters, by jaq, within a budget of steps and stack.

use std::cell::Cell;
use std::{panic, thread};

use jaq_core::data::{DataT, HasLut};
use jaq_core::load::{Arena, File, Loader};
use jaq_core::{Compiler, Ctx, Lut, Vars};
use jaq_json::Val;
use serde_json::Value;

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

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the filter is longer than the limit of {} KiB", MAX_FILTER_BYTES >> 10)]
    TooLong,
    #[error("{0:?} is not a valid filter")]
    Syntax(String),
    #[error("{0}")]
    Undefined(String),
    /// The filter raised an error. The message may quote the input.
    #[error("{0}")]
    Raised(String),
    #[error("the filter takes more than the limit of {MAX_STEPS} steps")]
    TooManySteps,
    #[error("the filter recurses beyond the limit of {} MiB of stack", MAX_RECURSION_BYTES >> 20)]
    TooDeep,
    #[error("the output is larger than the limit of {} MiB", .0 >> 20)]
    TooLarge(usize),
    #[error("the filter could not be evaluated")]
    Broken,
}

pub struct Filter(jaq_core::Filter<Metered>);

impl Filter {
    pub fn compile(filter: &str) -> Result<Self, Error> {
        if filter.len() > MAX_FILTER_BYTES {
            return Err(Error::TooLong);
        }
        on_own_stack(|| {
            let (arena, code) = (Arena::default(), format!("{PRELUDE}{filter}"));
            let definitions = jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs());
            let modules = Loader::new(definitions).load(&arena, File { code: &code, path: () });
            let modules = modules.map_err(|_| Error::Syntax(filter.to_owned()))?;
            // The environment is this program's, and none of the filter's business.
            let functions = jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs());
            let compiler = Compiler::default().with_funs(functions.filter(|(name, ..)| *name != "env"));
            compiler.compile(modules).map(Self).map_err(|errors| {
                let undefined = errors.iter().flat_map(|(_, undefined)| undefined);
                let names = undefined.map(|(name, what)| format!("{} {name} is not defined", what.as_str()));
                Error::Undefined(Vec::from_iter(names).join(", "))
            })
        })
    }

    /// Every output, if together they take at most `max_bytes` as JSON.
    pub fn run(&self, input: &Value, max_bytes: usize) -> Result<Vec<Value>, Error> {
        on_own_stack(|| {
            let input = jaq_json::read::parse_single(input.to_string().as_bytes()).map_err(|_| Error::Broken)?;
            let steps = Cell::new(0);
            let meter = Meter { lut: &self.0.lut, steps: &steps, stack_start: (&raw const steps).addr() };
            let (mut outputs, mut bytes) = (Vec::new(), 0);
            for output in self.0.id.run::<Metered>((Ctx::new(meter, Vars::new([])), input)) {
                let raised = output.map_err(|end| end.get_err().map_or("halted".into(), |error| error.to_string()));
                let text = raised.map_err(Error::Raised)?.to_string();
                bytes += text.len();
                if bytes > max_bytes {
                    return Err(Error::TooLarge(max_bytes));
                }
                let output = serde_json::from_str(&text);
                outputs.push(output.map_err(|error| Error::Raised(format!("an output is not JSON: {error}")))?);
            }
            Ok(outputs)
        })
    }
}

fn on_own_stack<T: Send>(work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let outcome = worker.map_err(|_| Error::Broken)?.join();
        outcome.unwrap_or_else(|reason| Err(reason.downcast().map_or(Error::Broken, |error| *error)))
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
            panic::resume_unwind(Box::new(Error::TooManySteps));
        }
        if self.stack_start.abs_diff((&raw const steps).addr()) > MAX_RECURSION_BYTES {
            panic::resume_unwind(Box::new(Error::TooDeep));
        }
        self.lut
    }
}

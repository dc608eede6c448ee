//! jq filters, by jaq, within a budget of steps, stack and data.

mod budget;
mod library;
mod value;

use std::cell::Cell;
use std::thread;

use jaq_core::data::{DataT, HasLut};
use jaq_core::load::{Arena, File, Loader};
use jaq_core::{Compiler, Ctx, Lut, Vars};
use serde_json::Value;

use self::budget::stop;
use self::value::Paid;

const MAX_FILTER_BYTES: usize = 16 << 10;
const MAX_STEPS: u32 = 5_000_000;
/// All that a filter makes, compares and prints, whether or not it keeps it.
const MAX_DATA_BYTES: usize = 256 << 20;
const MAX_VALUE_DEPTH: usize = 1_000;
/// How much stack the filter's own recursion may take.
const MAX_RECURSION_BYTES: usize = 32 << 20;
/// Address space rather than memory. It also covers jaq's parser, and the deepest value that the steps can build.
const STACK_BYTES: usize = 1 << 30;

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
    #[error("the filter handles more than the limit of {} MiB of data", MAX_DATA_BYTES >> 20)]
    TooMuchData,
    #[error("the filter uses a value that nests deeper than the limit of {MAX_VALUE_DEPTH} levels")]
    TooNested,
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
            let arena = Arena::default();
            let modules = Loader::new(library::definitions()).load(&arena, File { code: filter, path: () });
            let modules = modules.map_err(|_| Error::Syntax(filter.to_owned()))?;
            let compiler = Compiler::default().with_funs(library::functions());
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
            let input = Paid(library::converted(input));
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
    type V<'a> = Paid;
    type Data<'a> = Meter<'a>;
}

#[derive(Clone)]
struct Meter<'a> {
    lut: &'a Lut<Metered>,
    steps: &'a Cell<u32>,
    stack_start: usize,
}

impl<'a> HasLut<'a, Metered> for Meter<'a> {
    /// jaq calls this for every term that it runs.
    fn lut(&self) -> &'a Lut<Metered> {
        let steps = self.steps.get() + 1;
        self.steps.set(steps);
        if steps > MAX_STEPS {
            stop(Error::TooManySteps);
        }
        if self.stack_start.abs_diff((&raw const steps).addr()) > MAX_RECURSION_BYTES {
            stop(Error::TooDeep);
        }
        self.lut
    }
}

//! The builtins that evaluate their second argument once for each item of a list.

use std::collections::BTreeMap;

use super::ast::{Arithmetic, Node};
use super::machine::{Iteration, Machine};
use super::operators;
use crate::Value;
use crate::error::{Result, invalid};
use crate::function::check_count;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Predicate {
    All,
    Any,
    None,
    One,
    Count,
    Filter,
    Find,
    FindIndex,
    FindLast,
    FindLastIndex,
    Map,
    Sum,
    GroupBy,
    SortBy,
    Reduce,
}

impl Predicate {
    pub(super) fn named(name: &str) -> Option<Self> {
        Some(match name {
            "all" => Self::All,
            "any" => Self::Any,
            "none" => Self::None,
            "one" => Self::One,
            "count" => Self::Count,
            "filter" => Self::Filter,
            "find" => Self::Find,
            "findIndex" => Self::FindIndex,
            "findLast" => Self::FindLast,
            "findLastIndex" => Self::FindLastIndex,
            "map" => Self::Map,
            "sum" => Self::Sum,
            "groupBy" => Self::GroupBy,
            "sortBy" => Self::SortBy,
            "reduce" => Self::Reduce,
            _ => return None,
        })
    }

    pub(super) fn check_count(self, name: &str, count: usize) -> Result<()> {
        let allowed = match self {
            Self::Count | Self::Sum => 1..=2,
            Self::SortBy | Self::Reduce => 2..=3,
            _ => 2..=2,
        };
        check_count(name, allowed, count)
    }

    pub(super) fn has_fixed_type(self) -> bool {
        !matches!(self, Self::Find | Self::FindLast | Self::Sum | Self::Reduce)
    }
}

impl Machine<'_> {
    /// `arguments` are those after the list.
    pub(super) fn iterate(&mut self, predicate: Predicate, list: &Value, arguments: &[Node]) -> Result<Value> {
        let items = list.as_list().ok_or_else(|| invalid!("cannot iterate over {}", list.type_name()))?;
        let extra = arguments.get(1).map(|extra| self.evaluate(extra)).transpose()?;
        let outer = std::mem::take(&mut self.iteration);
        let result = Loop { machine: self, items, body: arguments.first() }.run(predicate, extra);
        self.iteration = outer;
        self.context.admit(result?)
    }
}

struct Loop<'l, 'm> {
    machine: &'l mut Machine<'m>,
    items: &'l [Value],
    /// With none, each item stands for itself.
    body: Option<&'l Node>,
}

impl Loop<'_, '_> {
    fn run(mut self, predicate: Predicate, extra: Option<Value>) -> Result<Value> {
        let items = self.items;
        let (forwards, backwards) = (0..items.len(), (0..items.len()).rev());
        Ok(match predicate {
            Predicate::All => self.position(forwards, false)?.is_none().into(),
            Predicate::Any => self.position(forwards, true)?.is_some().into(),
            Predicate::None => self.position(forwards, true)?.is_none().into(),
            Predicate::One => (self.passing()?.len() == 1).into(),
            Predicate::Count => self.passing()?.len().into(),
            Predicate::Filter => self.passing()?.into(),
            Predicate::Find => self.position(forwards, true)?.map(|index| &items[index]).into(),
            Predicate::FindIndex => self.position(forwards, true)?.into(),
            Predicate::FindLast => self.position(backwards, true)?.map(|index| &items[index]).into(),
            Predicate::FindLastIndex => self.position(backwards, true)?.into(),
            Predicate::Map => self.results()?.into(),
            Predicate::Sum => (self.results()?.iter())
                .try_fold(Value::Int(0), |sum, term| operators::arithmetic(&sum, Arithmetic::Add, term))?,
            Predicate::GroupBy => self.groups()?,
            Predicate::SortBy => {
                operators::sort(self.keys()?.into_iter().zip(items.iter().cloned()).collect(), extra.as_ref())?
            }
            Predicate::Reduce => self.reduce(extra)?,
        })
    }

    fn apply(&mut self, index: usize, accumulator: Value) -> Result<Value> {
        let item = self.items[index].clone();
        let Some(body) = self.body else { return self.machine.context.spend(1).map(|()| item) };
        self.machine.iteration = Iteration { item, index, accumulator };
        self.machine.evaluate(body)
    }

    fn test(&mut self, index: usize) -> Result<bool> {
        operators::truth(&self.apply(index, Value::Nil)?)
    }

    fn position(&mut self, indices: impl Iterator<Item = usize>, wanted: bool) -> Result<Option<usize>> {
        for index in indices {
            if self.test(index)? == wanted {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    fn passing(&mut self) -> Result<Vec<Value>> {
        let mut passing = Vec::new();
        for (index, item) in self.items.iter().enumerate() {
            if self.test(index)? {
                passing.push(item.clone());
            }
        }
        Ok(passing)
    }

    fn results(&mut self) -> Result<Vec<Value>> {
        (0..self.items.len()).map(|index| self.apply(index, Value::Nil)).collect()
    }

    /// Results that will be read in full.
    fn keys(&mut self) -> Result<Vec<Value>> {
        let keys = self.results()?;
        keys.iter().try_for_each(|key| self.machine.context.spend_on(key))?;
        Ok(keys)
    }

    fn groups(&mut self) -> Result<Value> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (key, item) in self.keys()?.iter().zip(self.items) {
            groups.entry(operators::key(key).into_owned()).or_default().push(item.clone());
        }
        Ok(Value::map(groups))
    }

    fn reduce(&mut self, initial: Option<Value>) -> Result<Value> {
        let (start, initial) = match (initial, self.items.first()) {
            (Some(initial), _) => (0, initial),
            (None, Some(first)) => (1, first.clone()),
            (None, None) => return Err(invalid!("reduce of an empty list with no initial value")),
        };
        (start..self.items.len()).try_fold(initial, |accumulator, index| self.apply(index, accumulator))
    }
}

//! What one run may spend. It is counted, never timed, so a busy machine gives the same verdict as an idle one.

use std::cell::Cell;
use std::rc::Rc;

use mlua::{Function, HookTriggers, Lua, VmState};

pub(super) const MAX_STEPS: u64 = 5_000_000;
/// All that a run allocates, beyond its inputs.
pub(super) const MAX_MEMORY: usize = 64 << 20;

const INSTRUCTIONS_PER_CHECK: u32 = 1_000;
/// One instruction can read a whole string, and no string is longer than the most that was allocated between two
/// checks. So each instruction counts once more for every so many bytes of that.
const BYTES_PER_SURCHARGE: usize = 32 << 10;

/// The steps spent so far.
#[derive(Clone, Default)]
pub(super) struct Budget(Rc<Cell<u64>>);

impl Budget {
    /// Counts from here on.
    pub(super) fn enforce(lua: &Lua) -> mlua::Result<Self> {
        // With nothing collected, the limit on memory also bounds the time spent on building strings and tables.
        lua.gc_stop();
        let inputs = lua.used_memory();
        lua.set_memory_limit(inputs + MAX_MEMORY)?;

        let budget = Self::default();
        let (counted, allocated, largest) = (budget.clone(), Cell::new(inputs), Cell::new(0));
        lua.set_hook(HookTriggers::new().every_nth_instruction(INSTRUCTIONS_PER_CHECK), move |lua, _| {
            let growth = lua.used_memory().saturating_sub(allocated.replace(lua.used_memory()));
            largest.set(largest.get().max(growth));
            let weight = 1 + largest.get() / BYTES_PER_SURCHARGE;
            counted.charge(u64::from(INSTRUCTIONS_PER_CHECK) * weight as u64).map(|()| VmState::Continue)
        })?;
        Ok(budget)
    }

    pub(super) fn is_spent(&self) -> bool {
        self.0.get() > MAX_STEPS
    }

    /// Once this has failed, it always does.
    pub(super) fn charge(&self, steps: u64) -> mlua::Result<()> {
        self.0.set(self.0.get().saturating_add(steps));
        if self.is_spent() { Err(mlua::Error::runtime("out of steps")) } else { Ok(()) }
    }

    /// [`Budget::charge`] for the prelude, which bills the work of library functions that run no instructions.
    pub(super) fn charge_function(&self, lua: &Lua) -> mlua::Result<Function> {
        let budget = self.clone();
        lua.create_function(move |_, steps: f64| budget.charge(steps as u64))
    }
}

//! Empty values, choices and types.

use crate::Value;
use crate::error::invalid;
use crate::function::{Function, ok};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::variadic("default", 1, |call| ok(call.any(usize::from(!call.any(1).is_zero())))).constant_time(),
    Function::new("empty", 1, |call| ok(call.any(0).is_zero())).constant_time(),
    Function::variadic("coalesce", 0, |call| ok(call.arguments.iter().find(|value| !value.is_zero()))).constant_time(),
    Function::variadic("all", 0, |call| ok(!call.arguments.iter().any(Value::is_zero))).constant_time(),
    Function::variadic("any", 0, |call| ok(!call.arguments.iter().all(Value::is_zero))).constant_time(),
    Function::new("ternary", 3, |call| match call.any(2) {
        Value::Bool(condition) => ok(call.any(usize::from(!condition))),
        Value::Nil if call.nil_is_zero => ok(call.any(1)),
        _ => Err(call.mismatch(2, "a bool")),
    })
    .constant_time(),
    Function::new("fail", 1, |call| Err(invalid!("{}", call.str(0)?))),
    Function::new("deepCopy", 1, |call| ok(call.any(0))),
    Function::new("deepEqual", 2, |call| ok(call.any(0) == call.any(1))),
    Function::new("typeOf", 1, |call| ok(call.any(0).type_name())),
    Function::new("typeIs", 2, |call| ok(call.str(0)? == call.any(1).type_name())),
    Function::new("typeIsLike", 2, |call| {
        let name = call.any(1).type_name();
        ok([name, name.trim_start_matches('*')].contains(&call.str(0)?))
    }),
    Function::new("kindOf", 1, |call| ok(kind(call.any(0)))),
    Function::new("kindIs", 2, |call| ok(call.str(0)? == kind(call.any(1)))),
];

/// Go's `reflect.Kind`.
fn kind(value: &Value) -> &'static str {
    match value {
        Value::Nil => "invalid",
        Value::Bool(_) | Value::Int(_) | Value::Float(_) | Value::String(_) => value.type_name(),
        Value::List(_) | Value::Bytes(_) => "slice",
        Value::Map(_) => "map",
        Value::Time(_) => "struct",
        Value::Duration(_) => "int64",
        Value::Month(_) | Value::Weekday(_) => "int",
        Value::Zone(_) | Value::Version(_) => "ptr",
    }
}

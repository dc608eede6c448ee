//! The crate's behaviour, through its public interface.

mod ambient;
mod budgets;
mod gotemplate;
mod scopes;
mod substitution;
mod tables;

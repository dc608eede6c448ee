//! The crate's behaviour, through its public interface.

mod ambient;
mod budgets;
mod gotemplate;
mod jq;
mod scopes;
mod substitution;
mod tables;

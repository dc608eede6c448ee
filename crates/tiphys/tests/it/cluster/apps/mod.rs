//! Applications on a real cluster.

mod harness;
mod health;
mod verbs;

//! Each user verb, once.

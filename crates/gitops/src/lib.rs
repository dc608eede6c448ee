//! Tracking, diff, health, sync plans and project rules.

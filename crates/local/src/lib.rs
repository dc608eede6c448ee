//! Runs Pods on this machine.

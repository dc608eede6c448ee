//! Runs pods, built from templates by the real pod builder, on each runtime.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used, reason = "a test fails by panicking, in its helpers too")]

mod bench;
mod docker;
mod every_runtime;
mod interpreter;
mod podman;
mod process;
mod sandbox;

/// The test harness owns `main`, so the runtimes' helpers are entered before it.
#[allow(unsafe_code, reason = "the section holds exactly what it is meant to: a C function without arguments")]
#[unsafe(link_section = ".init_array")]
#[used]
static REENTER: extern "C" fn() = {
    extern "C" fn reenter() {
        tiphys_local::reenter_if_asked();
    }
    reenter
};

/// A machine may lack what a test needs, but CI must not.
fn skip(reason: &str) {
    assert!(std::env::var("CI").as_deref() != Ok("true"), "cannot run this test: {reason}");
    // Written directly, since the harness hides what a passing test prints.
    let _ = std::io::Write::write_all(&mut std::io::stderr(), format!("skipped: {reason}\n").as_bytes());
}

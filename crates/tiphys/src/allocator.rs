//! The C library's allocator would take a third of a busy controller's time.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// To stay small, the allocator turns transparent huge pages off for the process, and children inherit that. Local steps
/// are such children, so it is undone wherever there may be any.
pub(crate) fn leave_huge_pages_to_steps() {
    #[cfg(target_os = "linux")]
    if std::env::args_os().nth(1).is_none_or(|verb| verb != "controller" && verb != "executor") {
        _ = rustix::thread::disable_transparent_huge_pages(false);
    }
}

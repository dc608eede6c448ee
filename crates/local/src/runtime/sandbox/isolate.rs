//! The system calls that turn a fresh process into a sandbox.
#![allow(unsafe_code, reason = "unshare, fork and mount_setattr have no safe wrappers")]

use std::ffi::CString;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::mount::{self, MountFlags, MountPropagationFlags, UnmountFlags};
use rustix::process::{self, DumpableBehavior, Pid};
use rustix::thread::{self, CapabilitySet, CapabilitySets, UnshareFlags};

use super::protocol::{Access, Launch};
use crate::error::Doing;
use crate::view::rebase;

/// Files of `/proc` that change the host, and that the host's root may write with no capability at all.
const KERNEL_CONTROLS: [&str; 7] = ["sys", "sysrq-trigger", "irq", "bus", "fs", "acpi", "scsi"];

/// What lets an image's root use any file in its container. Here that means files that are the user's own.
const FILE_CAPABILITIES: CapabilitySet =
    CapabilitySet::CHOWN.union(CapabilitySet::DAC_OVERRIDE).union(CapabilitySet::FOWNER);

pub(super) enum Side {
    /// Still among the host's processes, as the parent of `first`.
    Outside { first: Pid },
    /// Process 1 of the sandbox.
    Inside,
}

/// Enters new namespaces and forks, since only a child can join a new process namespace.
pub(super) fn enter_namespaces(launch: &Launch) -> io::Result<Side> {
    let (user, group) = (process::geteuid().as_raw(), process::getegid().as_raw());
    let namespaces = UnshareFlags::NEWUSER
        | UnshareFlags::NEWNS
        | UnshareFlags::NEWPID
        | UnshareFlags::NEWUTS
        | UnshareFlags::NEWIPC;
    // SAFETY: the hazard of `unshare` is `FILES`, which takes descriptors from other threads. It is not asked for.
    unsafe { thread::unshare_unsafe(namespaces) }.doing("create a user namespace")?;
    fs::write("/proc/self/setgroups", "deny")
        .and_then(|()| fs::write("/proc/self/uid_map", format!("{} {user} 1", launch.user)))
        .and_then(|()| fs::write("/proc/self/gid_map", format!("{} {group} 1", launch.group)))
        .doing("map the user into its namespace")?;

    // SAFETY: the kernel creates a user namespace only for a process with one thread, so no lock can be held.
    match unsafe { libc::fork() } {
        ..0 => Err(io::Error::last_os_error()).doing("start the sandbox's first process"),
        child => Ok(Pid::from_raw(child).map_or(Side::Inside, |first| Side::Outside { first })),
    }
}

/// Makes the step's root the only file system in sight, and gives up the rights to change that.
pub(super) fn confine(launch: &Launch) -> io::Result<()> {
    // With no controlling terminal, a step cannot read from the user's, nor type into it.
    process::setsid().doing("leave the terminal's session")?;
    rustix::system::sethostname(launch.hostname.as_bytes()).doing("set the host name")?;
    build_root(launch)?;

    process::chdir(&launch.root)
        .and_then(|()| process::pivot_root(".", "."))
        .and_then(|()| mount::unmount(".", UnmountFlags::DETACH))
        .doing("switch to the step's root")?;
    process::chdir(&launch.working_dir).doing_to("enter the working directory", Path::new(&launch.working_dir))?;

    let kept = if launch.keeps_file_capabilities { FILE_CAPABILITIES } else { CapabilitySet::empty() };
    keep_only(kept).doing("drop capabilities")?;
    // Otherwise `/proc/1` would show the step this process's socket, and the program's file on the host.
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable).doing("hide the sandbox's first process")
}

fn build_root(launch: &Launch) -> io::Result<()> {
    let root = Path::new(&launch.root);
    mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)
        .doing("make mounts private")?;
    bind(root, root, Access::Writable).doing("mount the step's root")?;

    let inert = MountFlags::NOSUID | MountFlags::NODEV;
    mount::mount("proc", root.join("proc"), "proc", inert | MountFlags::NOEXEC, None).doing("mount /proc")?;
    for control in KERNEL_CONTROLS.map(|name| root.join("proc").join(name)) {
        if control.exists() {
            bind(&control, &control, Access::ReadOnly).doing_to("protect", &control)?;
        }
    }
    mount::mount("devpts", root.join("dev/pts"), "devpts", MountFlags::NOSUID, c"newinstance,ptmxmode=0666,mode=0620")
        .doing("mount /dev/pts")?;
    mount::mount("shm", root.join("dev/shm"), "tmpfs", inert, None).doing("mount /dev/shm")?;

    for entry in &launch.binds {
        let target = Path::new(&entry.target);
        bind(Path::new(&entry.source), &rebase(target, Path::new("/"), root), entry.access)
            .doing_to("mount", target)?;
    }
    Ok(())
}

fn bind(source: &Path, target: &Path, access: Access) -> io::Result<()> {
    let attributes = match access {
        Access::ReadOnly => libc::MOUNT_ATTR_NODEV | libc::MOUNT_ATTR_RDONLY,
        Access::Writable => libc::MOUNT_ATTR_NODEV,
        // Writing to a device needs no writable mount, and changing its owner or mode does.
        Access::Device => libc::MOUNT_ATTR_RDONLY,
    };
    mount::mount_bind_recursive(source, target)?;
    restrict(target, attributes | libc::MOUNT_ATTR_NOSUID)
}

/// Sets attributes on a mount and on every mount under it, which a remount would not reach.
fn restrict(target: &Path, attributes: u64) -> io::Result<()> {
    let path = CString::new(target.as_os_str().as_bytes())?;
    let change = libc::mount_attr { attr_set: attributes, attr_clr: 0, propagation: 0, userns_fd: 0 };
    // SAFETY: `path` is a C string and `change` has the size that is passed. Both outlive the call, which only reads.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            libc::AT_RECURSIVE,
            &raw const change,
            size_of_val(&change),
        )
    };
    match (result, io::Error::last_os_error()) {
        (0, _) => Ok(()),
        (_, error) if error.raw_os_error() == Some(libc::ENOSYS) => Err(io::Error::other("it needs Linux 5.12")),
        (_, error) => Err(error),
    }
}

fn keep_only(kept: CapabilitySet) -> rustix::io::Result<()> {
    // The kernel may know capabilities that have no name here, so go on until it refuses a number.
    for capability in (0..u64::BITS).map(|bit| CapabilitySet::from_bits_retain(1 << bit)) {
        if !kept.contains(capability) {
            match thread::remove_capability_from_bounding_set(capability) {
                Err(rustix::io::Errno::INVAL) => break,
                other => other?,
            }
        }
    }
    thread::set_capabilities(
        None,
        CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() },
    )?;
    thread::set_no_new_privs(true)
}

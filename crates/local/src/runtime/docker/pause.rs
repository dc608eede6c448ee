//! A program that does nothing, for the container that holds a pod's network.
//!
//! A kubelet pulls an image for this. Here it is an executable of a few instructions, mounted into one of the pod's
//! own images, so that it needs neither a registry nor a shell.

use std::io;

/// An endless loop around a system call that never returns, with ELF's number for the processor.
fn machine_code() -> io::Result<(u16, &'static [u8])> {
    #[rustfmt::skip]
    const X86_64: &[u8] = &[
        0xb8, 34, 0, 0, 0,      // mov eax, SYS_pause
        0x0f, 0x05,             // syscall
        0xeb, 0xf7,             // jmp to the start
    ];
    #[rustfmt::skip]
    const AARCH64: &[u8] = &[
        0x00, 0x00, 0x80, 0xd2, // mov x0, 0
        0x01, 0x00, 0x80, 0xd2, // mov x1, 0
        0x02, 0x00, 0x80, 0xd2, // mov x2, 0
        0x03, 0x00, 0x80, 0xd2, // mov x3, 0
        0x28, 0x09, 0x80, 0xd2, // mov x8, SYS_ppoll
        0x01, 0x00, 0x00, 0xd4, // svc 0
        0xfa, 0xff, 0xff, 0x17, // b to the start
    ];
    match std::env::consts::ARCH {
        "x86_64" => Ok((62, X86_64)),
        "aarch64" => Ok((183, AARCH64)),
        other => Err(io::Error::other(format!("containers of a pod cannot share a network on {other}"))),
    }
}

/// A static 64-bit ELF file: its header, one segment that maps the whole file, and the code.
pub(super) fn executable() -> io::Result<Vec<u8>> {
    const ADDRESS: u64 = 0x40_0000;
    const HEADER: u16 = 64;
    const SEGMENT: u16 = 56;
    let (machine, code) = machine_code()?;
    let code_offset = u64::from(HEADER + SEGMENT);
    let size = code_offset + code.len() as u64;

    let fields: [&[u8]; 20] = [
        b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0", // 64 bits, little-endian
        &2_u16.to_le_bytes(),                     // executable
        &machine.to_le_bytes(),
        &1_u32.to_le_bytes(),                   // version
        &(ADDRESS + code_offset).to_le_bytes(), // entry point
        &u64::from(HEADER).to_le_bytes(),       // where the segment is described
        &[0; 12],                               // no sections, no flags
        &HEADER.to_le_bytes(),
        &SEGMENT.to_le_bytes(),
        &1_u16.to_le_bytes(), // one segment
        &[0; 6],              // no sections
        &1_u32.to_le_bytes(), // a segment to load
        &5_u32.to_le_bytes(), // readable and executable
        &0_u64.to_le_bytes(), // from the start of the file
        &ADDRESS.to_le_bytes(),
        &ADDRESS.to_le_bytes(),
        &size.to_le_bytes(),
        &size.to_le_bytes(),
        &0x1_0000_u64.to_le_bytes(), // aligned for any page size
        code,
    ];
    Ok(fields.concat())
}

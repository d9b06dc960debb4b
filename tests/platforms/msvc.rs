//! What Rust's code needs of Microsoft's C runtime, and does not get from Wine. `tests/slow/windows` links it in.

#![no_std]

/// Every object that uses floats refers to it.
#[unsafe(no_mangle)]
static _fltused: i32 = 1;

// The stack probe: touches each page of a new frame of `rax` bytes, from the top, and changes no register.
core::arch::global_asm!(
    ".globl __chkstk, ___chkstk_ms",
    "__chkstk:",
    "___chkstk_ms:",
    "push rax",
    "push rcx",
    "lea rcx, [rsp + 24]",
    "2:",
    "sub rcx, 4096",
    "test [rcx], al",
    "sub rax, 4096",
    "jg 2b",
    "pop rcx",
    "pop rax",
    "ret",
);

// Wine 8's `fma` gives +0 for a negative product that underflows, plus 0. The tests take that function for the truth.
core::arch::global_asm!(".globl fma", "fma:", "vfmadd213sd xmm0, xmm1, xmm2", "ret");

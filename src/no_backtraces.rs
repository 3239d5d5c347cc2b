//! Keeps the standard library's backtrace printer, which is half of the library's size, out of the build.
//!
//! The printer never runs, since we set our own panic hook, but stable Rust has no switch for it. All of it hangs on
//! a callback to `_Unwind_Backtrace`. Shown a definition that ignores the callback, link-time optimisation finds the
//! printer dead. The assembler then renames that definition, so the linker still takes the real one from the
//! unwinder, and `build.rs` gives the real one a second name for our own use.
//!
//! Should a compiler stop seeing through this, the library only grows.

use std::ffi::{c_int, c_void};

#[unsafe(no_mangle)]
extern "C" fn _Unwind_Backtrace(_visit: *const c_void, _data: *mut c_void) -> c_int {
    const END_OF_STACK: c_int = 5;
    END_OF_STACK
}

std::arch::global_asm!(".hidden _Unwind_Backtrace", ".symver _Unwind_Backtrace, clicd_no_backtrace@@@OPENCL_1.0");

//! Where the current function was called from.

use super::library::module_info;
use crate::FunctionPtr;

/// Fills `found` with an address inside each call on this thread's stack, the innermost first.
#[cfg(not(target_arch = "arm"))]
pub fn callers(found: &mut [Option<FunctionPtr>]) {
    use std::ffi::{c_int, c_void};
    use std::slice::IterMut;

    type Visit = unsafe extern "C" fn(frame: *mut c_void, search: *mut c_void) -> c_int;

    unsafe extern "C" {
        fn _Unwind_Backtrace(visit: Visit, search: *mut c_void) -> c_int;
        fn _Unwind_GetIP(frame: *mut c_void) -> usize;
    }

    unsafe extern "C" fn visit(frame: *mut c_void, places: *mut c_void) -> c_int {
        // SAFETY: the unwinder passes a live frame, and the iterator that `callers` lent it.
        let (return_address, places) = unsafe {
            let places = places.cast::<IterMut<'_, Option<FunctionPtr>>>();
            (_Unwind_GetIP(frame), &mut *places)
        };
        let Some(place) = places.next() else {
            // Anything but 0 ends the walk.
            return 1;
        };
        // The return address itself may belong to the next line.
        *place = FunctionPtr::from_address(return_address.saturating_sub(1));
        0
    }

    let mut places = found.iter_mut();
    // SAFETY: walking the stack changes nothing, and `places` outlives the walk.
    unsafe { _Unwind_Backtrace(visit, (&raw mut places).cast()) };
}

/// 32-bit Arm has another unwinder.
#[cfg(target_arch = "arm")]
pub fn callers(_: &mut [Option<FunctionPtr>]) {}

/// An address as its module's file has it, which is what `addr2line` takes.
pub fn offset_in_module(code: FunctionPtr) -> Option<usize> {
    const TYPE_OFFSET: usize = 16;
    const FIXED_ADDRESS_PROGRAM: u16 = 2;
    let base = module_info(code)?.dli_fbase;
    // SAFETY: a loaded module begins with its file's header, which is longer than this.
    let file_type = unsafe { base.byte_add(TYPE_OFFSET).cast::<u16>().read_unaligned() };
    if file_type == FIXED_ADDRESS_PROGRAM && !cfg!(target_vendor = "apple") {
        Some(code.address())
    } else {
        code.address().checked_sub(base.addr())
    }
}

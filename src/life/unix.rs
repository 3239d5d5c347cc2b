//! Telling exit from `dlclose`. Both run our destructor, and only the second may free anything.

use super::teardown;

/// Called after the layers are loaded, so that the handler runs before their static objects are destroyed.
pub fn watch_for_exit() {
    extern "C" fn on_exit() {
        teardown::at_exit();
    }
    // SAFETY: the C library drops the handler when we are unloaded.
    unsafe { libc::atexit(on_exit) };
}

#[used]
#[cfg(not(target_vendor = "apple"))]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = {
    // That the exit handler has not run proves nothing: one registered before `main` runs after the destructors.
    extern "C" fn destructor() {
        if !teardown::is_due() {
        } else if is_inside_dlclose() {
            // SAFETY: the dynamic linker is unloading us.
            unsafe { teardown::at_unload() }
        } else {
            teardown::at_exit()
        }
    }
    destructor
};

/// Looks up the stack for `dlclose`, or for `exit` if that comes first.
#[cfg(all(target_os = "linux", target_env = "gnu", not(target_arch = "arm")))]
fn is_inside_dlclose() -> bool {
    use std::ffi::{c_int, c_void};

    type Visit = unsafe extern "C" fn(*mut c_void, *mut bool) -> c_int;
    unsafe extern "C" {
        /// The real `_Unwind_Backtrace`; see `no_backtraces`.
        fn clicd_walk_stack(visit: Visit, found: *mut bool) -> c_int;
        fn _Unwind_GetRegionStart(frame: *mut c_void) -> usize;
    }

    unsafe extern "C" fn visit(frame: *mut c_void, found: *mut bool) -> c_int {
        // SAFETY: the unwinder passes a frame of its own, and the flag that we gave it.
        unsafe {
            let function = _Unwind_GetRegionStart(frame);
            *found = function == libc::dlclose as *const () as usize;
            // Anything but 0 ends the walk.
            c_int::from(*found || function == libc::exit as *const () as usize)
        }
    }

    let mut found = false;
    // SAFETY: walking the stack changes nothing, and `found` outlives it.
    unsafe { clicd_walk_stack(visit, &mut found) };
    found
}

/// When in doubt, it is exit.
#[cfg(not(any(target_vendor = "apple", all(target_os = "linux", target_env = "gnu", not(target_arch = "arm")))))]
fn is_inside_dlclose() -> bool {
    false
}

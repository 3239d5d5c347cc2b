//! Extension functions without a slot. When the program looks one up, it gets a function of ours
//! that traces the call and goes on to the driver's.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use clicd_abi::*;

use crate::hooks::trace_call;
use crate::{below, strict};

/// Each driver has its own function of a name, so each needs its own of ours. The calls of further
/// drivers are not traced.
const DRIVERS: usize = 4;

struct Hooks {
    /// The function's index, once it has been looked up.
    index: AtomicUsize,
    /// The addresses of the drivers' functions, or 0.
    theirs: [AtomicUsize; DRIVERS],
    /// The addresses of ours, in the same order.
    ours: fn() -> [usize; DRIVERS],
}

macro_rules! generate {
    ($($name:ident $facts:tt ($($arg:ident: $type:ty = $role:expr),*)
        -> $result:ty = $result_role:expr $(=> $error:ident)?;)*) => {
        static HOOKS: [&Hooks; EXTENSION_FUNCTION_COUNT] = [$({
            type Signature = unsafe extern "system-unwind" fn($($type),*) -> $result;

            static OWN: Hooks = Hooks {
                index: AtomicUsize::new(0),
                theirs: [const { AtomicUsize::new(0) }; DRIVERS],
                ours: || [hook::<0>, hook::<1>, hook::<2>, hook::<3>].map(|it: Signature| it as usize),
            };

            unsafe extern "system-unwind" fn hook<const DRIVER: usize>($($arg: $type),*) -> $result {
                // SAFETY: the arguments are the program's own.
                unsafe { $name(DRIVER, $($arg),*) }
            }

            #[inline(never)]
            #[allow(clippy::too_many_arguments)]
            unsafe fn $name(driver: usize, $($arg: $type),*) -> $result {
                // SAFETY: a hook is handed out only after the driver's function, which has this
                // signature, is stored. The extension requires valid arguments of the program.
                unsafe {
                    let theirs = OWN.theirs[driver].load(Acquire);
                    let function = std::mem::transmute::<usize, Signature>(theirs);
                    trace_call!(OWN.index.load(Acquire), function, $($arg),*)
                }
            }

            &OWN
        },)*];
    };
}

for_each_extension_function!(generate);

/// Gives the address that the program gets for a driver's function.
///
/// # Safety
/// `theirs` is what the platform, if one was named, gave for this name.
pub unsafe fn intercept(platform: Option<cl_platform_id>, name: &[u8], theirs: usize) -> usize {
    let has_this_signature = |function: &ExtensionFunction| {
        // SAFETY: the platform has just answered a lookup.
        let revision = || unsafe { below::extension_revision(platform?, function.extension) };
        function.name.as_bytes() == name
            && (function.revisions == Revisions::Any || function.revisions.include(revision()))
    };
    let untraced = || {
        strict::note_untraced(name);
        theirs
    };
    let Some(position) = EXTENSION_FUNCTIONS.iter().position(has_this_signature) else {
        return untraced();
    };
    let hooks = HOOKS[position];
    hooks.index.store(SLOTS + position, Release);
    let is_this_drivers =
        |place: &AtomicUsize| match place.compare_exchange(0, theirs, AcqRel, Acquire) {
            Ok(_) => true,
            Err(taken_by) => taken_by == theirs,
        };
    let driver = hooks.theirs.iter().position(is_this_drivers);
    driver.map_or_else(untraced, |driver| (hooks.ours)()[driver])
}

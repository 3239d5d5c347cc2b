//! The program's callbacks for events and memory objects. A driver's thread runs them, so a wait
//! within one, or for one, may never end.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use clicd_abi::*;
use clicd_layer::below;

/// The event callbacks that are registered and have not returned, and all that are running.
static OUTSTANDING: AtomicUsize = AtomicUsize::new(0);
static RUNNING: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

pub fn is_on_this_thread() -> bool {
    DEPTH.get() > 0
}

pub fn is_any_running() -> bool {
    RUNNING.load(SeqCst) > 0
}

pub fn is_any_outstanding() -> bool {
    OUTSTANDING.load(SeqCst) > 0
}

pub struct Callback {
    pub function: unsafe extern "system-unwind" fn(cl_event, cl_int, *mut c_void),
    pub event: cl_event,
    pub user_data: *mut c_void,
}

/// A callback, and whether we hold a reference to its event.
struct Registered(Callback, bool);

impl Callback {
    /// Registers it with `trigger`, which is its own event or one that ends later.
    ///
    /// # Safety
    /// The arguments are valid for `clSetEventCallback`.
    pub unsafe fn register(self, trigger: cl_event, status: cl_int) -> cl_int {
        let event = self.event;
        // SAFETY: both events are alive. The driver calls `run` once if it accepts it, and never
        // otherwise, so the box is taken back once.
        unsafe {
            let is_retained = trigger != event && below!(clRetainEvent(event)) == CL_SUCCESS;
            let registered = Box::into_raw(Box::new(Registered(self, is_retained)));
            OUTSTANDING.fetch_add(1, SeqCst);
            let code = below!(clSetEventCallback(
                trigger,
                status,
                Some(run),
                registered.cast()
            ));
            if code != CL_SUCCESS {
                drop(Box::from_raw(registered));
            }
            code
        }
    }
}

impl Drop for Registered {
    fn drop(&mut self) {
        OUTSTANDING.fetch_sub(1, SeqCst);
        if self.1 {
            // SAFETY: this is the reference that `register` took.
            unsafe { below!(clReleaseEvent(self.0.event)) };
        }
    }
}

fn as_callback(call: impl FnOnce()) {
    RUNNING.fetch_add(1, SeqCst);
    DEPTH.set(DEPTH.get() + 1);
    call();
    DEPTH.set(DEPTH.get() - 1);
    RUNNING.fetch_sub(1, SeqCst);
}

unsafe extern "system-unwind" fn run(_: cl_event, status: cl_int, registered: *mut c_void) {
    // SAFETY: `register` passed this box, and the function is the program's own for this event.
    as_callback(|| unsafe {
        let registered = Box::from_raw(registered.cast::<Registered>());
        let callback = &registered.0;
        (callback.function)(callback.event, status, callback.user_data);
    });
}

/// The program's function and data.
pub type Destructor = (
    unsafe extern "system-unwind" fn(cl_mem, *mut c_void),
    *mut c_void,
);

/// # Safety
/// `destructor` is a boxed [`Destructor`] for this object, and is not used again.
pub unsafe extern "system-unwind" fn run_destructor(memory: cl_mem, destructor: *mut c_void) {
    // SAFETY: the box is ours to take, and the function is the program's own for this object.
    as_callback(|| unsafe {
        let (function, user_data) = *Box::from_raw(destructor.cast::<Destructor>());
        function(memory, user_data);
    });
}

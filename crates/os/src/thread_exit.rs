//! Cleaning up after a thread that is cancelled or exits, where that runs no destructors.

/// Does the work and then drops the guard, even if the thread ends within the work.
#[cfg(not(target_env = "musl"))]
#[inline(always)]
pub fn with_guard<T>(mut guard: T, work: impl FnOnce(&mut T)) {
    work(&mut guard);
}

/// Does the work and then drops the guard, even if the thread ends within the work, which musl
/// does without unwinding.
#[cfg(target_env = "musl")]
pub fn with_guard<T>(guard: T, work: impl FnOnce(&mut T)) {
    use std::cell::UnsafeCell;
    use std::ffi::{c_int, c_void};

    /// `struct __ptcb`, and the functions behind the macros `pthread_cleanup_push` and `_pop`.
    type Record = [usize; 3];
    unsafe extern "C" {
        fn _pthread_cleanup_push(
            record: *mut Record,
            handler: unsafe extern "C" fn(*mut c_void),
            argument: *mut c_void,
        );
        fn _pthread_cleanup_pop(record: *mut Record, runs_handler: c_int);
    }

    unsafe extern "C" fn drop_guard<T>(guard: *mut c_void) {
        // SAFETY: the guard's frame is still on the stack. Neither it nor the work's frames ever
        // resume, so nothing uses or drops the guard again.
        unsafe { guard.cast::<T>().drop_in_place() }
    }

    /// A destructor, because a C++ exception does unwind.
    struct Pop<'a>(&'a UnsafeCell<Record>);
    impl Drop for Pop<'_> {
        fn drop(&mut self) {
            // SAFETY: the record is the last that this thread pushed, and has not moved.
            unsafe { _pthread_cleanup_pop(self.0.get(), 0) }
        }
    }

    let guard = UnsafeCell::new(guard);
    let record = UnsafeCell::new([0; 3]);
    // SAFETY: `Pop` removes the record before it or the guard goes out of scope.
    unsafe { _pthread_cleanup_push(record.get(), drop_guard::<T>, guard.get().cast()) };
    let _pop = Pop(&record);
    // SAFETY: this is the only reference to the guard.
    work(unsafe { &mut *guard.get() });
}

//! Locking that outlives a panic on another thread.

use std::sync::{Mutex, MutexGuard, PoisonError};

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For moments when the lock's holder may be gone: after a fork, and at exit.
pub fn lock_without_waiting_long<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    (0..1000).find_map(|_| {
        mutex
            .try_lock()
            .inspect_err(|_| std::thread::yield_now())
            .ok()
    })
}

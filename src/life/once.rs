//! Work that is done once, and that may call back into itself.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::time::Duration;

use clicd_discovery::os;

use super::shielded;

/// Unlike `std::sync::Once`, it survives re-entry, and a `fork` by another thread in the middle of the work.
pub struct Once {
    done: AtomicBool,
    /// The process in which the work began, or 0.
    process: AtomicU32,
    thread: AtomicUsize,
}

impl Once {
    pub const fn new() -> Self {
        Self { done: AtomicBool::new(false), process: AtomicU32::new(0), thread: AtomicUsize::new(0) }
    }

    /// Returns when the work is done, or at once on the thread that is doing it.
    #[inline]
    pub fn run(&self, work: &dyn Fn()) {
        if !self.done.load(Acquire) {
            self.do_or_wait(work);
        }
    }

    #[cold]
    #[inline(never)]
    fn do_or_wait(&self, work: &dyn Fn()) {
        let (this_thread, this_process) = (os::thread_id(), std::process::id());
        if self.thread.load(Relaxed) == this_thread {
            return;
        }
        if self.process.swap(this_process, Relaxed) == this_process {
            // Polling needs no lock, which a forked child could inherit held.
            return shielded(&mut || {
                while !self.done.load(Acquire) && !os::is_exiting() {
                    std::thread::sleep(Duration::from_micros(500));
                }
            });
        }
        self.thread.store(this_thread, Relaxed);
        shielded(&mut || work());
        self.done.store(true, Release);
    }
}

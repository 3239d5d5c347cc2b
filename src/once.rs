//! Work that is done once, may call back into itself, and may be left by unwinding.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::time::{Duration, Instant};

use clicd_os::{NoCancellation, stack};

use crate::LOG_TARGET;

/// A thread that holds the dynamic linker's lock waits only this long, since the work may be
/// waiting for that lock.
const LINKER_LOCK_TIMEOUT: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_micros(500);

/// A forked child starts unfinished work afresh. The limit is for a driver that forks and calls
/// back every time.
const MAX_FORKS: u32 = 2;

const NO_PROCESS: u32 = 0;

/// Unlike `std::sync::Once`, it survives re-entry, and a `fork` by another thread in the middle of
/// the work.
///
/// Waiting threads poll, because a forked child could inherit a lock that is held.
pub struct Once {
    /// For the log.
    name: &'static str,
    is_done: AtomicBool,
    /// The process and the thread that are doing the work.
    process: AtomicU32,
    thread: AtomicUsize,
    forks: AtomicU32,
    has_timed_out: AtomicBool,
    sanitizer: SanitizerHint,
}

impl Once {
    pub const fn new(name: &'static str) -> Self {
        Self {
            name,
            is_done: AtomicBool::new(false),
            process: AtomicU32::new(NO_PROCESS),
            thread: AtomicUsize::new(0),
            forks: AtomicU32::new(0),
            has_timed_out: AtomicBool::new(false),
            sanitizer: SanitizerHint::new(),
        }
    }

    /// Returns when the work is done, or at once on the thread that is doing it.
    ///
    /// If the work unwinds, it is not done, and the next caller or a waiting one begins it again.
    #[inline]
    pub fn run(&self, work: impl FnOnce()) {
        if !self.is_done.load(Acquire) && self.claim_or_wait() {
            clicd_os::with_guard(Claim(self), |_| {
                work();
                self.sanitizer.synchronise();
                self.is_done.store(true, Release);
            });
        } else if self.is_done.load(Acquire) {
            self.sanitizer.synchronise();
        }
    }

    /// Whether this thread is to do the work.
    #[cold]
    fn claim_or_wait(&self) -> bool {
        let (this_thread, this_process) = (clicd_os::thread_id(), std::process::id());
        let (started, mut holds_linker_lock) = (Instant::now(), None);
        while !self.is_done.load(Acquire) {
            let owner = self.process.swap(this_process, AcqRel);
            if owner != this_process {
                if owner != NO_PROCESS && self.forks.fetch_add(1, Relaxed) >= MAX_FORKS {
                    self.is_done.store(true, Release);
                }
                self.thread.store(this_thread, Relaxed);
                return !self.is_done.load(Acquire);
            }
            if self.thread.load(Relaxed) == this_thread || clicd_os::is_exiting() {
                break;
            }
            let is_overdue =
                self.has_timed_out.load(Relaxed) || started.elapsed() > LINKER_LOCK_TIMEOUT;
            if is_overdue && *holds_linker_lock.get_or_insert_with(stack::holds_linker_lock) {
                self.note_timeout();
                break;
            }
            let _no_cancellation = NoCancellation::begin();
            std::thread::sleep(POLL_INTERVAL);
        }
        false
    }

    fn note_timeout(&self) {
        if !self.has_timed_out.swap(true, Relaxed) {
            log::warn!(
                target: LOG_TARGET,
                "a library's constructor or destructor waited {} s for {} on another thread, \
                 which may be waiting for the dynamic linker in turn; it is answered from what is \
                 known so far",
                LINKER_LOCK_TIMEOUT.as_secs(),
                self.name,
            );
        }
    }
}

/// The right to do the work. Dropping it before the work is done lets another caller take it.
struct Claim<'a>(&'a Once);

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        if !self.0.is_done.load(Relaxed) {
            self.0.thread.store(0, Relaxed);
            self.0.process.store(NO_PROCESS, Release);
        }
    }
}

cfg_if::cfg_if! {
    if #[cfg(target_os = "linux")] {
        /// Tells ThreadSanitizer that the work came first.
        ///
        /// In a program that is built with it, the sanitizer does not see our atomics, but it does
        /// see `pthread_once`.
        struct SanitizerHint(std::cell::UnsafeCell<libc::pthread_once_t>);

        // SAFETY: only `pthread_once` accesses the cell, and it is made to be called from several
        // threads.
        unsafe impl Sync for SanitizerHint {}

        impl SanitizerHint {
            const fn new() -> Self {
                Self(std::cell::UnsafeCell::new(libc::PTHREAD_ONCE_INIT))
            }

            /// The first call counts as a release, and each later one as an acquire.
            fn synchronise(&self) {
                extern "C" fn nothing() {}
                // SAFETY: the cell was initialised with `PTHREAD_ONCE_INIT`, and outlives the call.
                unsafe { libc::pthread_once(self.0.get(), nothing) };
            }
        }
    } else {
        struct SanitizerHint;

        impl SanitizerHint {
            const fn new() -> Self {
                Self
            }

            fn synchronise(&self) {}
        }
    }
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
    use std::sync::Barrier;
    use std::thread;

    use super::*;

    #[test]
    fn many_threads_do_the_work_once_and_all_wait_for_it() {
        let (once, runs, barrier) = (Once::new("test"), AtomicU32::new(0), Barrier::new(8));
        let race = || {
            barrier.wait();
            once.run(|| {
                thread::sleep(Duration::from_millis(20));
                runs.fetch_add(1, Relaxed);
            });
            assert_eq!(runs.load(Relaxed), 1);
        };
        thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(race))));
    }

    #[test]
    fn the_work_may_call_back() {
        let (once, mut steps) = (Once::new("test"), Vec::new());
        once.run(|| {
            once.run(|| steps.push("inner"));
            steps.push("outer");
        });
        assert_eq!(steps, ["outer"]);
    }

    #[test]
    fn a_waiting_thread_takes_over_from_one_that_unwinds() {
        let (once, has_begun, mut runs) = (Once::new("test"), Barrier::new(2), 0);
        let unwind = || {
            has_begun.wait();
            thread::sleep(Duration::from_millis(20));
            resume_unwind(Box::new(()))
        };
        thread::scope(|scope| {
            scope.spawn(|| assert!(catch_unwind(AssertUnwindSafe(|| once.run(unwind))).is_err()));
            has_begun.wait();
            (0..2).for_each(|_| once.run(|| runs += 1));
        });
        assert_eq!(runs, 1);
    }

    #[test]
    fn work_that_another_process_began_is_begun_again_but_not_for_ever() {
        for (earlier_forks, wanted_runs) in [(0, 1), (MAX_FORKS, 0)] {
            let (once, mut runs) = (Once::new("test"), 0);
            once.process.store(std::process::id() + 1, Relaxed);
            once.forks.store(earlier_forks, Relaxed);
            (0..2).for_each(|_| once.run(|| runs += 1));
            assert_eq!(runs, wanted_runs);
        }
    }
}

//! Keeps what is built at load time inside the library's own image.
//!
//! A destructor cannot tell `dlclose`, when everything must be freed, from process exit, when other libraries still
//! call us. Memory in the image needs no freeing: it goes exactly when the code goes.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

/// Untouched pages cost nothing. A profile that needs more spills onto the heap, and that part is never freed.
const CAPACITY: usize = 8 << 20;

struct Arena {
    bytes: UnsafeCell<[u8; CAPACITY]>,
    used: AtomicUsize,
    open: AtomicBool,
}

// SAFETY: each byte is handed out once.
unsafe impl Sync for Arena {}

#[global_allocator]
static ARENA: Arena =
    Arena { bytes: UnsafeCell::new([0; CAPACITY]), used: AtomicUsize::new(0), open: AtomicBool::new(false) };

/// Runs `build` with its allocations in the image. Only for the constructor, when no other thread is in the library.
pub fn in_image<T>(build: impl FnOnce() -> T) -> T {
    ARENA.open.store(true, Relaxed);
    let built = build();
    ARENA.open.store(false, Relaxed);
    built
}

impl Arena {
    /// Fresh, and therefore zeroed, bytes.
    fn take(&self, layout: Layout) -> Option<*mut u8> {
        if !self.open.load(Relaxed) {
            return None;
        }
        let base = self.bytes.get().cast::<u8>();
        let start = (base.addr() + self.used.load(Relaxed)).checked_next_multiple_of(layout.align())? - base.addr();
        self.used.store(start.checked_add(layout.size()).filter(|end| *end <= CAPACITY)?, Relaxed);
        Some(base.wrapping_add(start))
    }
}

// SAFETY: blocks from the image are aligned, disjoint and never reused; all others are the system's.
unsafe impl GlobalAlloc for Arena {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's layout.
        self.take(layout).unwrap_or_else(|| unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's layout.
        self.take(layout).unwrap_or_else(|| unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if block.addr().wrapping_sub(self.bytes.get().addr()) >= CAPACITY {
            // SAFETY: not from the image, so from the system.
            unsafe { System.dealloc(block, layout) };
        }
    }
}

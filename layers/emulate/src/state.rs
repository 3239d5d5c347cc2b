//! What the emulation keeps with the program's objects.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use clicd_layer::State;
use clicd_os::say;
use clicd_profile::{Argument, KernelNeeds, Reservation};

use crate::host_memory::HostMemory;

pub static STATE: State<ObjectData, Data> = State::new(Data {
    has_shared_memory: false,
    host_memory: BTreeMap::new(),
});

#[derive(Default)]
pub struct Data {
    /// Whether the program has ever asked for shared virtual memory.
    pub has_shared_memory: bool,
    /// By the object's handle, until the driver destroys it. After its last release, a program can
    /// still get a buffer back from a sub-buffer.
    pub host_memory: BTreeMap<u64, HostMemory>,
}

/// For a buffer or a kernel that has just been made.
pub fn warn_unless_followed(handle: u64) {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    let is_lost = STATE.with(|objects, _| objects.untracked() > 0 && objects.get(handle).is_none());
    if is_lost && !HAS_WARNED.swap(true, Relaxed) {
        say(
            "clicd --as: the program holds too many objects, so the limits no longer apply to new ones",
        );
    }
}

#[derive(Clone, Default)]
pub struct ObjectData {
    /// What it takes of the device's memory. One that is made from a buffer shares the buffer's.
    ///
    /// It comes back at the program's last release. The driver's destructor callback would come at a
    /// time of its choosing, and the next allocation would fail on some runs.
    pub memory: Option<Arc<Reservation>>,
    pub kernel: Option<Arc<Kernel>>,
}

pub struct Kernel {
    pub needs: KernelNeeds,
    /// The real driver's limit.
    pub largest_group: u64,
    /// Each parameter's kind, with no size yet. `None` where the driver does not tell.
    pub parameters: Vec<Option<Argument>>,
}

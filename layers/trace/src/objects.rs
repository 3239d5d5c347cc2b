//! The program's objects: their short names, and how many references it holds to each.

use std::fmt;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

use clicd_abi::ObjectKind;
use clicd_os::LOWEST_ADDRESS;
use clicd_os::text::Escaped;

use crate::call_site::CallSite;
use crate::hash::{AddressMap, address_map, mix};
use crate::sync::{lock, lock_without_waiting_long};
use crate::value::Value;

const SHARDS: usize = 16;

/// With [`SHARDS`], bounds the tracer's memory whatever the program leaks. It is what a table of
/// 8192 holds.
const OBJECTS_PER_SHARD: usize = 7168;

/// Events are what programs leak by the million, and must not crowd out the other objects.
const ROOM_KEPT_FROM_EVENTS: usize = 1024;

/// The call that made an object.
#[derive(Clone, Copy)]
pub struct Origin {
    pub function: u16,
    pub thread: u32,
    pub site: CallSite,
}

pub struct Object {
    pub kind: ObjectKind,
    pub number: u64,
    /// `None` for what the program did not make, and need not release.
    pub origin: Option<Origin>,
    pub references: u32,
    /// Whether the driver has handed the object out, in an answer or to a callback. The program may
    /// then use it without a reference of its own.
    pub is_borrowed: bool,
    pub mappings: u32,
    /// In bytes, or 0.
    pub size: u64,
    pub kernel_name: Box<[u8]>,
    /// An event's queue, or the one that a command buffer runs on by default; else 0.
    pub queue: u64,
    /// The number of an event's command.
    pub command: u64,
}

impl Object {
    pub fn new(kind: ObjectKind, origin: Option<Origin>) -> Self {
        Self {
            kind,
            number: 0,
            origin,
            references: 1,
            is_borrowed: false,
            mappings: 0,
            size: 0,
            kernel_name: Box::default(),
            queue: 0,
            command: 0,
        }
    }

    pub fn is_released(&self) -> bool {
        self.origin.is_some() && self.references == 0
    }
}

pub fn short_name(kind: ObjectKind) -> &'static str {
    match kind {
        ObjectKind::Platform => "platform",
        ObjectKind::Device => "device",
        ObjectKind::Context => "context",
        ObjectKind::Queue => "queue",
        ObjectKind::Mem => "mem",
        ObjectKind::Svm => "svm",
        ObjectKind::Sampler => "sampler",
        ObjectKind::Program => "program",
        ObjectKind::Kernel => "kernel",
        ObjectKind::CommandBuffer => "command_buffer",
        ObjectKind::Semaphore => "semaphore",
        ObjectKind::Event => "event",
    }
}

impl fmt::Display for Object {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}#{}", short_name(self.kind), self.number)?;
        if !self.kernel_name.is_empty() {
            write!(out, "<{}>", Escaped(&self.kernel_name))?;
        }
        if self.is_released() {
            out.write_str("(released)")?;
        }
        Ok(())
    }
}

/// A released object stays until its room is needed, so that a later use of it can be named.
#[repr(align(128))]
struct Shard {
    objects: AddressMap<u64, Object>,
    /// Since the last sweep.
    releases: usize,
}

/// The last is a spare. In the child of a fork it stands in for those that a thread of the parent
/// had locked, each of which has a bit in [`LOST_SHARDS`].
static OBJECTS: [Mutex<Shard>; SHARDS + 1] = [const {
    Mutex::new(Shard {
        objects: address_map(),
        releases: 0,
    })
}; SHARDS + 1];
static LOST_SHARDS: AtomicUsize = AtomicUsize::new(0);
static NUMBERS: [AtomicU64; ObjectKind::Event as usize + 1] =
    [const { AtomicU64::new(0) }; ObjectKind::Event as usize + 1];
static UNTRACKED: AtomicU64 = AtomicU64::new(0);

fn shard(handle: u64) -> MutexGuard<'static, Shard> {
    let index = (mix(handle) >> 20) as usize % SHARDS;
    let is_lost = LOST_SHARDS.load(Relaxed) & (1 << index) != 0;
    lock(&OBJECTS[if is_lost { SHARDS } else { index }])
}

impl Shard {
    fn insert(&mut self, handle: u64, mut object: Object) -> u64 {
        let room = match object.kind {
            ObjectKind::Event => OBJECTS_PER_SHARD - ROOM_KEPT_FROM_EVENTS,
            _ => OBJECTS_PER_SHARD,
        };
        // A sweep is slow, so it waits until it is worth it.
        if self.objects.len() >= room && self.releases >= OBJECTS_PER_SHARD / 64 {
            self.objects.retain(|_, object| !object.is_released());
            self.releases = 0;
        }
        let number = NUMBERS[object.kind as usize].fetch_add(1, Relaxed) + 1;
        object.number = number;
        if let Some(earlier) = self.objects.get_mut(&handle) {
            *earlier = object;
        } else if self.objects.len() < room {
            self.objects.insert(handle, object);
        } else {
            UNTRACKED.fetch_add(1, Relaxed);
        }
        number
    }
}

/// Gives the object's number.
pub fn create(handle: u64, object: Object) -> u64 {
    if handle == 0 {
        0
    } else {
        shard(handle).insert(handle, object)
    }
}

/// `change` must not use another object.
pub fn with<T>(handle: u64, change: impl FnOnce(&mut Object) -> T) -> Option<T> {
    shard(handle).objects.get_mut(&handle).map(change)
}

/// Whether the program holds a reference to an object of this kind and address.
pub fn is_held(kind: ObjectKind, handle: u64) -> bool {
    with(handle, |it| it.kind == kind && it.references > 0) == Some(true)
}

/// Whether an address lies in shared memory that has not been freed. It looks at every object.
pub fn is_in_an_allocation(address: u64) -> bool {
    let contains = |(start, object): (&u64, &Object)| {
        object.kind == ObjectKind::Svm
            && object.references > 0
            && address.wrapping_sub(*start) < object.size
    };
    let mut shards = OBJECTS.iter().filter_map(lock_without_waiting_long);
    shards.any(|shard| shard.objects.iter().any(contains))
}

/// Notes that the driver has handed out this object. A platform or device gets a name.
pub fn meet(kind: ObjectKind, handle: u64) {
    let mut shard = shard(handle);
    match shard.objects.get_mut(&handle) {
        Some(object) if object.kind == kind => object.is_borrowed = true,
        _ if kind <= ObjectKind::Device && handle >= LOWEST_ADDRESS as u64 => {
            shard.insert(handle, Object::new(kind, None));
        }
        _ => {}
    }
}

pub fn retain(handle: u64) {
    with(handle, |object| {
        object.references = object.references.saturating_add(1)
    });
}

/// Gives how many references are left, if there was one to take.
pub fn release(handle: u64) -> Option<u32> {
    let shard = &mut *shard(handle);
    let object = shard.objects.get_mut(&handle)?;
    object.references = object.references.checked_sub(1)?;
    shard.releases += usize::from(object.is_released());
    Some(object.references)
}

/// The name of an object, or else its address.
pub fn named(handle: u64) -> Value {
    with(handle, |object| Value::name(object)).unwrap_or_else(|| Value::address(handle))
}

/// The same for one that a driver gave, which the program may never have listed.
pub fn given(kind: ObjectKind, handle: u64) -> Value {
    meet(kind, handle);
    named(handle)
}

/// Frees the tables, which leak checkers would otherwise report. Gives what the program made and
/// still holds, and how many more objects it made than there was room to follow.
pub fn take_unreleased() -> (Vec<Object>, u64) {
    let all = OBJECTS
        .iter()
        .filter_map(lock_without_waiting_long)
        .flat_map(|mut shard| std::mem::take(&mut shard.objects).into_values());
    let held = all.filter(|object| object.origin.is_some() && object.references > 0);
    (held.collect(), UNTRACKED.load(Relaxed))
}

/// A child keeps its parent's names, and does not answer for its objects.
#[cfg(unix)]
pub fn disown_all() {
    for (index, shard) in OBJECTS.iter().enumerate() {
        let Ok(mut shard) = shard.try_lock() else {
            LOST_SHARDS.fetch_or(1 << index, Relaxed);
            continue;
        };
        for object in shard.objects.values_mut() {
            object.origin = None;
        }
    }
    UNTRACKED.store(0, Relaxed);
}

//! The checked path: from a handle to the function to call, or to an error. It takes no lock and allocates nothing.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use clicd_abi::*;
use clicd_discovery::os::{self, LOWEST_ADDRESS};
use clicd_discovery::platform::SLOTS_OF_ANY_ICD2_TABLE;
use clicd_discovery::slots::SlotSet;

use crate::loader::Loader;
use crate::{gates, life, verdicts};

/// The last unlisted platform that was accepted, since finding out takes a system call.
static LAST_ALIAS: AtomicUsize = AtomicUsize::new(0);

/// The address of the function for `slot` in the object's own, live table.
///
/// # Safety
/// `handle` is a driver's object, NULL or a small integer.
#[inline(always)]
pub unsafe fn by_object<H: Handle>(slot: usize, handle: H) -> Result<usize, cl_int> {
    // SAFETY: the caller's promise.
    unsafe { by_head(handle.head(), slot, H::INVALID) }
}

#[inline(never)]
unsafe fn by_head(object: *mut ObjectHead, slot: usize, invalid: cl_int) -> Result<usize, cl_int> {
    // SAFETY: the handle is an address, so it is a driver's object, which begins with its table.
    let mut table = if object.addr() < LOWEST_ADDRESS { return Err(invalid) } else { unsafe { (*object).table } };
    if table.addr() < LOWEST_ADDRESS {
        return Err(invalid);
    }
    let loader = life::loader();
    let known = loader.and_then(|loader| loader.known_table(table.addr()));
    if known.is_some_and(|known| known.unchecked_slots().contains(slot)) {
        gates::give_pass(slot, table.addr());
    }
    let mut plain = known.map(|known| &known.plain).or(loader.map(|loader| &loader.plain)).unwrap_or(&SlotSet::NONE);

    // SAFETY: every table has its first slot, and an object whose table holds the tag has a second word.
    if let Some(data) = unsafe { (*table == CL_ICD2_TAG_KHR).then(|| (*object).dispatch_data) } {
        let ours = known.and_then(|known| known.managed).map(|table| table.as_ptr().cast_const().cast());
        // A driver may forget to pass the dispatch data on to a new object, and an old object may still have the
        // table of an earlier loader, which may be gone.
        let is_unusable = data.is_null() || known.is_some_and(|known| known.earlier_data == data.addr());
        table = if is_unusable { ours.ok_or(invalid)? } else { data };
        plain = if Some(table) == ours || slot < SLOTS_OF_ANY_ICD2_TABLE { &SlotSet::ALL } else { &SlotSet::NONE };
    }

    let function = if plain.contains(slot) {
        // SAFETY: a plain slot was found to be part of the table.
        unsafe { *table.add(slot) }
    } else {
        let owner = loader.zip(known).and_then(|(loader, known)| loader.drivers.loaded.get(known.driver));
        let promised = slot < known.map_or(slot::clGetExtensionFunctionAddress, |known| known.promised_slots);
        verdicts::function_in(table.addr(), slot, promised, owner.map(|driver| driver.lookup as usize))
    };
    if function == 0 { Err(CL_INVALID_OPERATION) } else { Ok(function) }
}

/// As [`by_object`] for a platform that is passed as an argument. NULL is replaced with the default platform.
///
/// # Safety
/// None beyond calling the result with the slot's signature: any value is accepted as the handle.
#[inline(never)]
pub unsafe fn by_platform(slot: usize, platform: &mut cl_platform_id) -> Result<usize, cl_int> {
    let loader = life::loader();
    if platform.0.is_null() {
        *platform = loader.and_then(Loader::null_platform).ok_or(CL_INVALID_PLATFORM)?;
    } else if !loader.is_some_and(|loader| loader.lists(*platform) || LAST_ALIAS.load(Relaxed) == platform.0.addr()) {
        let table = os::read_word(platform.0.addr()).ok_or(CL_INVALID_PLATFORM)?;
        // With no list yet, the caller is a driver that is starting and has reached our export instead of its own.
        let is_a_drivers = loader.map_or_else(|| os::read_word(table).is_some(), |it| it.known_table(table).is_some());
        if !is_a_drivers {
            return Err(CL_INVALID_PLATFORM);
        }
        LAST_ALIAS.store(if loader.is_some() { platform.0.addr() } else { 0 }, Relaxed);
    }
    // SAFETY: the platform is listed, or its table was checked.
    unsafe { by_object(slot, *platform) }
}

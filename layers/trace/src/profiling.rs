//! Making queues. Under `--device-time` each gets profiling, and the program is not told.
//!
//! Every `unsafe fn` here takes a function's arguments, which must keep OpenCL's rules, and `down`,
//! which calls that function below.

use std::mem::ManuallyDrop;
use std::ptr::null_mut;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use clicd_abi::*;
use clicd_layer::below;
use clicd_os::text::Escaped;

use crate::call::Down;
use crate::hash::{AddressMap, address_map};
use crate::memory::{Words, read};
use crate::plan::Plan;
use crate::queues::{self, HiddenProfiling, Queue};
use crate::state::options;
use crate::sync::lock;
use crate::{below as ask, collect, objects};

const PROFILING: u64 = CL_QUEUE_PROFILING_ENABLE;
const FLAGS_KEY: u64 = CL_QUEUE_PROPERTIES as u64;

/// Every function that makes a queue has these parameters.
const DEVICE: Position = 1;
const PROPERTIES: Position = 2;
const ERROR_CODE: Position = 3;

/// A longer list repeats a key, and the driver will refuse it.
const MAX_PROPERTIES: usize = 32;

/// The program's property list with its terminator, or nothing if it passed none.
unsafe fn property_list(plan: &Plan, given: &Words) -> Vec<u64> {
    if plan.position(Role::QueueProperties).is_none() || given[PROPERTIES] == 0 {
        return Vec::new();
    }
    // SAFETY: each word is read only after those before it showed that the list goes on.
    let at = |index: usize| unsafe { read::<u64>(given[PROPERTIES], index) };
    let pairs = (0..MAX_PROPERTIES).take_while(|pair| at(2 * pair) != 0);
    pairs
        .flat_map(|pair| [at(2 * pair), at(2 * pair + 1)])
        .chain([0])
        .collect()
}

fn flags_position(list: &[u64]) -> Option<usize> {
    list.chunks_exact(2)
        .position(|pair| pair[0] == FLAGS_KEY)
        .map(|pair| 2 * pair + 1)
}

unsafe fn flags(plan: &Plan, given: &Words) -> u64 {
    if plan.position(Role::QueueProperties).is_none() {
        return given[PROPERTIES];
    }
    // SAFETY: these are valid arguments of a function that makes a queue.
    let list = unsafe { property_list(plan, given) };
    flags_position(&list).map_or(0, |position| list[position])
}

/// Gives the queue, and whether it has profiling that the program did not ask for.
pub unsafe fn create_queue(
    plan: &Plan,
    given: &Words,
    passed: &mut Words,
    down: Down<'_>,
) -> (u64, bool) {
    // SAFETY: these are valid arguments of a function that makes a queue. The list that is passed
    // in place of the program's is terminated, and outlives the call. `passed` always has a place
    // for the error code.
    unsafe {
        let flags = flags(plan, given);
        if !options().device_time || flags & (PROFILING | CL_QUEUE_ON_DEVICE) != 0 {
            return (down(passed), false);
        }
        let mut list = ManuallyDrop::new(property_list(plan, given));
        match flags_position(&list) {
            Some(position) => list[position] |= PROFILING,
            None => {
                list.pop();
                list.extend([FLAGS_KEY, PROFILING, 0]);
            }
        }
        passed[PROPERTIES] = match plan.position(Role::QueueProperties) {
            Some(_) => list.as_ptr().word(),
            None => flags | PROFILING,
        };
        let queue = down(passed);
        passed[PROPERTIES] = given[PROPERTIES];
        ManuallyDrop::drop(&mut list);
        let may_be_our_fault = || {
            matches!(
                read(passed[ERROR_CODE], 0),
                CL_INVALID_QUEUE_PROPERTIES | CL_INVALID_VALUE
            )
        };
        if queue == 0 && may_be_our_fault() {
            return (down(passed), false);
        }
        (queue, true)
    }
}

/// The call has made this queue, and the queue has its short name.
pub unsafe fn add_queue(plan: &Plan, given: &Words, handle: u64, hides_profiling: bool) {
    collect::all(|queue| queue.is_released);
    let device = given[DEVICE];
    let mut device_title = objects::given(ObjectKind::Device, device).to_string();
    // SAFETY: the driver has accepted these arguments, so the device is alive.
    unsafe {
        if options().device_time {
            let name = ask::device_text(cl_device_id(device as _), CL_DEVICE_NAME);
            device_title = format!("{device_title}, {}", Escaped(name.trim_ascii()));
        }
        let mut queue = Queue::default();
        queue.number = objects::with(handle, |object| object.number).unwrap_or(0);
        queue.device = device;
        queue.device_title = device_title;
        queue.is_in_order = flags(plan, given) & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0;
        queue.hidden_profiling = hides_profiling.then(|| HiddenProfiling {
            properties: property_list(plan, given),
        });
        queues::add(handle, queue);
    }
}

fn hides_profiling(queue: u64) -> bool {
    queues::with(queue, |queue| queue.hidden_profiling.is_some()) == Some(true)
}

/// Makes any call but those that make a queue, and answers as if nothing had been added.
pub unsafe fn call_and_hide(plan: &Plan, passed: &mut Words, down: Down<'_>) -> u64 {
    // SAFETY: each function gets the arguments of the OpenCL function that it is for.
    unsafe {
        match plan.index {
            slot::clGetCommandQueueInfo if hides_profiling(passed[0]) => queue_info(passed, down),
            slot::clGetEventProfilingInfo => profiling_info(passed, down),
            slot::clSetCommandQueueProperty => set_property(passed, down),
            _ => down(passed),
        }
    }
}

unsafe fn clear_profiling_bit(flags: u64) {
    // SAFETY: the driver has just written a set of flags there.
    unsafe { (flags as *mut u64).write_unaligned(read::<u64>(flags, 0) & !PROFILING) };
}

unsafe fn queue_info(passed: &Words, down: Down<'_>) -> u64 {
    let (queue, capacity, value, size) = (passed[0], passed[2], passed[3], passed[4]);
    // SAFETY: `value` is null or writable for `capacity` bytes and `size` is null or writable, as
    // `clGet*Info` requires.
    unsafe {
        match passed[1] as cl_command_queue_info {
            CL_QUEUE_PROPERTIES => {
                let code = down(passed);
                if code == 0 && value != 0 && capacity >= 8 {
                    clear_profiling_bit(value);
                }
                code
            }
            // A driver from before OpenCL 3.0 refuses this query, and still must.
            CL_QUEUE_PROPERTIES_ARRAY => {
                let handle = cl_command_queue(queue as _);
                let code = below!(clGetCommandQueueInfo(
                    handle,
                    CL_QUEUE_PROPERTIES_ARRAY,
                    0,
                    null_mut(),
                    &mut 0
                ));
                if code != CL_SUCCESS {
                    return down(passed);
                }
                let list = queues::with(queue, |queue| {
                    Some(queue.hidden_profiling.as_ref()?.properties.clone())
                });
                let bytes: Vec<u8> = list
                    .flatten()
                    .into_iter()
                    .flatten()
                    .flat_map(u64::to_ne_bytes)
                    .collect();
                info::answer(&bytes, capacity as usize, value as _, size as _).word()
            }
            _ => down(passed),
        }
    }
}

unsafe fn profiling_info(passed: &Words, down: Down<'_>) -> u64 {
    let event = cl_event(passed[0] as _);
    // SAFETY: the event is the program's, which the driver would be asked about anyway.
    unsafe {
        let queue = objects::with(passed[0], |object| object.queue)
            .or_else(|| ask::event_queue(event).map(Word::word));
        let device = queue.and_then(|queue| {
            queues::with(queue, |it| it.hidden_profiling.as_ref().map(|_| it.device))?
        });
        match device.map(|device| code_without_profiling(event, device)) {
            None | Some(CL_SUCCESS) => down(passed),
            Some(code) => code.word(),
        }
    }
}

/// What a device answers about an event of a queue without profiling. A driver should refuse, but
/// some give times, and a program may have come to rely on that.
unsafe fn code_without_profiling(like: cl_event, device: u64) -> cl_int {
    const TIME_FOR_A_MARKER: Duration = Duration::from_millis(100);
    static CODES: Mutex<AddressMap<u64, cl_int>> = Mutex::new(address_map());
    if let Some(code) = lock(&CODES).get(&device) {
        return *code;
    }
    // SAFETY: the event is alive, and so are its context and device. What is made here is released
    // here.
    let code = unsafe {
        ask::event_context(like).and_then(|context| {
            let queue = below!(clCreateCommandQueue(
                context,
                cl_device_id(device as _),
                0,
                &mut 0
            ));
            (queue != Handle::NULL).then_some(())?;
            let (mut marker, mut time) = (cl_event::NULL, 0_u64);
            let code = (below!(clEnqueueMarker(queue, &mut marker)) == CL_SUCCESS).then(|| {
                // Not `clFinish`, which could deadlock if this is a callback on the driver's thread.
                below!(clFlush(queue));
                let began = Instant::now();
                while ask::event_status(marker) > Some(CL_COMPLETE)
                    && began.elapsed() < TIME_FOR_A_MARKER
                {
                    std::thread::yield_now();
                }
                let place = (&raw mut time).cast();
                let code = below!(clGetEventProfilingInfo(
                    marker,
                    CL_PROFILING_COMMAND_END,
                    8,
                    place,
                    &mut 0
                ));
                below!(clReleaseEvent(marker));
                code
            });
            below!(clReleaseCommandQueue(queue));
            code
        })
    };
    let code = code
        .filter(|code| *code == CL_SUCCESS)
        .unwrap_or(CL_PROFILING_INFO_NOT_AVAILABLE);
    *lock(&CODES).entry(device).or_insert(code)
}

/// `clSetCommandQueueProperty`, of OpenCL 1.0.
unsafe fn set_property(passed: &mut Words, down: Down<'_>) -> u64 {
    let (queue, flags, enables, old_flags) = (passed[0], passed[1], passed[2] != 0, passed[3]);
    let was_hidden = hides_profiling(queue);
    if !enables {
        passed[1] &= !PROFILING;
    }
    let code = down(passed);
    if code != 0 {
        return code;
    }
    if was_hidden && old_flags != 0 {
        // SAFETY: the call has succeeded, and so has written the old flags.
        unsafe { clear_profiling_bit(old_flags) };
    }
    if flags & PROFILING != 0 {
        let hidden = (!enables).then(|| HiddenProfiling {
            properties: Vec::new(),
        });
        queues::with(queue, |queue| queue.hidden_profiling = hidden);
    }
    code
}

//! The questions that the tracer itself asks of the next layer or the loader.
//!
//! Every `unsafe fn` here requires that its objects are alive. A question that fails gives an empty
//! answer.

use std::ptr::null_mut;

use clicd_abi::info::{self, Ask};
use clicd_abi::*;
use clicd_layer::below;

const MAX_LOG_BYTES: usize = 16 << 20;

/// Makes a `clGet*Info` call into an [`Ask`], given its leading arguments.
macro_rules! asking {
    ($function:ident($($leading:expr),*)) => {
        // SAFETY: the objects are alive, and whoever uses an `Ask` passes a buffer of the capacity
        // that it states.
        &|capacity, value, size| unsafe { below!($function($($leading,)* capacity, value, size)) }
    };
}

/// An answer that is one number or handle, for which any bits are valid.
fn one<T: Word>(mut value: T, ask: Ask<'_>) -> Option<T> {
    (ask(size_of::<T>(), (&raw mut value).cast(), &mut 0) == CL_SUCCESS).then_some(value)
}

fn text(ask: Ask<'_>) -> Vec<u8> {
    info::ask_text(ask).unwrap_or_default()
}

fn words(ask: Ask<'_>) -> Vec<usize> {
    let bytes = info::ask_bytes(ask).unwrap_or_default();
    let words = bytes.chunks_exact(size_of::<usize>());
    words
        .filter_map(|word| word.try_into().ok().map(usize::from_ne_bytes))
        .collect()
}

pub unsafe fn kernel_name(kernel: cl_kernel) -> Vec<u8> {
    text(asking!(clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME)))
}

pub unsafe fn device_text(device: cl_device_id, query: cl_device_info) -> Vec<u8> {
    text(asking!(clGetDeviceInfo(device, query)))
}

pub unsafe fn memory_size(memory: cl_mem) -> u64 {
    one(0_usize, asking!(clGetMemObjectInfo(memory, CL_MEM_SIZE)))
        .unwrap_or(0)
        .word()
}

pub unsafe fn pixel_size(image: cl_mem) -> u64 {
    one(
        0_usize,
        asking!(clGetImageInfo(image, CL_IMAGE_ELEMENT_SIZE)),
    )
    .unwrap_or(0)
    .word()
}

pub unsafe fn event_status(event: cl_event) -> Option<cl_int> {
    one(
        0,
        asking!(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS)),
    )
}

pub unsafe fn event_queue(event: cl_event) -> Option<cl_command_queue> {
    one(
        Handle::NULL,
        asking!(clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE)),
    )
}

pub unsafe fn event_context(event: cl_event) -> Option<cl_context> {
    one(
        Handle::NULL,
        asking!(clGetEventInfo(event, CL_EVENT_CONTEXT)),
    )
}

pub unsafe fn event_time(event: cl_event, query: cl_profiling_info) -> Option<u64> {
    one(0, asking!(clGetEventProfilingInfo(event, query)))
}

pub unsafe fn program_devices(program: cl_program) -> Vec<cl_device_id> {
    let devices = words(asking!(clGetProgramInfo(program, CL_PROGRAM_DEVICES)));
    devices
        .into_iter()
        .map(|device| cl_device_id(device as _))
        .collect()
}

pub unsafe fn build_status(program: cl_program, device: cl_device_id) -> Option<cl_build_status> {
    one(
        0,
        asking!(clGetProgramBuildInfo(
            program,
            device,
            CL_PROGRAM_BUILD_STATUS
        )),
    )
}

/// A log can be longer than any other answer.
pub unsafe fn build_log(program: cl_program, device: cl_device_id) -> Vec<u8> {
    let ask: Ask<'_> = asking!(clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG));
    let mut size = 0;
    if ask(0, null_mut(), &mut size) != CL_SUCCESS || size > MAX_LOG_BYTES {
        return Vec::new();
    }
    let mut log = vec![0_u8; size + 1];
    ask(size, log.as_mut_ptr().cast(), &mut 0);
    log.truncate(log.iter().position(|byte| *byte == 0).unwrap_or(size));
    log
}

/// In the order of [`program_devices`].
pub unsafe fn binaries(program: cl_program) -> Vec<Vec<u8>> {
    let zeros = |size: usize| {
        let mut binary = Vec::new();
        binary.try_reserve_exact(size).ok()?;
        binary.resize(size, 0_u8);
        Some(binary)
    };
    let sizes = words(asking!(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES)));
    let Some(mut binaries) = sizes.into_iter().map(zeros).collect::<Option<Vec<_>>>() else {
        return Vec::new();
    };
    let mut places: Vec<*mut u8> = binaries
        .iter_mut()
        .map(|binary| {
            if binary.is_empty() {
                null_mut()
            } else {
                binary.as_mut_ptr()
            }
        })
        .collect();
    // Each place is null, or has the size that the driver gave for it.
    let ask: Ask<'_> = asking!(clGetProgramInfo(program, CL_PROGRAM_BINARIES));
    let is_any = places.iter().any(|place| !place.is_null());
    if is_any && ask(size_of_val(&*places), places.as_mut_ptr().cast(), &mut 0) == CL_SUCCESS {
        binaries
    } else {
        Vec::new()
    }
}

/// The revision of an extension, as the first of a platform's devices that has it says.
pub unsafe fn extension_revision(platform: cl_platform_id, extension: &str) -> Option<u32> {
    // A version, then a name in 64 bytes.
    const ENTRY_BYTES: usize = 68;
    // SAFETY: the platform is alive, and `ask_handles` passes an array of the capacity it states.
    let devices = info::ask_handles(&|capacity, devices, count| unsafe {
        below!(clGetDeviceIDs(
            platform,
            CL_DEVICE_TYPE_ALL,
            capacity,
            devices,
            count
        ))
    });
    devices.ok()?.into_iter().find_map(|device| {
        let ask: Ask<'_> = asking!(clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS_WITH_VERSION));
        info::ask_bytes(ask)
            .ok()?
            .chunks_exact(ENTRY_BYTES)
            .find_map(|entry| {
                let (version, name) = entry.split_first_chunk()?;
                let name = name.split(|byte| *byte == 0).next()?;
                (name == extension.as_bytes()).then(|| u32::from_ne_bytes(*version))
            })
    })
}

//! The functions whose driver is not simply that of their first argument.
//!
//! Each is unsafe in the same way: its caller passes what the OpenCL specification asks for.

use std::mem::transmute;

use clicd_abi::refusal::fail;
use clicd_abi::*;

pub use crate::lookup::{clGetExtensionFunctionAddress, clGetExtensionFunctionAddressForPlatform};
use crate::{life, route};

/// The function of this name in the table of `$handle`.
macro_rules! function_of {
    ($handle:expr, $name:ident) => {
        route::by_object(slot::$name, $handle).map(|function| transmute::<usize, signature::$name>(function))
    };
}

pub unsafe extern "system-unwind" fn clGetPlatformIDs(
    room: cl_uint,
    platforms: *mut cl_platform_id,
    count: *mut cl_uint,
) -> cl_int {
    if if platforms.is_null() { count.is_null() } else { room == 0 } {
        return CL_INVALID_VALUE;
    }
    let all = match life::loader() {
        None => &[],
        Some(loader) if platforms.is_null() => loader.unordered(),
        Some(loader) => loader.ordered(),
    };
    // SAFETY: each pointer is null or has the room that the caller states.
    unsafe {
        if !count.is_null() {
            count.write_unaligned(all.len() as cl_uint);
        }
        for (index, listed) in all.iter().enumerate().take(if platforms.is_null() { 0 } else { room as usize }) {
            platforms.add(index).write_unaligned(listed.handle);
        }
    }
    if all.is_empty() { CL_PLATFORM_NOT_FOUND_KHR } else { CL_SUCCESS }
}

/// The platform that a property list names, if it names one.
unsafe fn named_platform(mut properties: *const cl_context_properties) -> Result<Option<cl_platform_id>, cl_int> {
    // SAFETY: the list is null, or pairs of name and value up to a name of 0.
    unsafe {
        while !properties.is_null() && properties.read_unaligned() != 0 {
            if properties.read_unaligned() == CL_CONTEXT_PLATFORM {
                let platform = cl_platform_id(properties.add(1).read_unaligned() as *mut c_void);
                let is_listed = life::loader().is_some_and(|loader| loader.lists(platform));
                return if is_listed { Ok(Some(platform)) } else { Err(CL_INVALID_PLATFORM) };
            }
            properties = properties.add(2);
        }
    }
    Ok(None)
}

pub unsafe extern "system-unwind" fn clCreateContext(
    properties: *const cl_context_properties,
    device_count: cl_uint,
    devices: *const cl_device_id,
    notify: ContextNotify,
    user_data: *mut c_void,
    errcode_ret: *mut cl_int,
) -> cl_context {
    // SAFETY: the caller's arguments go to the driver unchanged; the first device is read only if there is one.
    unsafe {
        let function = named_platform(properties).and_then(|platform| match platform {
            Some(platform) => function_of!(platform, clCreateContext),
            None if device_count == 0 || devices.is_null() => Err(CL_INVALID_VALUE),
            None => function_of!(devices.read_unaligned(), clCreateContext),
        });
        match function {
            Ok(function) => function(properties, device_count, devices, notify, user_data, errcode_ret),
            Err(code) => fail(code, errcode_ret),
        }
    }
}

pub unsafe extern "system-unwind" fn clCreateContextFromType(
    properties: *const cl_context_properties,
    kind: cl_device_type,
    notify: ContextNotify,
    user_data: *mut c_void,
    errcode_ret: *mut cl_int,
) -> cl_context {
    // SAFETY: the caller's arguments go to the driver of a listed platform, with at most that platform added.
    unsafe {
        let chosen = named_platform(properties).and_then(|named| {
            let platform = named.or_else(|| life::loader()?.platform_for(kind)).ok_or(CL_INVALID_PLATFORM)?;
            Ok((platform, named.is_some(), function_of!(platform, clCreateContextFromType)?))
        });
        let (platform, function) = match chosen {
            Ok((_, true, function)) => return function(properties, kind, notify, user_data, errcode_ret),
            Ok((platform, false, function)) => (platform, function),
            Err(code) => return fail(code, errcode_ret),
        };
        // A context reports the properties that it was made with, so the platform is added only where it must be:
        // for a driver with several, and for one that refuses to choose, as NVIDIA's does.
        let completed = with_platform(properties, platform);
        if completed.is_none() || life::loader().is_some_and(|loader| loader.is_its_drivers_only_platform(platform)) {
            let mut code = CL_SUCCESS;
            let context = function(properties, kind, notify, user_data, &mut code);
            if !context.0.is_null() || code != CL_INVALID_PLATFORM || completed.is_none() {
                fail::<()>(code, errcode_ret);
                return context;
            }
        }
        function(completed.as_ref().map_or(properties, |list| list.as_ptr()), kind, notify, user_data, errcode_ret)
    }
}

/// A copy of a property list with the platform in front. `None` for a list of more than 30 properties.
unsafe fn with_platform(
    properties: *const cl_context_properties,
    platform: cl_platform_id,
) -> Option<[cl_context_properties; 64]> {
    let mut list = [0; 64];
    let (first, rest) = list.as_chunks_mut::<2>().0.split_first_mut()?;
    *first = [CL_CONTEXT_PLATFORM, platform.0 as cl_context_properties];
    for (index, pair) in rest.iter_mut().enumerate() {
        // SAFETY: the list is null, or pairs of name and value up to a name of 0.
        unsafe {
            if properties.is_null() || properties.add(2 * index).read_unaligned() == 0 {
                return Some(list);
            }
            *pair = properties.add(2 * index).cast::<[cl_context_properties; 2]>().read_unaligned();
        }
    }
    None
}

pub unsafe extern "system-unwind" fn clGetGLContextInfoKHR(
    properties: *const cl_context_properties,
    query: cl_gl_context_info,
    room: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    // SAFETY: the caller's arguments go unchanged to the driver of a listed platform.
    unsafe {
        let platform = named_platform(properties).and_then(|named| named.ok_or(CL_INVALID_PLATFORM));
        match platform.and_then(|platform| function_of!(platform, clGetGLContextInfoKHR)) {
            Ok(function) => function(properties, query, room, value, size_ret),
            Err(code) => code,
        }
    }
}

pub unsafe extern "system-unwind" fn clWaitForEvents(count: cl_uint, events: *const cl_event) -> cl_int {
    if count == 0 || events.is_null() {
        return CL_INVALID_VALUE;
    }
    // SAFETY: there is a first event, and the arguments go unchanged to its driver.
    unsafe {
        match function_of!(events.read_unaligned(), clWaitForEvents) {
            Ok(function) => function(count, events),
            Err(code) => code,
        }
    }
}

/// Only a hint, and nothing tells which driver it is for.
pub unsafe extern "system-unwind" fn clUnloadCompiler() -> cl_int {
    CL_SUCCESS
}

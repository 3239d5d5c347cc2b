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
    // SAFETY: the caller's arguments go unchanged to the driver of a listed platform.
    unsafe {
        let function = named_platform(properties).and_then(|named| {
            let platform = named.or_else(|| life::loader()?.platform_for(kind)).ok_or(CL_INVALID_PLATFORM)?;
            function_of!(platform, clCreateContextFromType)
        });
        match function {
            Ok(function) => function(properties, kind, notify, user_data, errcode_ret),
            Err(code) => fail(code, errcode_ret),
        }
    }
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

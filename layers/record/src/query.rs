//! Reading the driver's answers and the program's arguments.

use std::ffi::CStr;
use std::ptr::null_mut;

use clicd_abi::info::{self, Ask};
use clicd_abi::*;

/// The tail of a `clGet*Info` call, as an [`Ask`]. It needs an `unsafe` block, which must show that
/// the handles are alive.
macro_rules! query {
    ($name:ident($($argument:expr),*)) => {
        &|room, place, size| ::clicd_layer::below!($name($($argument,)* room, place, size))
    };
}
pub(crate) use query;

/// `T` is a number, a handle's address or an array of numbers.
pub fn number<T: Copy + Default>(ask: Ask<'_>) -> Option<T> {
    let mut number = T::default();
    (ask(size_of::<T>(), (&raw mut number).cast(), null_mut()) == CL_SUCCESS).then_some(number)
}

/// A handle's address, unless it is null.
pub fn handle(ask: Ask<'_>) -> Option<*mut c_void> {
    let address: usize = number(ask).filter(|address| *address != 0)?;
    Some(address as *mut c_void)
}

/// The first of a list of devices.
pub fn first_device(ask: Ask<'_>) -> Option<cl_device_id> {
    let address = usize::from_ne_bytes(*info::ask_bytes(ask).ok()?.first_chunk()?);
    Some(cl_device_id(address as *mut c_void))
}

pub fn text(ask: Ask<'_>) -> Option<String> {
    Some(String::from_utf8_lossy(&info::ask_text(ask).ok()?).into_owned())
}

/// Empty for null.
///
/// # Safety
/// `items` is null or has `count` items.
pub unsafe fn slice<'a, T>(items: *const T, count: usize) -> &'a [T] {
    match items.is_null() {
        true => &[],
        // SAFETY: `items` is not null, so it has `count` items.
        false => unsafe { std::slice::from_raw_parts(items, count) },
    }
}

/// Empty for null.
///
/// # Safety
/// `text` is null or terminated.
pub unsafe fn string(text: *const c_char) -> String {
    match text.is_null() {
        true => String::new(),
        // SAFETY: `text` is not null, so it is terminated.
        false => unsafe { CStr::from_ptr(text) }.to_string_lossy().into(),
    }
}

/// A wait list as OpenCL takes it, which is null if it is empty.
pub fn wait_list(events: &[cl_event]) -> (cl_uint, *const cl_event) {
    match events {
        [] => (0, std::ptr::null()),
        _ => (events.len() as cl_uint, events.as_ptr()),
    }
}

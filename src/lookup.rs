//! Extension lookup, and the two extension functions that the loader answers itself.

use std::ffi::CStr;
use std::mem::transmute;
use std::ptr::null_mut;

use clicd_abi::info::answer;
use clicd_abi::*;

use crate::exports::EXTENSIONS;
use crate::loader::Listed;
use crate::{life, route};

/// Our answer for a name that no driver is asked about.
fn own_answer(name: &[u8]) -> Option<*mut c_void> {
    match name {
        b"clGetICDLoaderInfoOCLICD" => Some(loader_info as entry::clGetICDLoaderInfoOCLICD as *mut c_void),
        b"clGetLoaderReportCLICD" => Some(loader_report as entry::clGetLoaderReportCLICD as *mut c_void),
        // With these a program could replace the table that routing depends on.
        b"clIcdGetFunctionAddressForPlatformKHR" | b"clIcdSetPlatformDispatchDataKHR" => Some(null_mut()),
        _ => EXTENSIONS.addresses().get(slot_named(name)?).filter(|f| **f != 0).map(|f| *f as *mut c_void),
    }
}

pub unsafe extern "system-unwind" fn clGetExtensionFunctionAddress(name: *const c_char) -> *mut c_void {
    // SAFETY: the caller passes null or a terminated string.
    let text = if name.is_null() { return null_mut() } else { unsafe { CStr::from_ptr(name) }.to_bytes() };
    if let Some(function) = own_answer(text) {
        return function;
    }
    let Some(loader) = life::loader() else { return null_mut() };
    for by_suffix in [true, false] {
        let driver_to_ask = |listed: &Listed| {
            let (driver, platform) = loader.details(*listed)?;
            (platform.suffix.is_empty() != by_suffix && text.ends_with(&platform.suffix)).then_some(driver)
        };
        let order_matters = loader.unordered().iter().filter_map(driver_to_ask).count() > 1;
        for listed in if order_matters { loader.ordered() } else { loader.unordered() } {
            // SAFETY: the driver's own function, with the caller's string.
            let function = driver_to_ask(listed).map_or(null_mut(), |driver| unsafe { (driver.lookup)(name) });
            if !function.is_null() {
                return function;
            }
        }
    }
    null_mut()
}

pub unsafe extern "system-unwind" fn clGetExtensionFunctionAddressForPlatform(
    mut platform: cl_platform_id,
    name: *const c_char,
) -> *mut c_void {
    // SAFETY: the caller passes null or a terminated string.
    let text = if name.is_null() { return null_mut() } else { unsafe { CStr::from_ptr(name) }.to_bytes() };
    if let Some(function) = own_answer(text) {
        return function;
    }
    const SLOT: usize = slot::clGetExtensionFunctionAddressForPlatform;
    // SAFETY: either function is the driver's own, and gets the caller's string.
    unsafe {
        let routed = route::by_platform(SLOT, &mut platform);
        match routed
            .and_then(|f| if f == refusal::UNSUPPORTED.addresses()[SLOT] { Err(CL_INVALID_OPERATION) } else { Ok(f) })
        {
            Ok(f) => transmute::<usize, signature::clGetExtensionFunctionAddressForPlatform>(f)(platform, name),
            // Before OpenCL 1.2 a driver has only the lookup without a platform.
            Err(CL_INVALID_OPERATION) => {
                let Some(loader) = life::loader() else { return null_mut() };
                let listed = loader.unordered().iter().find(|listed| listed.handle == platform);
                listed.and_then(|it| loader.details(*it)).map_or(null_mut(), |(driver, _)| (driver.lookup)(name))
            }
            Err(_) => null_mut(),
        }
    }
}

/// Answers with a string that is made under the shield, since making it allocates and may call drivers.
unsafe fn answer_with(
    text: &dyn Fn() -> Option<String>,
    room: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    let mut code = CL_OUT_OF_HOST_MEMORY;
    life::shielded(&mut || {
        // SAFETY: the caller passes a buffer of the size that it states.
        code =
            text().map_or(CL_INVALID_VALUE, |text| unsafe { answer((text + "\0").as_bytes(), room, value, size_ret) });
    });
    code
}

unsafe extern "system-unwind" fn loader_info(
    query: cl_icdl_info,
    room: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    let text = || match query {
        CL_ICDL_OCL_VERSION => Some(format!("OpenCL {}", newest_version())),
        CL_ICDL_VERSION => Some(env!("CARGO_PKG_VERSION").into()),
        CL_ICDL_NAME => Some("clicd OpenCL ICD Loader".into()),
        CL_ICDL_VENDOR => Some("The clicd project".into()),
        _ => None,
    };
    // SAFETY: the caller's promise is the same.
    unsafe { answer_with(&text, room, value, size_ret) }
}

unsafe extern "system-unwind" fn loader_report(
    format: cl_uint,
    room: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    let Some(loader) = life::loader() else { return CL_INVALID_OPERATION };
    let is_known = matches!(format, entry::CLICD_REPORT_TEXT | entry::CLICD_REPORT_JSON);
    let text = || is_known.then(|| loader.report(format == entry::CLICD_REPORT_JSON));
    // SAFETY: the caller's promise is the same.
    unsafe { answer_with(&text, room, value, size_ret) }
}

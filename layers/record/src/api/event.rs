//! The events by which a program can hold up the device.

use clicd_abi::*;
use clicd_layer::below;

use crate::callbacks::Callback;
use crate::objects::lock;
use crate::pending::{LongerWaitList, OPEN_USER_EVENTS};

pub unsafe fn clCreateUserEvent(context: cl_context, error: *mut cl_int) -> cl_event {
    // SAFETY: the arguments are the program's own.
    let event = unsafe { below!(clCreateUserEvent(context, error)) };
    if event != cl_event::NULL {
        lock(&OPEN_USER_EVENTS).insert(event);
    }
    event
}

pub unsafe fn clSetUserEventStatus(event: cl_event, status: cl_int) -> cl_int {
    // SAFETY: the arguments are the program's own.
    let code = unsafe { below!(clSetUserEventStatus(event, status)) };
    if code == CL_SUCCESS {
        lock(&OPEN_USER_EVENTS).remove(&event);
    }
    code
}

pub unsafe fn clSetEventCallback(
    event: cl_event,
    status: cl_int,
    function: EventNotify,
    user_data: *mut c_void,
) -> cl_int {
    // SAFETY: the arguments are the program's own, and `longer` keeps our event alive.
    unsafe {
        let Some(function) = function else {
            return below!(clSetEventCallback(event, status, None, user_data));
        };
        // The callback may free a launch's memory, so it comes after our reads.
        let longer = LongerWaitList::of(1, &event).filter(|_| status == CL_COMPLETE);
        let trigger = longer.as_ref().and_then(LongerWaitList::last);
        let callback = Callback {
            function,
            event,
            user_data,
        };
        callback.register(trigger.unwrap_or(event), status)
    }
}

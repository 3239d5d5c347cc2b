//! Buffers, images, pipes and shared virtual memory, and what they take of the device's memory.

use std::sync::Arc;

use clicd_abi::*;
use clicd_layer::{Call, Outcome};
use clicd_profile::{Limits, Reservation, ensure, reserve};

use crate::device::Device;
use crate::machine::Platform;
use crate::state::{STATE, warn_unless_followed};

type Memory = Option<Arc<Reservation>>;

/// The devices of the call's context, or of its buffer's.
pub fn devices(platform: &'static Platform, call: &Call<'_>) -> Vec<&'static Device> {
    let context = call
        .object()
        .or_else(|| call.object::<cl_mem>()?.context().ok());
    let devices = context.and_then(|it| it.devices().ok()).unwrap_or_default();
    platform.devices_among(&devices)
}

fn limits(platform: &'static Platform, call: &Call<'_>) -> Vec<&'static Limits> {
    let devices = devices(platform, call).into_iter();
    devices.map(|device| &device.limits).collect()
}

/// Takes nothing in a context that the driver does not know, so that the driver gives the error.
fn take(devices: &[&'static Limits], bytes: u64) -> Outcome<Memory> {
    let reservation = (!devices.is_empty()).then(|| reserve(devices, bytes as usize));
    Ok(reservation.transpose()?.map(Arc::new))
}

fn memory_of(whole: u64) -> Memory {
    STATE.with(|objects, _| objects.get(whole)?.data.memory.clone())
}

pub fn before_new(platform: &'static Platform, call: &Call<'_>) -> Outcome<Memory> {
    let (devices, number) = (limits(platform, call), |name| call.word(name).unwrap_or(0));
    if let Some(image) = call.image() {
        Limits::any_of(&devices, |it| it.check_image(&image))?;
        return Ok(memory_of(image.mem_object.word()));
    }
    match call.slot() {
        slot::clCreateSubBuffer => {
            if let Some([origin, _]) = call.sub_buffer() {
                Limits::any_of(&devices, |it| it.check_sub_buffer(origin as usize))?;
            }
            Ok(memory_of(number("buffer")))
        }
        slot::clCreatePipe => {
            let packet = number("pipe_packet_size");
            Limits::any_of(&devices, |it| {
                let largest = it.answers.number(CL_DEVICE_PIPE_MAX_PACKET_SIZE);
                ensure(
                    largest.is_none_or(|it| it == 0 || packet <= it),
                    CL_INVALID_PIPE_SIZE,
                )
            })?;
            take(&devices, packet * number("pipe_max_packets"))
                .or(Err(CL_MEM_OBJECT_ALLOCATION_FAILURE))
        }
        slot::clSVMAlloc => {
            Limits::any_of(&devices, |it| {
                ensure(it.has_shared_memory(number("flags")), CL_INVALID_OPERATION)
            })?;
            take(&devices, number("size"))
        }
        _ if call.function().creates(ObjectKind::Mem) => call
            .word("size")
            .map_or(Ok(None), |size| take(&devices, size)),
        _ => Ok(None),
    }
}

/// The memory comes back before the driver's release, whose destructor callback may allocate again.
pub fn before_release(call: &Call<'_>) {
    let handle = call.word_at(0);
    STATE.with(|objects, _| {
        objects.get(handle).filter(|it| it.references == 1)?;
        objects.data_mut(handle)?.memory.take()
    });
}

/// An image takes its memory only now, because the driver knows the size of each format.
pub fn after_new(platform: &'static Platform, call: &mut Call<'_>) {
    warn_unless_followed(call.result());
    if call
        .image()
        .is_none_or(|image| image.mem_object != cl_mem::NULL)
    {
        return;
    }
    let image = call.result();
    let size = STATE.with(|objects, _| Some(objects.get(image)?.details.memory()?.size));
    match take(&limits(platform, call), size.unwrap_or(0)) {
        Ok(memory) => {
            _ = STATE.with(|objects, _| objects.data_mut(image).map(|it| it.memory = memory))
        }
        Err(_) => call.refuse_new_object::<cl_mem>(CL_MEM_OBJECT_ALLOCATION_FAILURE),
    }
}

pub fn after_format_query(platform: &'static Platform, call: &mut Call<'_>) {
    let reads_and_writes = call.word("flags").unwrap_or(0) & CL_MEM_KERNEL_READ_AND_WRITE != 0;
    let has_none = |device: &&Limits| {
        device.lacks(CL_DEVICE_IMAGE_SUPPORT)
            || (reads_and_writes && device.lacks(CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS))
    };
    let devices = limits(platform, call);
    if !devices.is_empty() && devices.iter().all(has_none) {
        call.change_output("num_image_formats", |_| 0);
    }
}

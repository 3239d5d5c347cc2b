//! `CL_MEM_USE_HOST_PTR` on a device with memory of its own.
//!
//! Such a device works on a copy, which meets the host's memory only at a map and an unmap. The real
//! device would work on the host's memory itself, and so hide a program's missing map. It gets a
//! copy too, and the program is told of the object that it asked for.

use clicd_abi::*;
use clicd_api::ImageLayout;
use clicd_layer::{Arg, Call, Mapping, Object, Outcome, Place, Rectangle};
use clicd_profile::ensure;

use crate::machine::Platform;
use crate::memory;
use crate::state::{ObjectData, STATE};

const HOST_POINTER_FLAGS: cl_mem_flags =
    CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;
const HOST_ACCESS_FLAGS: cl_mem_flags =
    CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;

/// The program's memory behind an object, which the driver does not know of.
#[derive(Clone, Default)]
pub struct HostMemory {
    address: u64,
    /// Of an image's rows and slices, as the program gave them.
    pitches: [u64; 2],
    /// The program's, of [`HOST_ACCESS_FLAGS`]. The driver is not told of `CL_MEM_HOST_WRITE_ONLY`,
    /// since a map for writing must read too.
    access: cl_mem_flags,
    /// Those that have not been unmapped.
    mappings: Vec<Mapping>,
}

fn of(handle: u64) -> Option<HostMemory> {
    STATE.with(|objects, _| objects.get(handle)?.data.host_memory.as_deref().cloned())
}

pub fn before_new(
    platform: &'static Platform,
    call: &mut Call<'_>,
) -> Outcome<Option<Box<HostMemory>>> {
    let image = call.image();
    let of_image = image.map(|it| it.mem_object.word()).filter(|it| *it != 0);
    let parent = call.handle(ObjectKind::Mem).or(of_image);
    let host = match parent {
        Some(parent) => of(parent),
        None => given_to(platform, call),
    };
    let (Some(mut host), Some(flags)) = (host, call.word("flags")) else {
        return Ok(None);
    };
    match (host.access, flags & HOST_ACCESS_FLAGS) {
        (_, 0) => {}
        (CL_MEM_HOST_WRITE_ONLY, CL_MEM_HOST_READ_ONLY) => return Err(CL_INVALID_VALUE),
        (0 | CL_MEM_HOST_WRITE_ONLY, CL_MEM_HOST_WRITE_ONLY) => {
            call.set_flags("flags", flags & !CL_MEM_HOST_WRITE_ONLY);
            host.access = CL_MEM_HOST_WRITE_ONLY;
        }
        (_, access) => host.access = access,
    }
    if let Some([origin, _]) = call.sub_buffer() {
        host.address = host.address.saturating_add(origin);
    }
    // An image that is made from another image has that one's pitches.
    if let Some(image) = image.filter(|_| host.pitches == [0, 0]) {
        host.pitches = [image.image_row_pitch, image.image_slice_pitch].map(Word::word);
    }
    if parent.is_none() {
        call.copy_host_memory();
    }
    host.mappings.clear();
    Ok(Some(Box::new(host)))
}

/// `None` where the call uses none, is mistaken, or must have its way.
fn given_to(platform: &'static Platform, call: &Call<'_>) -> Option<HostMemory> {
    let address = call.word("host_ptr").filter(|it| *it != 0)?;
    let is_used = call.word("flags")? & HOST_POINTER_FLAGS == CL_MEM_USE_HOST_PTR;
    // A property may import the memory, or give it an address that a kernel can use.
    let has_properties = matches!(call.arg("properties"), Arg::Properties(it) if !it.is_empty());
    let has_a_copy = memory::devices(platform, call)
        .iter()
        .any(|it| it.copies_host_memory);
    (is_used && !has_properties && has_a_copy && can_be_copied(address)).then(|| HostMemory {
        address,
        ..HostMemory::default()
    })
}

/// A buffer over shared virtual memory must stay that memory. An object that the layer has no room
/// for would lose its host memory.
fn can_be_copied(address: u64) -> bool {
    let shares_it = |object: &Object<ObjectData>| {
        let (start, memory) = (object.id.handle, object.details.memory());
        object.id.kind == ObjectKind::Svm
            && memory.is_some_and(|it| (start..start + it.size).contains(&address))
    };
    STATE.with(|objects, data| {
        let is_shared = data.has_shared_memory && objects.unreleased().any(shares_it);
        !is_shared && objects.untracked() == 0
    })
}

/// `event` is the data of the command's event.
#[allow(unsafe_code)]
pub fn before_map(call: &mut Call<'_>, event: &mut ObjectData) -> Outcome<Option<Mapping>> {
    let Some(host) = call.handle(ObjectKind::Mem).and_then(of) else {
        return Ok(None);
    };
    let flags = call.word("map_flags").unwrap_or(0);
    ensure(flags <= CL_MAP_WRITE_INVALIDATE_REGION, CL_INVALID_VALUE)?;
    let is_allowed = match host.access {
        CL_MEM_HOST_READ_ONLY => flags <= CL_MAP_READ,
        CL_MEM_HOST_WRITE_ONLY => flags & CL_MAP_READ == 0,
        _ => true,
    };
    ensure(is_allowed, CL_INVALID_OPERATION)?;
    // The driver gives the error for a call that does not say what it maps.
    let Some(mapping) = mapping_of(call, &host) else {
        return Ok(None);
    };
    event.command_type = Some(match mapping.place {
        Place::Image { .. } => CL_COMMAND_MAP_IMAGE,
        _ => CL_COMMAND_MAP_BUFFER,
    });
    // SAFETY: the program lends an object its host memory until the object's commands have ended,
    // and the mapping lies at its place within that memory.
    unsafe { call.map_by_reading(mapping) };
    Ok(Some(mapping))
}

fn mapping_of(call: &Call<'_>, host: &HostMemory) -> Option<Mapping> {
    let image = call.object::<cl_mem>()?.layout().ok()?.image;
    let place = call.operands(image.as_ref()).pop()?.place;
    let (offset, pitches) = match (place, image) {
        (Place::Buffer(bytes), None) => (bytes.start, [0, 0]),
        (Place::Image { origin, region }, Some(image)) => {
            let pitches = pitches_of(&image, host);
            let has_places = call.word("image_row_pitch") != Some(0)
                && (call.word("image_slice_pitch") != Some(0) || pitches[1] == 0);
            has_places.then_some(())?;
            (offset_of(&image, pitches, origin, region), pitches)
        }
        _ => return None,
    };
    Some(Mapping {
        place,
        address: host.address.checked_add(offset)?,
        pitches,
        is_1d_array: image.is_some_and(|it| it.object_type == CL_MEM_OBJECT_IMAGE1D_ARRAY),
        // Drivers take a map without flags for one that reads and writes.
        is_written: call.word("map_flags")? != CL_MAP_READ && host.access != CL_MEM_HOST_READ_ONLY,
    })
}

/// A pitch of 0 means that there is no padding. An image without slices has no pitch for them.
fn pitches_of(image: &ImageLayout, host: &HostMemory) -> [u64; 2] {
    let [width, height, _] = image.region.map(Word::word);
    let rows = match image.object_type {
        CL_MEM_OBJECT_IMAGE1D_ARRAY => 1,
        CL_MEM_OBJECT_IMAGE2D_ARRAY | CL_MEM_OBJECT_IMAGE3D => height,
        _ => 0,
    };
    let size = [width * image.pixel_size.word(), rows, 1];
    let [row, slice] = Rectangle::at([0; 3], size, host.pitches).pitches;
    [row, if rows == 0 { 0 } else { slice }]
}

fn offset_of(image: &ImageLayout, pitches: [u64; 2], origin: [u64; 3], region: [u64; 3]) -> u64 {
    let [x, y, z] = origin;
    let x = x.saturating_mul(image.pixel_size.word());
    let origin = match image.object_type {
        CL_MEM_OBJECT_IMAGE1D_ARRAY => [x, 0, y],
        _ => [x, y, z],
    };
    Rectangle::at(origin, region, pitches).start
}

/// The driver gives the error for an address that is not mapped.
#[allow(unsafe_code)]
pub fn before_unmap(call: &mut Call<'_>, event: &mut ObjectData) -> Option<Mapping> {
    let (host, address) = (of(call.word("memobj")?)?, call.word("mapped_ptr")?);
    let mapping = host
        .mappings
        .into_iter()
        .rfind(|it| it.address == address)?;
    event.command_type = Some(CL_COMMAND_UNMAP_MEM_OBJECT);
    // SAFETY: the driver has accepted a read of this object into the mapping, which therefore lies
    // within the host memory that the program lends the object.
    unsafe { call.unmap_by_writing(mapping) };
    Some(mapping)
}

pub fn after_map_or_unmap(call: &Call<'_>, mapping: Mapping) {
    STATE.with(|objects, _| {
        let data = objects.data_mut(call.handle(ObjectKind::Mem)?)?;
        let mappings = &mut data.host_memory.as_mut()?.mappings;
        if call.slot() == slot::clEnqueueUnmapMemObject {
            mappings.remove(mappings.iter().rposition(|it| *it == mapping)?);
        } else {
            mappings.push(mapping);
        }
        Some(())
    });
}

pub fn before_read(call: &Call<'_>) -> Outcome {
    let host = call.handle(ObjectKind::Mem).and_then(of);
    let is_denied = host.is_some_and(|it| it.access == CL_MEM_HOST_WRITE_ONLY);
    ensure(!is_denied, CL_INVALID_OPERATION)
}

pub fn after_query(call: &mut Call<'_>) -> Option<()> {
    let (host, answered) = (of(call.word_at(0))?, call.answered_number()?);
    let pitches = || {
        Some(pitches_of(
            &call.object::<cl_mem>()?.layout().ok()?.image?,
            &host,
        ))
    };
    let answer = match call.query()? {
        CL_MEM_FLAGS => (answered & !CL_MEM_COPY_HOST_PTR) | CL_MEM_USE_HOST_PTR | host.access,
        CL_MEM_HOST_PTR => host.address,
        CL_MEM_MAP_COUNT => host.mappings.len().word(),
        CL_IMAGE_ROW_PITCH => pitches()?[0],
        CL_IMAGE_SLICE_PITCH => pitches()?[1],
        _ => return None,
    };
    call.change_answered_number(|_| answer);
    Some(())
}

pub fn after_event_query(call: &mut Call<'_>) -> Option<()> {
    call.query().filter(|it| *it == CL_EVENT_COMMAND_TYPE)?;
    let command_type = STATE.with(|objects, _| objects.get(call.word_at(0))?.data.command_type)?;
    call.change_answered_number(|_| command_type.into());
    Some(())
}

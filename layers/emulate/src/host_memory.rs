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

/// The commands that stand for a map or an unmap.
const STAND_INS: [cl_uint; 5] = [
    CL_COMMAND_READ_BUFFER,
    CL_COMMAND_READ_IMAGE,
    CL_COMMAND_WRITE_BUFFER,
    CL_COMMAND_WRITE_IMAGE,
    CL_COMMAND_MIGRATE_MEM_OBJECTS,
];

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

/// What a call's `after` must know.
pub enum Change {
    New(HostMemory),
    Map(Mapping),
    Unmap(Mapping),
}

fn of(handle: u64) -> Option<HostMemory> {
    STATE.with(|_, data| data.host_memory.get(&handle).cloned())
}

pub fn before_new(platform: &'static Platform, call: &mut Call<'_>) -> Outcome<Option<Change>> {
    let image = call.image();
    let of_image = image.map(|it| it.mem_object.word()).filter(|it| *it != 0);
    let parent = call.handle(ObjectKind::Mem).or(of_image);
    let host = match parent {
        Some(parent) => of(parent),
        None => given_to(platform, call).filter(|_| !image.is_some_and(has_padded_layers)),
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
    Ok(Some(Change::New(host)))
}

/// The host memory of a new object, if the driver is to get a copy of it.
fn given_to(platform: &'static Platform, call: &Call<'_>) -> Option<HostMemory> {
    let address = call.word("host_ptr").filter(|it| *it != 0)?;
    let is_used = call.word("flags")? & HOST_POINTER_FLAGS == CL_MEM_USE_HOST_PTR;
    // A property may import the memory, or give it an address that a kernel can use.
    let has_properties = matches!(call.arg("properties"), Arg::Properties(it) if !it.is_empty());
    let has_a_copy = memory::devices(platform, call)
        .iter()
        .any(|it| it.copies_host_memory);
    (is_used && !has_properties && has_a_copy && !is_shared(address)).then(|| HostMemory {
        address,
        ..HostMemory::default()
    })
}

/// PoCL and NVIDIA ignore the slice pitch when they copy a 1D array, so a map would move its layers.
fn has_padded_layers(image: cl_image_desc) -> bool {
    image.image_type == CL_MEM_OBJECT_IMAGE1D_ARRAY
        && ![0, image.image_row_pitch].contains(&image.image_slice_pitch)
}

/// A buffer over shared virtual memory must stay that memory.
fn is_shared(address: u64) -> bool {
    let holds_it = |object: &Object<ObjectData>| {
        let (start, memory) = (object.id.handle, object.details.memory());
        object.id.kind == ObjectKind::Svm
            && memory.is_some_and(|it| (start..start + it.size).contains(&address))
    };
    STATE.with(|objects, data| data.has_shared_memory && objects.unreleased().any(holds_it))
}

#[allow(unsafe_code)]
pub fn before_map(call: &mut Call<'_>) -> Outcome<Option<Change>> {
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
    // SAFETY: the program lends an object its host memory until the object's commands have ended,
    // and OpenCL lets a map write the latest contents there. The mapping lies at its place within
    // that memory.
    unsafe { call.map_by_reading(mapping) };
    Ok(Some(Change::Map(mapping)))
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
pub fn before_unmap(call: &mut Call<'_>) -> Option<Change> {
    let (handle, address) = (call.word("memobj")?, call.word("mapped_ptr")?);
    // It is taken now, so that another thread's unmap of the same address takes another.
    let mapping = STATE.with(|_, data| {
        let mappings = &mut data.host_memory.get_mut(&handle)?.mappings;
        Some(mappings.remove(mappings.iter().rposition(|it| it.address == address)?))
    })?;
    // SAFETY: the driver has accepted a read of this object into the mapping, which therefore lies
    // within the host memory that the program lends the object.
    unsafe { call.unmap_by_writing(mapping) };
    Some(Change::Unmap(mapping))
}

/// Also for a call that has failed.
pub fn after(call: &mut Call<'_>, change: Change) {
    match (change, call.has_succeeded()) {
        (Change::New(host), true) => keep(call, host),
        (Change::Map(mapping), true) | (Change::Unmap(mapping), false) => {
            STATE.with(|_, data| {
                let host = data.host_memory.get_mut(&call.handle(ObjectKind::Mem)?);
                host.map(|it| it.mappings.push(mapping))
            });
        }
        _ => {}
    }
}

fn keep(call: &mut Call<'_>, host: HostMemory) {
    let forget = |memory: cl_mem| _ = STATE.with(|_, data| data.host_memory.remove(&memory.word()));
    let object = call.new_objects::<cl_mem>().pop();
    if object.is_some_and(|it| it.when_destroyed(forget).is_ok()) {
        STATE.with(|_, data| data.host_memory.insert(call.result(), host));
    } else {
        call.refuse_new_object::<cl_mem>(CL_OUT_OF_HOST_MEMORY);
    }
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

/// The driver knows a map or an unmap as another command.
pub fn after_event_query(call: &mut Call<'_>) -> Option<()> {
    call.query().filter(|it| *it == CL_EVENT_COMMAND_TYPE)?;
    let origin = STATE.with(|objects, _| objects.get(call.word_at(0))?.origin)?;
    let command_type = match usize::from(origin.function) {
        slot::clEnqueueMapBuffer => CL_COMMAND_MAP_BUFFER,
        slot::clEnqueueMapImage => CL_COMMAND_MAP_IMAGE,
        slot::clEnqueueUnmapMemObject => CL_COMMAND_UNMAP_MEM_OBJECT,
        _ => return None,
    };
    call.change_answered_number(|answered| {
        let is_a_stand_in = STAND_INS.contains(&(answered as cl_uint));
        if is_a_stand_in {
            command_type.into()
        } else {
            answered
        }
    });
    Some(())
}

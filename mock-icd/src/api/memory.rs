//! Buffers and sub-buffers.

use std::alloc::Layout;
use std::ops::Range;

use clicd_abi::*;
use clicd_profile::{Kind, Limits, Reservation, reserve};

use super::context::Context;
use super::queue::Queue;
use super::world::{self, Body, World};
use crate::raw::{self, bytes_of};
use crate::{Result, ensure};

const DEVICE_ACCESS: cl_mem_flags = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
const HOST_ACCESS: cl_mem_flags =
    CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
const HOST_POINTER: cl_mem_flags =
    CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;

/// That of `long16`, OpenCL's largest type.
const ALIGNMENT: usize = 128;

pub(super) struct Buffer {
    pub context: cl_context,
    flags: cl_mem_flags,
    /// The addresses of its bytes: in its own storage, its parent's or the program's.
    pub bytes: Range<usize>,
    /// With `CL_MEM_USE_HOST_PTR`, the program's memory. A discrete device works on a copy of it.
    pub host: Option<usize>,
    _storage: Option<Storage>,
    _reservation: Option<Reservation>,
    /// The buffer that this is a part of, and where in it.
    parent: Option<(cl_mem, usize)>,
    properties: Vec<cl_mem_properties>,
    pub mappings: Vec<Mapping>,
}

pub(super) struct Mapping {
    /// What the program was given.
    pub address: usize,
    /// The buffer's own bytes, which are elsewhere if it is a copy.
    pub bytes: Range<usize>,
    pub is_written: bool,
}

impl Body for Buffer {
    type Handle = cl_mem;
    const KIND: Kind = Kind::Mem;
    const HANDLE: fn(*mut c_void) -> cl_mem = cl_mem;
}

/// Zeroed memory that is only reached by address, because the program holds pointers into it.
struct Storage {
    address: usize,
    layout: Layout,
}

impl Storage {
    fn new(size: usize) -> Option<Self> {
        // Aligned by hand: the allocator would otherwise touch every page, and a GPU's buffers are
        // large.
        let layout = Layout::array::<u8>(size.checked_add(ALIGNMENT)?).ok()?;
        // SAFETY: the size is not zero.
        let address = unsafe { std::alloc::alloc_zeroed(layout) } as usize;
        (address != 0).then(|| Self { address, layout })
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        // SAFETY: allocated in `new` with this layout.
        unsafe { std::alloc::dealloc(self.address as _, self.layout) };
    }
}

impl Buffer {
    /// The addresses of a part of the buffer.
    pub fn part(&self, offset: usize, size: usize) -> Result<Range<usize>> {
        let end = offset
            .checked_add(size)
            .filter(|end| *end <= self.bytes.len())
            .ok_or(CL_INVALID_VALUE)?;
        Ok(self.bytes.start + offset..self.bytes.start + end)
    }

    pub fn allows_host(&self, access: cl_map_flags) -> Result<&Self> {
        let is_denied =
            |kind, flag| access & kind != 0 && self.flags & (flag | CL_MEM_HOST_NO_ACCESS) != 0;
        let writing = CL_MAP_WRITE | CL_MAP_WRITE_INVALIDATE_REGION;
        let is_denied = is_denied(CL_MAP_READ, CL_MEM_HOST_WRITE_ONLY)
            || is_denied(writing, CL_MEM_HOST_READ_ONLY);
        ensure(!is_denied, CL_INVALID_OPERATION).and(Ok(self))
    }
}

impl World {
    pub(super) fn buffer_for(&self, queue: cl_command_queue, buffer: cl_mem) -> Result<&Buffer> {
        let buffer = self.get::<Buffer>(buffer)?;
        ensure(
            buffer.context == self.get::<Queue>(queue)?.context,
            CL_INVALID_CONTEXT,
        )
        .and(Ok(buffer))
    }
}

fn check_flags(flags: cl_mem_flags, allowed: cl_mem_flags) -> Result {
    let exclusive = [
        DEVICE_ACCESS,
        HOST_ACCESS,
        CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR,
        CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR,
    ];
    ensure(
        flags & !allowed == 0
            && exclusive
                .iter()
                .all(|group| (flags & group).count_ones() <= 1),
        CL_INVALID_VALUE,
    )
}

pub unsafe fn clCreateBuffer(
    context: cl_context,
    flags: cl_mem_flags,
    size: usize,
    host: *mut c_void,
) -> Result<cl_mem> {
    // SAFETY: there are no properties, and `host` is null or has `size` bytes, as both functions
    // require.
    unsafe { clCreateBufferWithProperties(context, std::ptr::null(), flags, size, host) }
}

pub unsafe fn clCreateBufferWithProperties(
    context: cl_context,
    properties: *const cl_mem_properties,
    flags: cl_mem_flags,
    size: usize,
    host: *mut c_void,
) -> Result<cl_mem> {
    // SAFETY: `properties` is null, or pairs of name and value up to a name of 0.
    let properties = unsafe { raw::properties(properties) }.to_vec();
    world::with(|world| {
        let devices = world.get::<Context>(context)?.limits();
        ensure(properties.len() <= 1, CL_INVALID_PROPERTY)?;
        check_flags(flags, DEVICE_ACCESS | HOST_ACCESS | HOST_POINTER)?;
        ensure(size > 0, CL_INVALID_BUFFER_SIZE)?;
        let reservation = reserve(&devices, size)?;
        ensure(
            host.is_null() == (flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) == 0),
            CL_INVALID_HOST_PTR,
        )?;
        let uses_host = flags & CL_MEM_USE_HOST_PTR != 0;
        let is_discrete = devices
            .iter()
            .any(|it| it.lacks(CL_DEVICE_HOST_UNIFIED_MEMORY));
        let storage = if uses_host && !is_discrete {
            None
        } else {
            Some(Storage::new(size).ok_or(CL_MEM_OBJECT_ALLOCATION_FAILURE)?)
        };
        let start = storage.as_ref().map_or(host as usize, |storage| {
            storage.address.next_multiple_of(ALIGNMENT)
        });
        if storage.is_some() && !host.is_null() {
            // SAFETY: `host` is not null, so it has `size` bytes, and so has the new allocation.
            unsafe { (start as *mut u8).copy_from(host.cast(), size) };
        }
        let bytes = start..start.checked_add(size).ok_or(CL_INVALID_BUFFER_SIZE)?;
        let buffer = Buffer {
            context,
            flags,
            bytes,
            host: uses_host.then_some(host as usize),
            _storage: storage,
            _reservation: Some(reservation),
            parent: None,
            properties,
            mappings: Vec::new(),
        };
        Ok(world.create(context, buffer))
    })
}

pub unsafe fn clCreateSubBuffer(
    handle: cl_mem,
    flags: cl_mem_flags,
    kind: cl_uint,
    region: *const c_void,
) -> Result<cl_mem> {
    world::with(|world| {
        let whole = world.get::<Buffer>(handle)?;
        ensure(whole.parent.is_none(), CL_INVALID_MEM_OBJECT)?;
        check_flags(flags, DEVICE_ACCESS | HOST_ACCESS)?;
        let narrows = |group: u64, open: u64, closed: u64| {
            whole.flags & group & !open == 0
                || [0, whole.flags & group, closed].contains(&(flags & group))
        };
        let only_narrows = narrows(DEVICE_ACCESS, CL_MEM_READ_WRITE, 0)
            && narrows(HOST_ACCESS, 0, CL_MEM_HOST_NO_ACCESS);
        ensure(
            only_narrows && kind == CL_BUFFER_CREATE_TYPE_REGION && !region.is_null(),
            CL_INVALID_VALUE,
        )?;
        // SAFETY: for this type of sub-buffer, a `region` that is not null points at an offset and
        // a size.
        let [offset, size] = unsafe { region.cast::<[usize; 2]>().read() };
        ensure(size > 0, CL_INVALID_BUFFER_SIZE)?;
        let bytes = whole.part(offset, size)?;
        let devices = world.get::<Context>(whole.context)?.limits();
        Limits::any_of(&devices, |device| device.check_sub_buffer(offset))?;
        let inherited = [DEVICE_ACCESS, HOST_ACCESS, HOST_POINTER]
            .into_iter()
            .filter(|group| flags & group == 0);
        let part = Buffer {
            context: whole.context,
            flags: inherited.fold(flags, |flags, group| flags | whole.flags & group),
            bytes,
            host: whole.host.map(|it| it + offset),
            _storage: None,
            _reservation: None,
            parent: Some((handle, offset)),
            properties: Vec::new(),
            mappings: Vec::new(),
        };
        Ok(world.create(handle, part))
    })
}

pub fn clRetainMemObject(buffer: cl_mem) -> Result {
    world::retain::<Buffer>(buffer)
}

pub fn clReleaseMemObject(buffer: cl_mem) -> Result {
    world::release::<Buffer>(buffer)
}

pub fn clSetMemObjectDestructorCallback(
    buffer: cl_mem,
    notify: MemNotify,
    user_data: *mut c_void,
) -> Result {
    world::on_destruction::<Buffer>(buffer, notify, user_data)
}

pub unsafe fn clGetMemObjectInfo(
    buffer: cl_mem,
    query: cl_uint,
    capacity: usize,
    value: *mut c_void,
    size: *mut usize,
) -> Result {
    let answer = |_: &_, buffer: &Buffer, references| match query {
        CL_MEM_TYPE => Ok(bytes_of(&[CL_MEM_OBJECT_BUFFER])),
        CL_MEM_FLAGS => Ok(bytes_of(&[buffer.flags])),
        CL_MEM_SIZE => Ok(bytes_of(&[buffer.bytes.len()])),
        CL_MEM_HOST_PTR => Ok(bytes_of(&[buffer.host.unwrap_or(0)])),
        CL_MEM_MAP_COUNT => Ok(bytes_of(&[buffer.mappings.len() as cl_uint])),
        CL_MEM_REFERENCE_COUNT => Ok(bytes_of(&[references])),
        CL_MEM_CONTEXT => Ok(raw::bytes_of_handles(&[buffer.context])),
        CL_MEM_ASSOCIATED_MEMOBJECT => Ok(raw::bytes_of_handles(&[buffer
            .parent
            .map_or(cl_mem::NULL, |(whole, _)| whole)])),
        CL_MEM_OFFSET => Ok(bytes_of(&[buffer.parent.map_or(0, |(_, offset)| offset)])),
        CL_MEM_USES_SVM_POINTER => Ok(bytes_of(&[CL_FALSE])),
        CL_MEM_PROPERTIES => Ok(bytes_of(&buffer.properties)),
        _ => Err(CL_INVALID_VALUE),
    };
    // SAFETY: `value` is null or writable for `capacity` bytes, and `size` is null or writable, as
    // `clGet*Info` requires.
    unsafe { world::query(buffer, (capacity, value, size), answer) }
}

/// The mock has no images.
pub unsafe fn clGetSupportedImageFormats(
    context: cl_context,
    _: cl_mem_flags,
    _: cl_mem_object_type,
    capacity: cl_uint,
    formats: *mut cl_image_format,
    count: *mut cl_uint,
) -> Result {
    world::with(|world| {
        world
            .get::<Context>(context)
            // SAFETY: `formats` is null or has `capacity` places, and `count` is null or writable.
            .map(|_| unsafe { raw::store_list(&[], capacity, formats, count) })
    })
}

/// No memory object of the mock's is a pipe.
pub fn clGetPipeInfo(_: cl_mem, _: cl_uint, _: usize, _: *mut c_void, _: *mut usize) -> Result {
    Err(CL_INVALID_MEM_OBJECT)
}

/// Nor is one an image.
pub use clGetPipeInfo as clGetImageInfo;

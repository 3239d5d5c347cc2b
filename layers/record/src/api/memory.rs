//! New memory starts as zeros, so that what was never written is the same on every device.

use std::alloc::{Layout, alloc_zeroed, dealloc};

use clicd_abi::*;
use clicd_layer::below;

use crate::callbacks::{Destructor, run_destructor};
use crate::objects::{MEMORY, MemoryObject};
use crate::pending::MAX_BYTES;

/// Four channels of 32 bits.
const LARGEST_PIXEL: usize = 16;

/// Calls `create` with zeros to copy, if the program gives no contents and `size` is known. If that
/// fails, the program's own call decides.
fn create_zeroed(
    flags: cl_mem_flags,
    host: *mut c_void,
    size: Option<usize>,
    create: impl Fn(cl_mem_flags, *mut c_void) -> cl_mem,
) -> cl_mem {
    let has_contents = !host.is_null() || flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) != 0;
    let size = size.filter(|size| !has_contents && (1..=MAX_BYTES).contains(&(*size as u64)));
    let mut memory = cl_mem::NULL;
    if let Some(layout) = size.and_then(|size| Layout::array::<u8>(size).ok()) {
        // SAFETY: the size is not 0, and the driver has copied the zeros when `create` returns.
        unsafe {
            let zeros = alloc_zeroed(layout);
            if !zeros.is_null() {
                memory = create(flags | CL_MEM_COPY_HOST_PTR, zeros.cast());
                dealloc(zeros, layout);
            }
        }
    }
    let is_zeroed = memory != cl_mem::NULL;
    if !is_zeroed {
        memory = create(flags, host);
    }
    MEMORY.add(
        memory.word(),
        MemoryObject {
            is_zeroed,
            ..MemoryObject::new()
        },
    );
    memory
}

/// Enough for an image without padding. Unused lengths may hold anything.
fn image_bytes(lengths: &[usize], pitches: [usize; 2]) -> Option<usize> {
    let mut lengths = lengths.iter().copied();
    let bytes = lengths.try_fold(LARGEST_PIXEL, usize::checked_mul);
    bytes.filter(|_| pitches == [0, 0])
}

/// Creates an image that has a description.
///
/// # Safety
/// `description` is null or valid.
unsafe fn create_image(
    flags: cl_mem_flags,
    description: *const cl_image_desc,
    host: *mut c_void,
    may_be_zeroed: bool,
    create: impl Fn(cl_mem_flags, *mut c_void) -> cl_mem,
) -> cl_mem {
    // SAFETY: `description` is null or valid.
    let Some(it) = (unsafe { description.as_ref() }) else {
        return create(flags, host);
    };
    let lengths = match it.image_type {
        CL_MEM_OBJECT_IMAGE1D_ARRAY => [it.image_width, it.image_array_size, 1],
        CL_MEM_OBJECT_IMAGE2D => [it.image_width, it.image_height, 1],
        CL_MEM_OBJECT_IMAGE2D_ARRAY => [it.image_width, it.image_height, it.image_array_size],
        CL_MEM_OBJECT_IMAGE3D => [it.image_width, it.image_height, it.image_depth],
        _ => [it.image_width, 1, 1],
    };
    let is_plain = it.mem_object == cl_mem::NULL && it.num_mip_levels == 0 && it.num_samples == 0;
    let size = image_bytes(&lengths, [it.image_row_pitch, it.image_slice_pitch]);
    let image = create_zeroed(
        flags,
        host,
        size.filter(|_| is_plain && may_be_zeroed),
        create,
    );
    if let Some(MemoryObject { is_zeroed, .. }) = MEMORY.get(it.mem_object) {
        MEMORY.with(image, |it| it.is_zeroed = is_zeroed);
    }
    image
}

/// A property may import memory that has contents.
///
/// # Safety
/// `properties` is null or terminated.
unsafe fn is_empty(properties: *const cl_mem_properties) -> bool {
    // SAFETY: a terminated list has a first element.
    unsafe { properties.as_ref() }.is_none_or(|name| *name == 0)
}

pub unsafe fn clCreateBuffer(
    context: cl_context,
    flags: cl_mem_flags,
    size: usize,
    host: *mut c_void,
    error: *mut cl_int,
) -> cl_mem {
    // SAFETY: the arguments are the program's own, or zeros of the buffer's size.
    create_zeroed(flags, host, Some(size), |flags, host| unsafe {
        below!(clCreateBuffer(context, flags, size, host, error))
    })
}

pub unsafe fn clCreateBufferWithProperties(
    context: cl_context,
    properties: *const cl_mem_properties,
    flags: cl_mem_flags,
    size: usize,
    host: *mut c_void,
    error: *mut cl_int,
) -> cl_mem {
    // SAFETY: the arguments are the program's own, or zeros of the buffer's size.
    unsafe {
        create_zeroed(
            flags,
            host,
            is_empty(properties).then_some(size),
            |flags, host| {
                below!(clCreateBufferWithProperties(
                    context, properties, flags, size, host, error
                ))
            },
        )
    }
}

pub unsafe fn clCreateImage(
    context: cl_context,
    flags: cl_mem_flags,
    format: *const cl_image_format,
    description: *const cl_image_desc,
    host: *mut c_void,
    error: *mut cl_int,
) -> cl_mem {
    // SAFETY: the arguments are the program's own, or enough zeros for the image.
    unsafe {
        create_image(flags, description, host, true, |flags, host| {
            below!(clCreateImage(
                context,
                flags,
                format,
                description,
                host,
                error
            ))
        })
    }
}

pub unsafe fn clCreateImageWithProperties(
    context: cl_context,
    properties: *const cl_mem_properties,
    flags: cl_mem_flags,
    format: *const cl_image_format,
    description: *const cl_image_desc,
    host: *mut c_void,
    error: *mut cl_int,
) -> cl_mem {
    // SAFETY: the arguments are the program's own, or enough zeros for the image.
    unsafe {
        create_image(
            flags,
            description,
            host,
            is_empty(properties),
            |flags, host| {
                below!(clCreateImageWithProperties(
                    context,
                    properties,
                    flags,
                    format,
                    description,
                    host,
                    error
                ))
            },
        )
    }
}

pub unsafe fn clCreateImage2D(
    context: cl_context,
    flags: cl_mem_flags,
    format: *const cl_image_format,
    width: usize,
    height: usize,
    pitch: usize,
    host: *mut c_void,
    error: *mut cl_int,
) -> cl_mem {
    let size = image_bytes(&[width, height], [pitch, 0]);
    // SAFETY: the arguments are the program's own, or enough zeros for the image.
    create_zeroed(flags, host, size, |flags, host| unsafe {
        below!(clCreateImage2D(
            context, flags, format, width, height, pitch, host, error
        ))
    })
}

pub unsafe fn clCreateImage3D(
    context: cl_context,
    flags: cl_mem_flags,
    format: *const cl_image_format,
    width: usize,
    height: usize,
    depth: usize,
    row_pitch: usize,
    slice_pitch: usize,
    host: *mut c_void,
    error: *mut cl_int,
) -> cl_mem {
    let size = image_bytes(&[width, height, depth], [row_pitch, slice_pitch]);
    // SAFETY: the arguments are the program's own, or enough zeros for the image.
    create_zeroed(flags, host, size, |flags, host| unsafe {
        below!(clCreateImage3D(
            context,
            flags,
            format,
            width,
            height,
            depth,
            row_pitch,
            slice_pitch,
            host,
            error
        ))
    })
}

pub unsafe fn clCreateSubBuffer(
    parent: cl_mem,
    flags: cl_mem_flags,
    kind: cl_buffer_create_type,
    region: *const c_void,
    error: *mut cl_int,
) -> cl_mem {
    // SAFETY: the arguments are the program's own.
    let buffer = unsafe { below!(clCreateSubBuffer(parent, flags, kind, region, error)) };
    let new = MemoryObject::new();
    let parent = MEMORY.get(parent).unwrap_or(new);
    MEMORY.add(
        buffer.word(),
        MemoryObject {
            id: new.id,
            ..parent
        },
    );
    buffer
}

pub unsafe fn clGetMemObjectInfo(
    memory: cl_mem,
    name: cl_mem_info,
    room: usize,
    value: *mut c_void,
    size: *mut usize,
) -> cl_int {
    // SAFETY: the arguments are the program's own, and after success `value` holds the flags.
    unsafe {
        let code = below!(clGetMemObjectInfo(memory, name, room, value, size));
        let has_flags = code == CL_SUCCESS && name == CL_MEM_FLAGS && !value.is_null();
        let is_whole = room >= size_of::<cl_mem_flags>();
        if has_flags && is_whole && MEMORY.get(memory).is_some_and(|it| it.is_zeroed) {
            let flags = value.cast::<cl_mem_flags>();
            flags.write_unaligned(flags.read_unaligned() & !CL_MEM_COPY_HOST_PTR);
        }
        code
    }
}

pub unsafe fn clSetMemObjectDestructorCallback(
    memory: cl_mem,
    function: MemNotify,
    user_data: *mut c_void,
) -> cl_int {
    // SAFETY: the arguments are the program's own. The driver calls `run_destructor` once if it
    // accepts it, and never otherwise, so the box is taken back once.
    unsafe {
        let Some(function) = function else {
            return below!(clSetMemObjectDestructorCallback(memory, None, user_data));
        };
        let destructor: *mut Destructor = Box::into_raw(Box::new((function, user_data)));
        let code = below!(clSetMemObjectDestructorCallback(
            memory,
            Some(run_destructor),
            destructor.cast()
        ));
        if code != CL_SUCCESS {
            drop(Box::from_raw(destructor));
        }
        code
    }
}

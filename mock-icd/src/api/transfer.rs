//! The commands that move a buffer's bytes.

use clicd_abi::*;

use super::commands::Request;
use super::memory::{Buffer, Mapping};
use super::work::Work;
use crate::{Result, ensure, raw};

/// A copy between checked addresses, which `uses` or the program keep valid until it has run.
pub(super) fn copy(
    uses: &[cl_mem],
    rows: impl IntoIterator<Item = (usize, usize)> + Send + 'static,
    size: usize,
) -> Work {
    Work::new(uses, move || {
        for (source, target) in rows {
            // SAFETY: each range lies within a buffer that the command keeps alive, or is host
            // memory that the program lends.
            unsafe { (target as *mut u8).copy_from(source as *const u8, size) };
        }
    })
}

/// Repeats `pattern` over `bytes`, which must be a live buffer's.
pub(super) unsafe fn repeat(pattern: &[u8], bytes: std::ops::Range<usize>) {
    for start in bytes.clone().step_by(pattern.len().max(1)) {
        // SAFETY: `start` lies within `bytes`, which is writable, and the copy stops at its end.
        unsafe {
            (start as *mut u8).copy_from(pattern.as_ptr(), pattern.len().min(bytes.end - start))
        };
    }
}

pub unsafe fn clEnqueueReadBuffer(
    queue: cl_command_queue,
    buffer: cl_mem,
    blocking: cl_bool,
    offset: usize,
    size: usize,
    host: *mut c_void,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> Result {
    // SAFETY: `waits` is null or has `count` events, and `event` is null or writable, as every
    // `clEnqueue*` requires.
    unsafe { Request::new(queue, count, waits, event) }?
        .blocking(blocking)
        .submit(CL_COMMAND_READ_BUFFER, |world| {
            let part = world
                .buffer_for(queue, buffer)?
                .allows_host(CL_MAP_READ)?
                .part(offset, size)?;
            ensure(!host.is_null(), CL_INVALID_VALUE)?;
            Ok(copy(&[buffer], [(part.start, host as usize)], size))
        })
}

pub unsafe fn clEnqueueWriteBuffer(
    queue: cl_command_queue,
    buffer: cl_mem,
    blocking: cl_bool,
    offset: usize,
    size: usize,
    host: *const c_void,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> Result {
    // SAFETY: `waits` is null or has `count` events, and `event` is null or writable, as every
    // `clEnqueue*` requires.
    unsafe { Request::new(queue, count, waits, event) }?
        .blocking(blocking)
        .submit(CL_COMMAND_WRITE_BUFFER, |world| {
            let part = world
                .buffer_for(queue, buffer)?
                .allows_host(CL_MAP_WRITE)?
                .part(offset, size)?;
            ensure(!host.is_null(), CL_INVALID_VALUE)?;
            Ok(copy(&[buffer], [(host as usize, part.start)], size))
        })
}

pub unsafe fn clEnqueueCopyBuffer(
    queue: cl_command_queue,
    source: cl_mem,
    target: cl_mem,
    source_offset: usize,
    target_offset: usize,
    size: usize,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> Result {
    // SAFETY: `waits` is null or has `count` events, and `event` is null or writable, as every
    // `clEnqueue*` requires.
    unsafe { Request::new(queue, count, waits, event) }?.submit(CL_COMMAND_COPY_BUFFER, |world| {
        let from = world.buffer_for(queue, source)?.part(source_offset, size)?;
        let to = world.buffer_for(queue, target)?.part(target_offset, size)?;
        ensure(from.start.abs_diff(to.start) >= size, CL_MEM_COPY_OVERLAP)?;
        Ok(copy(&[source, target], [(from.start, to.start)], size))
    })
}

pub unsafe fn clEnqueueFillBuffer(
    queue: cl_command_queue,
    buffer: cl_mem,
    pattern: *const c_void,
    pattern_size: usize,
    offset: usize,
    size: usize,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> Result {
    // SAFETY: `waits` is null or has `count` events, and `event` is null or writable, as every
    // `clEnqueue*` requires.
    unsafe { Request::new(queue, count, waits, event) }?.submit(CL_COMMAND_FILL_BUFFER, |world| {
        let part = world.buffer_for(queue, buffer)?.part(offset, size)?;
        let fits = pattern_size.is_power_of_two()
            && pattern_size <= 128
            && (offset | size) % pattern_size == 0;
        ensure(fits, CL_INVALID_VALUE)?;
        // SAFETY: `pattern` is null or has `pattern_size` bytes.
        let pattern = unsafe {
            raw::list(
                pattern_size as cl_uint,
                pattern.cast::<u8>(),
                CL_INVALID_VALUE,
            )
        }?
        .to_vec();
        // SAFETY: the part was checked, and the command holds the buffer.
        Ok(Work::new(&[buffer], move || unsafe {
            repeat(&pattern, part)
        }))
    })
}

pub unsafe fn clEnqueueMapBuffer(
    queue: cl_command_queue,
    buffer: cl_mem,
    blocking: cl_bool,
    flags: cl_map_flags,
    offset: usize,
    size: usize,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> Result<*mut c_void> {
    let mut address = 0;
    // SAFETY: `waits` is null or has `count` events, and `event` is null or writable, as every
    // `clEnqueue*` requires.
    unsafe { Request::new(queue, count, waits, event) }?
        .blocking(blocking)
        .submit(CL_COMMAND_MAP_BUFFER, |world| {
            let object = world.buffer_for(queue, buffer)?.allows_host(flags)?;
            let bytes = object.part(offset, size)?;
            address = object.host.map_or(bytes.start, |host| host + offset);
            ensure(
                size > 0 && flags <= CL_MAP_WRITE_INVALIDATE_REGION,
                CL_INVALID_VALUE,
            )?;
            let to_host = (bytes.start != address).then_some((bytes.start, address));
            let is_written = flags != CL_MAP_READ;
            world.get_mut::<Buffer>(buffer)?.mappings.push(Mapping {
                address,
                bytes,
                is_written,
            });
            Ok(copy(&[buffer], to_host, size))
        })?;
    Ok(address as _)
}

pub unsafe fn clEnqueueUnmapMemObject(
    queue: cl_command_queue,
    buffer: cl_mem,
    mapped: *mut c_void,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> Result {
    // SAFETY: `waits` is null or has `count` events, and `event` is null or writable, as every
    // `clEnqueue*` requires.
    unsafe { Request::new(queue, count, waits, event) }?.submit(
        CL_COMMAND_UNMAP_MEM_OBJECT,
        |world| {
            let index = world
                .buffer_for(queue, buffer)?
                .mappings
                .iter()
                .rposition(|it| it.address == mapped as usize);
            let Mapping {
                address,
                bytes,
                is_written,
            } = world
                .get_mut::<Buffer>(buffer)?
                .mappings
                .remove(index.ok_or(CL_INVALID_VALUE)?);
            let to_device =
                (is_written && address != bytes.start).then_some((address, bytes.start));
            Ok(copy(&[buffer], to_device, bytes.len()))
        },
    )
}

pub unsafe fn clEnqueueMigrateMemObjects(
    queue: cl_command_queue,
    buffer_count: cl_uint,
    buffers: *const cl_mem,
    flags: cl_mem_migration_flags,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> Result {
    // SAFETY: the list of buffers is null or has its stated length. `waits` is null or has `count`
    // events, and `event` is null or writable, as every `clEnqueue*` requires.
    let (buffers, request) = unsafe {
        (
            raw::list(buffer_count, buffers, CL_INVALID_VALUE)?,
            Request::new(queue, count, waits, event)?,
        )
    };
    request.submit(CL_COMMAND_MIGRATE_MEM_OBJECTS, |world| {
        buffers
            .iter()
            .try_for_each(|buffer| world.buffer_for(queue, *buffer).map(drop))?;
        ensure(
            !buffers.is_empty() && flags < CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED * 2,
            CL_INVALID_VALUE,
        )?;
        Ok(Work::new(buffers, || ()))
    })
}

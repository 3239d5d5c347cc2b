//! Keeping the host memory of a `CL_MEM_USE_HOST_PTR` object from the driver. The object starts as a
//! copy of that memory, a map reads into it, and an unmap writes from it.
//!
//! Each call stays one command, with the program's wait list and event, so the driver orders it as
//! it would have ordered the map or the unmap.

use clicd_abi::*;
use clicd_api::call;

use crate::below::below;
use crate::call::Call;
use crate::operands::Place;

/// A part of a memory object, and where the host has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mapping {
    /// For a buffer, its rectangle is one row.
    pub place: Place,
    pub address: u64,
    /// Of an image's rows and slices in the host's memory, as `clEnqueueMapImage` gives them.
    pub pitches: [u64; 2],
    pub is_1d_array: bool,
    pub is_written: bool,
}

#[derive(Clone, Copy)]
enum Direction {
    ToHost { blocking: cl_bool },
    ToDevice,
}

impl Call<'_> {
    /// Has the driver copy the host memory that a new object was to use.
    pub fn copy_host_memory(&mut self) {
        let Some(position) = self.function.position_of("flags") else {
            return;
        };
        let flags = self.passed[usize::from(position)];
        if self.function.creates(ObjectKind::Mem) && flags & CL_MEM_USE_HOST_PTR != 0 {
            let flags = (flags & !CL_MEM_USE_HOST_PTR) | CL_MEM_COPY_HOST_PTR;
            self.pass(position, flags);
        }
    }

    /// Turns `clEnqueueMapBuffer` or `clEnqueueMapImage` into a read, which gives the mapping's
    /// address and pitches.
    ///
    /// # Safety
    /// If the place lies within the call's object, the mapping's memory is writable until the
    /// command has ended.
    pub unsafe fn map_by_reading(&mut self, mapping: Mapping) {
        let (slot::clEnqueueMapBuffer | slot::clEnqueueMapImage, Some(blocking)) =
            (self.slot(), self.word("blocking_map"))
        else {
            return;
        };
        let pitch_places = ["image_row_pitch", "image_slice_pitch"].map(|name| self.word(name));
        let direction = Direction::ToHost {
            blocking: blocking as cl_bool,
        };
        self.changes().instead = Some(Box::new(move |words| {
            let [queue, memory, .., count, list, event, code] = *words else {
                return 0;
            };
            // SAFETY: both functions begin and end with these arguments, and the caller vouches
            // for the mapping. The core has given the code a place.
            let result = unsafe {
                let result = transfer(direction, mapping, [queue, memory, count, list, event]);
                (code as *mut cl_int).write_unaligned(result);
                result
            };
            if result != CL_SUCCESS {
                return 0;
            }
            for (place, pitch) in pitch_places.into_iter().zip(mapping.pitches) {
                if let Some(place) = place.filter(|it| *it != 0) {
                    // SAFETY: each is an output of one size.
                    unsafe { (place as *mut usize).write_unaligned(pitch as usize) };
                }
            }
            mapping.address
        }));
    }

    /// Turns `clEnqueueUnmapMemObject` into a write. If the mapping was only for reading, it becomes
    /// a command that changes nothing.
    ///
    /// # Safety
    /// The mapping's memory is readable until the command has ended.
    pub unsafe fn unmap_by_writing(&mut self, mapping: Mapping) {
        if self.slot() != slot::clEnqueueUnmapMemObject {
            return;
        }
        self.changes().instead = Some(Box::new(move |words| {
            let [queue, memory, _, count, list, event] = *words else {
                return CL_INVALID_VALUE.word();
            };
            let arguments = [queue, memory, count, list, event];
            // SAFETY: these are the program's arguments, and the caller vouches for the mapping.
            let result = unsafe {
                if mapping.is_written {
                    transfer(Direction::ToDevice, mapping, arguments)
                } else {
                    migrate(arguments)
                }
            };
            result.word()
        }));
    }
}

/// # Safety
/// The arguments are a queue, a memory object, a wait list with its length before it, and the place
/// for an event, which keep OpenCL's rules. The mapping's memory is valid until the command has ended.
unsafe fn transfer(direction: Direction, mapping: Mapping, arguments: [u64; 5]) -> cl_int {
    let [queue, memory, count, list, event] = arguments;
    let (queue, memory) = (
        cl_command_queue::from_word(queue),
        cl_mem::from_word(memory),
    );
    let (count, list, event) = (count as cl_uint, list as _, event as _);
    let host = mapping.address as *mut c_void;
    match mapping.place {
        Place::Buffer(bytes) => {
            let (offset, size) = (bytes.start as usize, bytes.size[0] as usize);
            // SAFETY: as this function's own conditions say.
            unsafe {
                match direction {
                    Direction::ToHost { blocking } => call!(
                        below(),
                        clEnqueueReadBuffer(
                            queue, memory, blocking, offset, size, host, count, list, event
                        )
                    ),
                    Direction::ToDevice => call!(
                        below(),
                        clEnqueueWriteBuffer(
                            queue, memory, CL_FALSE, offset, size, host, count, list, event
                        )
                    ),
                }
            }
        }
        Place::Image { origin, region } => {
            let [origin, region] = [origin, region].map(|it| it.map(|length| length as usize));
            let (origin, region) = (origin.as_ptr(), region.as_ptr());
            let [row, slice] = match mapping.pitches.map(|it| it as usize) {
                // Drivers differ on which pitch leads to the next image, but agree on this.
                [_, slice] if mapping.is_1d_array => [slice, 0],
                pitches => pitches,
            };
            // SAFETY: as this function's own conditions say, and both arrays have three sizes.
            unsafe {
                match direction {
                    Direction::ToHost { blocking } => call!(
                        below(),
                        clEnqueueReadImage(
                            queue, memory, blocking, origin, region, row, slice, host, count, list,
                            event
                        )
                    ),
                    Direction::ToDevice => call!(
                        below(),
                        clEnqueueWriteImage(
                            queue, memory, CL_FALSE, origin, region, row, slice, host, count, list,
                            event
                        )
                    ),
                }
            }
        }
        Place::Pointer(_) => CL_INVALID_MEM_OBJECT,
    }
}

/// Moves the object to where it is already. A marker would not do: with an empty wait list, it waits
/// for every earlier command even in an out-of-order queue.
///
/// # Safety
/// The arguments are as for [`transfer`].
unsafe fn migrate([queue, memory, count, list, event]: [u64; 5]) -> cl_int {
    let (queue, memory) = (
        cl_command_queue::from_word(queue),
        cl_mem::from_word(memory),
    );
    let (count, list, event) = (count as cl_uint, list as _, event as _);
    // SAFETY: as this function's own conditions say, and the list of objects has one.
    unsafe {
        call!(
            below(),
            clEnqueueMigrateMemObjects(queue, 1, &memory, 0, count, list, event)
        )
    }
}

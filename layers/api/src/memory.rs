//! Buffers, images and samplers.

use std::ptr::null_mut;

use clicd_abi::*;

use crate::commands::stay_loaded;
use crate::error::{Error, Result};
use crate::object::{Owned, Ref, create, run};

/// Unlike `vec!`, this does not abort when the host has no memory for them.
pub fn zeros(size: usize) -> Option<Vec<u8>> {
    bytemuck::try_zeroed_vec(size).ok()
}

/// A memory object's whole contents, with no padding between an image's rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub size: usize,
    pub image: Option<ImageLayout>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageLayout {
    pub object_type: cl_mem_object_type,
    pub format: cl_image_format,
    pub pixel_size: usize,
    /// As `clEnqueueReadImage` takes it for the whole image.
    pub region: [usize; 3],
}

impl Ref<'_, cl_mem> {
    /// An error for a pipe.
    pub fn layout(self) -> Result<Layout> {
        let invalid = Error::new(slot::clGetMemObjectInfo, CL_INVALID_MEM_OBJECT);
        let object_type = self.object_type()?;
        let (rows, slices) = match object_type {
            CL_MEM_OBJECT_BUFFER => {
                let size = self.size()?;
                return Ok(Layout { size, image: None });
            }
            CL_MEM_OBJECT_IMAGE1D | CL_MEM_OBJECT_IMAGE1D_BUFFER => (1, 1),
            CL_MEM_OBJECT_IMAGE1D_ARRAY => (self.array_size()?, 1),
            CL_MEM_OBJECT_IMAGE2D => (self.height()?, 1),
            CL_MEM_OBJECT_IMAGE2D_ARRAY => (self.height()?, self.array_size()?),
            CL_MEM_OBJECT_IMAGE3D => (self.height()?, self.depth()?),
            _ => return Err(invalid),
        };
        let [image_channel_order, image_channel_data_type] = self.format()?;
        let image = ImageLayout {
            object_type,
            format: cl_image_format {
                image_channel_order,
                image_channel_data_type,
            },
            pixel_size: self.pixel_size()?,
            region: [self.width()?, rows, slices],
        };
        let size = image
            .region
            .into_iter()
            .try_fold(image.pixel_size, usize::checked_mul);
        Ok(Layout {
            size: size.filter(|size| *size > 0).ok_or(invalid)?,
            image: Some(image),
        })
    }

    /// Has `action` run just before the driver destroys the object, on any thread. The calling library
    /// stays loaded from then on.
    pub fn when_destroyed(self, action: fn(cl_mem)) -> Result {
        unsafe extern "system-unwind" fn notify(memory: cl_mem, action: *mut c_void) {
            // SAFETY: the driver passes on the function that it was given below.
            let action = unsafe { std::mem::transmute::<*mut c_void, fn(cl_mem)>(action) };
            drop(std::panic::catch_unwind(|| action(memory)));
        }

        stay_loaded();
        // SAFETY: the object is alive, and both functions last as long as this library, which stays.
        unsafe {
            run!(
                self.api,
                clSetMemObjectDestructorCallback(self.handle, Some(notify), action as *mut c_void)
            )
        }
    }

    pub fn create_sub_buffer(self, origin: usize, size: usize) -> Result<Owned<cl_mem>> {
        self.create_sub_buffer_with(0, origin, size)
    }

    pub fn create_sub_buffer_with(
        self,
        flags: cl_mem_flags,
        origin: usize,
        size: usize,
    ) -> Result<Owned<cl_mem>> {
        let region = [origin, size];
        let (kind, region) = (CL_BUFFER_CREATE_TYPE_REGION, region.as_ptr().cast());
        // SAFETY: the buffer is alive, and a region is an origin and a size.
        unsafe {
            create!(
                self.api,
                clCreateSubBuffer(self.handle, flags, kind, region)
            )
        }
    }
}

impl Ref<'_, cl_context> {
    pub fn create_buffer(self, size: usize) -> Result<Owned<cl_mem>> {
        self.create_buffer_with(CL_MEM_READ_WRITE, size)
    }

    pub fn create_buffer_with(self, flags: cl_mem_flags, size: usize) -> Result<Owned<cl_mem>> {
        // SAFETY: the context is alive, and no host memory is passed.
        unsafe {
            create!(
                self.api,
                clCreateBuffer(self.handle, flags, size, null_mut())
            )
        }
    }

    /// A buffer that starts as a copy of `contents`.
    pub fn create_buffer_from(self, flags: cl_mem_flags, contents: &[u8]) -> Result<Owned<cl_mem>> {
        let flags = (flags & !CL_MEM_USE_HOST_PTR) | CL_MEM_COPY_HOST_PTR;
        let (size, from) = (contents.len(), contents.as_ptr().cast_mut().cast());
        // SAFETY: the context is alive. With these flags the driver only reads `size` bytes, and
        // only during the call.
        unsafe { create!(self.api, clCreateBuffer(self.handle, flags, size, from)) }
    }

    pub fn image_formats(
        self,
        flags: cl_mem_flags,
        object_type: cl_mem_object_type,
    ) -> Result<Vec<[cl_uint; 2]>> {
        /// More than there are pairs of a channel order and a channel type.
        const CAPACITY: cl_uint = 2048;
        let (mut formats, mut count) = (vec![[0; 2]; CAPACITY as usize], 0);
        let (context, list) = (self.handle, formats.as_mut_ptr().cast());
        // SAFETY: the context is alive, and a format is two such numbers.
        unsafe {
            run!(
                self.api,
                clGetSupportedImageFormats(context, flags, object_type, CAPACITY, list, &mut count)
            )
        }?;
        formats.truncate(count as usize);
        Ok(formats)
    }

    /// Of `flags`, only a kernel's access counts. `buffer` is for an image that is made from one.
    pub fn create_image(
        self,
        flags: cl_mem_flags,
        image: &ImageLayout,
        buffer: Option<Ref<'_, cl_mem>>,
    ) -> Result<Owned<cl_mem>> {
        let [width, rows, slices] = image.region;
        let (height, depth, layers) = match image.object_type {
            CL_MEM_OBJECT_IMAGE1D_ARRAY => (0, 0, rows),
            CL_MEM_OBJECT_IMAGE2D => (rows, 0, 0),
            CL_MEM_OBJECT_IMAGE2D_ARRAY => (rows, 0, slices),
            CL_MEM_OBJECT_IMAGE3D => (rows, slices, 0),
            _ => (0, 0, 0),
        };
        let description = cl_image_desc {
            image_type: image.object_type,
            image_width: width,
            image_height: height,
            image_depth: depth,
            image_array_size: layers,
            mem_object: buffer.map_or(cl_mem::NULL, Ref::handle),
            ..cl_image_desc::default()
        };
        let flags = flags & (CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY);
        let (context, format) = (self.handle, &image.format);
        // SAFETY: the context and the buffer are alive, and no host memory is passed.
        unsafe {
            create!(
                self.api,
                clCreateImage(context, flags, format, &description, null_mut())
            )
        }
    }

    pub fn create_sampler(
        self,
        normalized: cl_bool,
        addressing: cl_addressing_mode,
        filter: cl_filter_mode,
    ) -> Result<Owned<cl_sampler>> {
        // SAFETY: the context is alive, and the rest are numbers.
        unsafe {
            create!(
                self.api,
                clCreateSampler(self.handle, normalized, addressing, filter)
            )
        }
    }
}

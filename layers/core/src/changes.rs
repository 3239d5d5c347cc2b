//! Changing a call before it goes down. Each change keeps the arguments valid, and does nothing to
//! a function that it does not fit.

use std::any::Any;

use clicd_abi::*;
use clicd_api::{Owned, Ref, call, zeros};

use crate::arg::{self, Arg, MAX_DIMENSIONS};
use crate::below::below;
use crate::call::{Call, Changes};

const HOST_POINTER_FLAGS: cl_mem_flags = CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR;

/// Four channels of 32 bits.
const LARGEST_PIXEL: usize = 16;

impl Call<'_> {
    pub(crate) fn changes(&mut self) -> &mut Changes {
        self.changes.get_or_insert_default()
    }

    /// Gives the array's address, which stays valid until the call has ended.
    pub(crate) fn keep<T: Any>(&mut self, array: Vec<T>) -> u64 {
        let address = array.as_ptr().word();
        self.changes().kept.push(Box::new(array));
        address
    }

    /// Once the call has gone down, its arguments say where its outputs are, and must stay.
    pub(crate) fn pass(&mut self, position: Position, word: u64) {
        if self.reply.is_none() {
            self.passed[usize::from(position)] = word;
        }
    }

    fn find<T>(&self, wanted: impl Fn(Position, Role) -> Option<T>) -> Option<T> {
        self.function
            .roles()
            .find_map(|(at, role)| wanted(at, role))
    }

    /// If the changed call fails with a code that `is_our_fault`, the program's own call decides.
    pub fn retry_unchanged_if(&mut self, is_our_fault: fn(cl_int) -> bool) {
        self.changes().retry_if = Some(is_our_fault);
    }

    /// Whether the function below got other inputs than the program gave.
    pub fn is_changed(&self) -> bool {
        let mut inputs = self.function.roles().filter(|(_, role)| !role.is_output());
        inputs.any(|(at, _)| self.word_at(at) != self.passed[usize::from(at)])
    }

    /// The flags that say how a host pointer is used stay the program's.
    pub fn set_flags(&mut self, name: &str, flags: u64) {
        let Some(position) = self.function.position_of(name) else {
            return;
        };
        let kept = match self.function.parameter(position).role {
            Role::Flags(ConstantType::MemFlags) => HOST_POINTER_FLAGS,
            Role::Flags(_) => 0,
            _ => return,
        };
        let passed = self.passed[usize::from(position)];
        self.pass(position, (flags & !kept) | (passed & kept));
    }

    pub fn set_platform(&mut self, platform: Ref<'static, cl_platform_id>) {
        if let Some(position) = self.function.position(Role::Object(ObjectKind::Platform)) {
            self.pass(position, platform.handle().word());
        }
    }

    /// Makes `clCreateContextFromType` give a context of exactly these devices.
    pub fn set_context_devices(&mut self, devices: &[Ref<'static, cl_device_id>]) {
        if self.slot() != slot::clCreateContextFromType {
            return;
        }
        let devices: Vec<cl_device_id> = devices.iter().map(|it| it.handle()).collect();
        self.changes().instead = Some(Box::new(move |words| {
            let [properties, _, notify, user_data, code] = *words else {
                return 0;
            };
            let (count, list) = (devices.len() as cl_uint, devices.as_ptr());
            // SAFETY: both functions take these four arguments alike, `notify` was such a function
            // or null, and the devices are never destroyed.
            unsafe {
                let notify = std::mem::transmute::<usize, ContextNotify>(notify as usize);
                call!(
                    below(),
                    clCreateContext(
                        properties as _,
                        count,
                        list,
                        notify,
                        user_data as _,
                        code as _
                    )
                )
                .word()
            }
        }));
    }

    /// The flags of a new queue, whether they go alone or in a list.
    pub fn set_queue_flags(&mut self, flags: cl_command_queue_properties) {
        let Some(position) = self.function.position(Role::QueueProperties) else {
            if self.function.creates(ObjectKind::Queue) {
                self.set_flags("properties", flags);
            }
            return;
        };
        let mut list = match self.arg_at(position) {
            Arg::Properties(list) => list,
            _ => Vec::new(),
        };
        let key = CL_QUEUE_PROPERTIES.into();
        match list.iter_mut().find(|[it, _]| *it == key) {
            Some([_, value]) => *value = flags,
            None => list.push([key, flags]),
        }
        list.push([0, 0]);
        let list = self.keep(list);
        self.pass(position, list);
    }

    pub fn set_source(&mut self, source: &[u8]) {
        let Some([strings, count, lengths]) = self.find(|at, role| match role {
            Role::Sources(count, lengths) => Some([at, count, lengths]),
            _ => None,
        }) else {
            return;
        };
        let text = self.keep([source, b"\0"].concat());
        let (text, length) = (
            self.keep(vec![text as usize]),
            self.keep(vec![source.len()]),
        );
        self.pass(count, 1);
        self.pass(strings, text);
        self.pass(lengths, length);
    }

    /// There must be one for each of the call's devices.
    pub fn set_binaries(&mut self, binaries: Vec<Vec<u8>>) {
        let Some([list, count, lengths]) = self.find(|at, role| match role {
            Role::Binaries(count, lengths) => Some([at, count, lengths]),
            _ => None,
        }) else {
            return;
        };
        if binaries.is_empty() || binaries.len().word() != self.word_at(count) {
            return;
        }
        let sizes = self.keep(binaries.iter().map(Vec::len).collect());
        let addresses = binaries
            .into_iter()
            .map(|it| self.keep(it) as usize)
            .collect();
        let addresses = self.keep::<usize>(addresses);
        self.pass(list, addresses);
        self.pass(lengths, sizes);
    }

    pub fn set_options(&mut self, options: &[u8]) {
        if let Some(position) = self.function.position(Role::Options) {
            let options = self.keep([options, b"\0"].concat());
            self.pass(position, options);
        }
    }

    pub fn set_local_size(&mut self, sizes: [usize; 3]) {
        let position = self.function.position_of("local_work_size");
        if let (Some(position), Some(..=MAX_DIMENSIONS)) = (position, self.word("work_dim")) {
            let sizes = self.keep(sizes.to_vec());
            self.pass(position, sizes);
        }
    }

    /// Before `clSetKernelArg` goes down, whether the driver would take null as its value. If so, null
    /// is the argument until the program's own value replaces it.
    pub fn argument_takes_null(&self) -> bool {
        let kernel = self
            .object::<cl_kernel>()
            .filter(|_| self.slot() == slot::clSetKernelArg && self.reply.is_none());
        let Some(kernel) = kernel else { return false };
        let (index, size) = (self.word_at(1) as cl_uint, self.word_at(2) as usize);
        // SAFETY: while the program sets a kernel's argument, it lets no other thread use that kernel.
        unsafe { kernel.set_null_argument(index, size) }.is_ok()
    }

    /// Makes a new buffer or image start as zeros, if the program gives it no contents and it takes
    /// at most `limit` bytes. It then has `CL_MEM_COPY_HOST_PTR` among its flags.
    pub fn start_as_zeros(&mut self, limit: u64) {
        let positions = ["flags", "host_ptr"].map(|name| self.function.position_of(name));
        let [Some(flags), Some(host)] = positions else {
            return;
        };
        // A property may import memory that has contents.
        let has_contents = self.word_at(host) != 0
            || self.word_at(flags) & HOST_POINTER_FLAGS != 0
            || matches!(self.arg("properties"), Arg::Properties(list) if !list.is_empty());
        let size = match self.word("size") {
            Some(size) => Some(size as usize),
            None => self.image().as_ref().and_then(most_bytes_of),
        };
        let size = size.filter(|size| !has_contents && (1..=limit).contains(&(*size as u64)));
        if let Some(contents) = size.and_then(zeros) {
            let contents = self.keep(contents);
            self.pass(host, contents);
            self.pass(
                flags,
                self.passed[usize::from(flags)] | CL_MEM_COPY_HOST_PTR,
            );
        }
    }

    /// Makes the command also wait for these. A wait list that is not valid stays as it is.
    pub fn add_to_wait_list(&mut self, events: Vec<Owned<cl_event>>) {
        let positions = self.function.command.as_ref().and_then(|it| it.wait_list);
        let Some([list, count]) =
            positions.filter(|_| !events.is_empty() && self.has_valid_wait_list())
        else {
            return;
        };
        // SAFETY: the list that is passed is the program's or one that was made here.
        let so_far = unsafe { arg::input(self.function, self.passed, list) }.list();
        let added = events.iter().map(|event| event.handle().word());
        let longer: Vec<usize> = so_far.chain(added).map(|it| it as usize).collect();
        self.pass(count, longer.len() as u64);
        let longer = self.keep(longer);
        self.pass(list, longer);
        self.keep(events);
    }

    /// Whether its wait list is null exactly if its length is 0.
    pub fn has_valid_wait_list(&self) -> bool {
        let positions = self.function.command.as_ref().and_then(|it| it.wait_list);
        positions
            .is_none_or(|[list, count]| (self.word_at(list) == 0) == (self.word_at(count) == 0))
    }

    /// Asks for [`Self::take_event`], also where the program wants no event. The event of
    /// `clEnqueueMarker` is not optional, and a layer must not mend that mistake.
    #[inline]
    pub fn request_event(&mut self) {
        let Some(command) = self
            .function
            .command
            .as_ref()
            .filter(|it| it.wait_list.is_some())
        else {
            return;
        };
        if self.word_at(command.event) == 0 && self.reply.is_none() {
            // SAFETY: `scratch` outlives the call, and this only takes an address within it.
            let place = unsafe { &raw mut (*self.scratch).event };
            self.pass(command.event, place.word());
            self.has_own_event = true;
        }
    }

    /// A reference to the event of the command that was queued.
    #[inline]
    pub fn take_event(&mut self) -> Option<Owned<cl_event>> {
        let position = self.function.command.as_ref()?.event;
        let Arg::Object(_, event) = self.arg_at(position) else {
            return None;
        };
        let event = cl_event::from_word(event);
        if self.word_at(position) != 0 {
            // SAFETY: the program has not seen its new event yet.
            return unsafe { Ref::new(below(), event) }?.retain().ok();
        }
        // SAFETY: the driver made it for us, and the flag lets only one caller have it.
        std::mem::take(&mut self.has_own_event).then(|| unsafe { Owned::new(below(), event) })?
    }
}

/// Enough for an image of any format, if it has no padding and no memory of another object.
fn most_bytes_of(image: &cl_image_desc) -> Option<usize> {
    // Programs leave the lengths that an image does not have unset.
    let lengths = match image.image_type {
        CL_MEM_OBJECT_IMAGE1D => [1, 1],
        CL_MEM_OBJECT_IMAGE1D_ARRAY => [image.image_array_size, 1],
        CL_MEM_OBJECT_IMAGE2D => [image.image_height, 1],
        CL_MEM_OBJECT_IMAGE2D_ARRAY => [image.image_height, image.image_array_size],
        CL_MEM_OBJECT_IMAGE3D => [image.image_height, image.image_depth],
        _ => return None,
    };
    let is_plain = image.mem_object == cl_mem::NULL
        && [image.num_mip_levels, image.num_samples] == [0, 0]
        && [image.image_row_pitch, image.image_slice_pitch] == [0, 0];
    let mut lengths = lengths.into_iter().chain([image.image_width]);
    lengths
        .try_fold(LARGEST_PIXEL, usize::checked_mul)
        .filter(|_| is_plain)
}

//! What the emulation does before and after each call.

use std::ffi::CStr;

use clicd_abi::*;
use clicd_layer::{Call, Layer, Outcome, State, Tracking};
use clicd_profile::{Site, Slot, availability};

use crate::machine::Platform;
use crate::set_up::{self, Machine};
use crate::state::{Data, ObjectData, STATE};
use crate::{host_memory, kernels, listing, memory, programs, queues};

const READS: [usize; 3] = [
    slot::clEnqueueReadBuffer,
    slot::clEnqueueReadBufferRect,
    slot::clEnqueueReadImage,
];

pub struct Emulation;

#[derive(Default)]
pub struct Note {
    /// Set if the call has been let through to the emulated platform.
    platform: Option<&'static Platform>,
    host_memory: Option<Box<host_memory::Change>>,
}

impl Layer for Emulation {
    const NAME: &'static CStr = c"clicd emulate";
    type ObjectData = ObjectData;
    type Data = Data;
    type Note = Note;

    fn state() -> &'static State<ObjectData, Data> {
        &STATE
    }

    fn start() -> Option<Tracking> {
        set_up::read_profile().then_some(Tracking::Everything)
    }

    fn before(call: &mut Call<'_>, note: &mut Self::Note, new_object: &mut ObjectData) -> Outcome {
        if set_up::is_on_this_thread() {
            // A driver makes this call while we are asking it.
            return Ok(());
        }
        let slot = call.slot();
        if slot < SLOTS {
            set_up::meet_faults(Site::Slot(Slot(slot)))?;
        }
        if listing::answer_without_devices(call) {
            return Ok(());
        }
        let Machine::Emulated(platform) = set_up::machine() else {
            return listing::refuse_without_a_platform(call);
        };
        if slot < SLOTS {
            availability::check_call(platform.version, slot, call.words())?;
            platform.refusals[slot].map_or(Ok(()), Err)?;
        }
        match call.function().result {
            ResultRole::New(ObjectKind::Context) => listing::before_new_context(platform, call)?,
            ResultRole::New(ObjectKind::Queue) => queues::before_new(platform, call)?,
            ResultRole::New(ObjectKind::Mem) => {
                new_object.memory = memory::before_new(platform, call)?;
                note.host_memory = host_memory::before_new(platform, call)?.map(Box::new);
            }
            ResultRole::New(ObjectKind::Svm) => {
                new_object.memory = memory::before_new(platform, call)?;
                STATE.with(|_, data| data.has_shared_memory = true);
            }
            ResultRole::Mapping(_) => {
                note.host_memory = host_memory::before_map(call)?.map(Box::new)
            }
            ResultRole::New(ObjectKind::Program) => programs::before_new(platform, call),
            ResultRole::New(ObjectKind::Kernel) => {
                new_object.kernel = kernels::of_clones_source(call)
            }
            ResultRole::ExtensionFunction(_) => listing::before_lookup(platform, call)?,
            _ if call.slot() == slot::clReleaseMemObject => memory::before_release(call),
            _ if call.function().argument_index.is_some() => {}
            _ if call.function().kernel.is_some() => kernels::before_launch(platform, call)?,
            _ if slot == slot::clEnqueueUnmapMemObject => {
                note.host_memory = host_memory::before_unmap(call).map(Box::new)
            }
            _ if READS.contains(&slot) => host_memory::before_read(call)?,
            _ => {
                listing::before_query(platform, call)?;
                programs::before_call(platform, call)?;
            }
        }
        note.platform = Some(platform);
        Ok(())
    }

    fn after(call: &mut Call<'_>, note: &mut Self::Note) {
        if let Some(change) = note.host_memory.take() {
            host_memory::after(call, *change);
        }
        let Some(platform) = note.platform.filter(|_| call.has_succeeded()) else {
            return;
        };
        match call.slot() {
            slot::clCreateKernel | slot::clCreateKernelsInProgram => {
                kernels::after_new(platform, call)
            }
            slot::clGetKernelWorkGroupInfo => kernels::after_query(platform, call),
            slot::clGetKernelSuggestedLocalWorkSize => kernels::after_suggestion(platform, call),
            slot::clGetSupportedImageFormats => memory::after_format_query(platform, call),
            slot::clGetMemObjectInfo | slot::clGetImageInfo => _ = host_memory::after_query(call),
            slot::clGetProgramInfo => programs::after_query(platform, call),
            slot::clGetEventInfo => _ = host_memory::after_event_query(call),
            _ if call.function().creates(ObjectKind::Mem) => memory::after_new(platform, call),
            _ if call.function().creates(ObjectKind::Queue) => queues::after_new(platform, call),
            _ => {}
        }
    }
}

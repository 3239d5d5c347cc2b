//! A role says how memory is read, so a wrong one is a crash in a traced program.

use clicd_abi::{EXTENSION_FUNCTIONS, FUNCTIONS, ObjectKind, Parameter, Role};

fn handle_type(kind: ObjectKind) -> &'static str {
    match kind {
        ObjectKind::Platform => "cl_platform_id",
        ObjectKind::Device => "cl_device_id",
        ObjectKind::Context => "cl_context",
        ObjectKind::Queue => "cl_command_queue",
        ObjectKind::Mem => "cl_mem",
        ObjectKind::Svm => "c_void",
        ObjectKind::Sampler => "cl_sampler",
        ObjectKind::Program => "cl_program",
        ObjectKind::Kernel => "cl_kernel",
        ObjectKind::CommandBuffer => "cl_command_buffer_khr",
        ObjectKind::Semaphore => "cl_semaphore_khr",
        ObjectKind::Event => "cl_event",
    }
}

fn fits(parameter: &Parameter, all: &[Parameter]) -> bool {
    let spelled = |parameter: &Parameter| parameter.type_name.replace("* ", "*");
    let own = spelled(parameter);
    let at = |position: u8| spelled(&all[usize::from(position)]);
    let is_count = |position| ["cl_uint", "usize"].contains(&at(position).as_str());
    let is_array_of = |name: &str| own.starts_with('*') && own.ends_with(name);
    match parameter.role {
        Role::Number | Role::Size | Role::ArgumentIndex => !own.starts_with('*'),
        Role::Signed | Role::Constant(_) | Role::Blocking => parameter.fixed_bits == Some(32),
        Role::Flags(_) => parameter.fixed_bits == Some(64),
        Role::Object(kind) | Role::Retained(kind) | Role::Released(kind) => {
            own.ends_with(handle_type(kind))
        }
        Role::Objects(kind, count) => is_array_of(handle_type(kind)) && is_count(count),
        Role::WaitList(count) => is_array_of("cl_event") && is_count(count),
        Role::NewObjects(kind, capacity, count) | Role::Listed(kind, capacity, count) => {
            is_array_of(handle_type(kind)) && is_count(capacity) && at(count) == "*mut cl_uint"
        }
        Role::Sizes(count) | Role::OutSizes(count) => is_array_of("usize") && is_count(count),
        Role::Sources(count, lengths) | Role::Binaries(count, lengths) => {
            own.starts_with("*mut *const") && is_count(count) && at(lengths) == "*const usize"
        }
        Role::Il(size) | Role::Bytes(size) | Role::KernelArgument(size) => at(size) == "usize",
        Role::Answer(_, capacity, size) => at(capacity) == "usize" && at(size) == "*mut usize",
        Role::Triple | Role::Region | Role::Pixels(_) | Role::OutSize => is_array_of("usize"),
        Role::Text | Role::Options => own == "*const c_char",
        Role::NewEvent => own == "*mut cl_event",
        Role::ErrorCode => own == "*mut cl_int",
        Role::Callback => parameter.fixed_bits.is_none(),
        _ => own.starts_with('*'),
    }
}

#[test]
fn each_role_fits_its_parameters_type_and_those_that_it_refers_to() {
    let with_slots = FUNCTIONS.iter().map(|it| (it.name, it.parameters));
    let without = EXTENSION_FUNCTIONS
        .iter()
        .map(|it| (it.name, it.parameters));
    for (function, parameters) in with_slots.chain(without) {
        for parameter in parameters {
            assert!(fits(parameter, parameters), "{function}: {parameter:?}");
        }
    }
}

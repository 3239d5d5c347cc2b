//! What calls do to the program's objects.
//!
//! Every `unsafe fn` here takes the arguments of a call that has returned, which must keep OpenCL's
//! rules.

use clicd_abi::*;

use crate::arguments::{answer_size, listed};
use crate::call_site::CallSite;
use crate::commands::Command;
use crate::memory::{Words, array, c_text, read_word};
use crate::objects::{self, Object, Origin};
use crate::plan::Plan;
use crate::state::options;
use crate::{below, flight, queues, strict};

/// The kind of the objects that a query hands out, if it does.
fn kind_in_answer(query: u64) -> Option<ObjectKind> {
    let name = ConstantType::Query.name_of(query)?;
    match AnswerType::of(name) {
        AnswerType::Object(kind) | AnswerType::Objects(kind) => Some(kind),
        _ => None,
    }
}

pub fn new_object(kind: ObjectKind, plan: &Plan) -> Object {
    // Events are made in inner loops, where only `--strict` is worth a walk of the stack.
    let has_site = options().strict || (options().summary && kind != ObjectKind::Event);
    let origin = Origin {
        function: plan.index as u16,
        thread: flight::thread(),
        site: if has_site {
            CallSite::current()
        } else {
            CallSite::UNKNOWN
        },
    };
    Object::new(kind, Some(origin))
}

pub fn created_event(plan: &Plan, event: u64, command: Option<&Command>) {
    let mut object = new_object(ObjectKind::Event, plan);
    if let Some(command) = command {
        (object.queue, object.command) = (command.queue, command.number);
    }
    objects::create(event, object);
}

/// The call gave this object, or wrote it to a list.
pub unsafe fn created(kind: ObjectKind, handle: u64, plan: &Plan, words: &Words) {
    let mut object = new_object(kind, plan);
    // SAFETY: the call that took these arguments, and gave this object, has just succeeded.
    unsafe {
        match kind {
            ObjectKind::Kernel => {
                object.kernel_name = match plan.position(Role::Text) {
                    Some(name) => c_text(words[name], usize::MAX).into(),
                    None => below::kernel_name(cl_kernel(handle as _)).into(),
                };
                queues::forget_kernel(handle);
                strict::note_new_kernel(handle, plan.kernel.map(|source| words[source]));
            }
            ObjectKind::Mem | ObjectKind::Svm => object.size = size(handle, plan, words),
            ObjectKind::CommandBuffer => {
                let first_queue = plan.roles().find_map(|(at, role)| match role {
                    Role::Objects(ObjectKind::Queue, count) => {
                        array(words[at], words[count]).next()
                    }
                    _ => None,
                });
                object.queue = first_queue.unwrap_or(0);
            }
            _ => {}
        }
    }
    objects::create(handle, object);
}

unsafe fn size(handle: u64, plan: &Plan, words: &Words) -> u64 {
    match plan.size {
        Some(size) => words[size],
        // A sub-buffer's bytes are its parent's.
        None if plan.index == slot::clCreateSubBuffer || !options().reports_leaks() => 0,
        // SAFETY: an allocation has a size, so this is a memory object, which has just been made.
        None => unsafe { below::memory_size(cl_mem(handle as _)) },
    }
}

/// `passed` are the arguments as the driver got them.
pub unsafe fn after_success(plan: &Plan, passed: &Words) {
    if let ResultRole::Mapping(memory) = plan.result {
        objects::with(passed[memory], |it| {
            it.mappings = it.mappings.saturating_add(1)
        });
    }
    for (at, role) in plan.roles().filter(|(at, _)| passed[*at] != 0) {
        // SAFETY: the call has succeeded, so its inputs were readable and its outputs are written.
        unsafe {
            match role {
                Role::Retained(_) => objects::retain(passed[at]),
                Role::NewObjects(kind, capacity, count) => listed(passed, at, capacity, count)
                    .for_each(|handle| created(kind, handle, plan, passed)),
                Role::Listed(kind, capacity, count) => {
                    listed(passed, at, capacity, count).for_each(|it| objects::meet(kind, it));
                }
                // A program's own function calls `clSVMFree`, which is counted then.
                Role::FreedPointers(count, function) if passed[function] == 0 => {
                    array(passed[at], passed[count]).for_each(|it| _ = objects::release(it));
                }
                Role::Unmapped(memory) => {
                    objects::with(passed[memory], |it| {
                        it.mappings = it.mappings.saturating_sub(1)
                    });
                }
                Role::Answer(query, capacity, size) if options().strict => {
                    if let Some(kind) = kind_in_answer(passed[query]) {
                        let count =
                            answer_size(passed, capacity, size) as usize / size_of::<usize>();
                        (0..count).for_each(|it| objects::meet(kind, read_word(passed[at], it)));
                    }
                }
                Role::Callback => {
                    // The callback gets this object, whether or not the program still holds it.
                    if let Some((
                        _,
                        Role::Object(kind @ (ObjectKind::Event | ObjectKind::Program)),
                    )) = plan.roles().next()
                    {
                        objects::meet(kind, passed[0]);
                    }
                }
                _ => {}
            }
        }
    }
}

//! Builds with a callback, which may use or release the program before the call has returned. The
//! tracer holds a reference of its own until it has finished with the call.

use std::sync::{Arc, Mutex};

use clicd_abi::*;
use clicd_layer::below;

use crate::memory::Words;
use crate::plan::Plan;
use crate::sync::lock;
use crate::{dump, objects, references};

type Notify = unsafe extern "system-unwind" fn(cl_program, *mut c_void);

/// A call of `clLinkProgram`. Its callback may be the first to see the new program.
pub struct Link {
    plan: &'static Plan,
    notify: Notify,
    user_data: u64,
    /// The new program, or 0 until it has been seen.
    program: Mutex<u64>,
}

/// Has no destructor, like the call that holds it.
#[derive(Clone, Copy)]
pub enum Build {
    Of(u64),
    /// From `Arc::into_raw`.
    Link(*const Link),
}

impl Build {
    /// `None` for any other call.
    ///
    /// # Safety
    /// `passed` are valid arguments of the plan's function, and go to the driver next.
    pub unsafe fn begin(plan: &'static Plan, passed: &mut Words) -> Option<Self> {
        if !matches!(
            plan.index,
            slot::clBuildProgram | slot::clCompileProgram | slot::clLinkProgram
        ) {
            return None;
        }
        let callback = plan
            .position(Role::Callback)
            .filter(|at| passed[*at] != 0)?;
        if plan.index != slot::clLinkProgram {
            let program = passed[0];
            // SAFETY: the program holds a reference to it.
            let retain = || unsafe { below!(clRetainProgram(cl_program(program as _))) };
            return (objects::is_held(ObjectKind::Program, program) && retain() == CL_SUCCESS)
                .then_some(Self::Of(program));
        }
        let user_data = plan.position(Role::Pointer)?;
        let link = Arc::new(Link {
            plan,
            // SAFETY: the argument is not null, and has this type.
            notify: unsafe { std::mem::transmute::<usize, Notify>(passed[callback] as usize) },
            user_data: passed[user_data],
            program: Mutex::new(0),
        });
        passed[callback] = (when_linked as Notify as usize).word();
        // This share leaks if the driver refuses the call, and so never calls back.
        passed[user_data] = Arc::into_raw(Arc::clone(&link)).word();
        Some(Self::Link(Arc::into_raw(link)))
    }

    /// # Safety
    /// The call has returned this program, and [`Self::end`] has not run.
    pub unsafe fn note_result(self, program: u64) {
        if let Self::Link(link) = self {
            // SAFETY: the call's share keeps the link alive. The program is alive, because the
            // callback cannot have released it without `meet` having retained it.
            unsafe { (*link).meet(program) };
        }
    }

    /// # Safety
    /// The call has returned `result`, and this runs once.
    pub unsafe fn end(self, result: u64) {
        let program = match self {
            Self::Of(program) => program,
            Self::Link(link) => {
                // SAFETY: this takes back the call's share.
                let program = *lock(&unsafe { Arc::from_raw(link) }.program);
                if result == 0 {
                    // Only the callback saw it, so it is not the program's to release.
                    objects::release(program);
                }
                program
            }
        };
        if !objects::is_held(ObjectKind::Program, program) {
            dump::forget(program);
        }
        if program != 0 {
            // SAFETY: this is the reference that `begin` or `meet` took.
            unsafe { below!(clReleaseProgram(cl_program(program as _))) };
        }
    }
}

impl Link {
    /// Whoever comes first names the program, and keeps a reference for [`Build::end`].
    ///
    /// # Safety
    /// The program is null or alive.
    unsafe fn meet(&self, program: u64) {
        let handle = cl_program(program as _);
        // SAFETY: the program is alive.
        if program == 0 || unsafe { below!(clRetainProgram(handle)) } != CL_SUCCESS {
            return;
        }
        if !self.name(program) {
            // SAFETY: this is the reference that was just taken.
            unsafe { below!(clReleaseProgram(handle)) };
        }
    }

    /// False if that is done already.
    fn name(&self, program: u64) -> bool {
        let object = references::new_object(ObjectKind::Program, self.plan);
        let mut known = lock(&self.program);
        let is_first = *known == 0;
        if is_first {
            *known = program;
            objects::create(program, object);
        }
        is_first
    }
}

unsafe extern "system-unwind" fn when_linked(program: cl_program, link: *mut c_void) {
    // SAFETY: the driver calls back once, with a live program and the share that `begin` gave it.
    unsafe {
        let link = Arc::from_raw(link.cast::<Link>().cast_const());
        // Where the call has returned, the program has been met.
        if Arc::strong_count(&link) > 1 {
            link.meet(program.word());
        }
        let (notify, user_data) = (link.notify, link.user_data);
        drop(link);
        notify(program, user_data as *mut c_void);
    }
}

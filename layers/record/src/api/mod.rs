//! The OpenCL functions in which the layer does more than pass the call on. Each has OpenCL's
//! contract for its arguments.
#![allow(
    clippy::too_many_arguments,
    reason = "these are the C API's signatures"
)]

mod event;
mod kernel;
mod launch;
mod memory;
mod platform;
mod program;

pub use event::*;
pub use kernel::*;
pub use launch::*;
pub use memory::*;
pub use platform::*;
pub use program::*;

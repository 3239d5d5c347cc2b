//! The OpenCL API as clicd declares it: types, constants and the dispatch table.
#![allow(
    non_camel_case_types,
    non_snake_case,
    non_upper_case_globals,
    reason = "these are the C API's names"
)]

mod answer_type;
mod api;
mod constant_type;
mod constants;
mod describe;
pub mod entry;
mod extension_api;
pub mod failure;
mod handle;
pub mod info;
mod role;
mod table;
mod types;
mod version;

pub use answer_type::AnswerType;
pub use clicd_os::FunctionPtr;
pub use constant_type::ConstantType;
pub use constants::*;
pub use core::ffi::{c_char, c_void};
pub use describe::*;
pub use handle::Handle;
pub use role::{ObjectKind, Position, ResultRole, Role};
pub use table::*;
pub use types::*;
pub use version::Version;

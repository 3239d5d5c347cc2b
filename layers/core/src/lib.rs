//! The core of every layer. A layer implements [`Layer`], which sees each [`Call`] before and after
//! it goes down, and reads the program's [`Objects`] from its [`State`].
//!
//! The core owns what every layer would get wrong in its own way: the hooks, extension functions,
//! reference counts, callbacks during a build, `fork` and panics. Each layer's library has its own
//! copy of the statics here. `examples/count.rs` is a whole layer.
//!
//! # Reading and changing a call
//!
//! | To | Use |
//! |---|---|
//! | Tell which function it is | `call.slot() == slot::clFinish`, `call.function().name`, `call.is_launch()`, or `call.function().command` for any that queues a command |
//! | Read an argument (`call.rs`) | `call.word("size")?` for a number, `call.arg("options")` for what a pointer leads to, and `call.handle(ObjectKind::Mem)?` for the first object of a kind |
//! | Read what several functions say differently | `call.range()`, `call.image()` and the rest of `decoded.rs`; `call.operands()` for a transfer |
//! | Read the result | `call.has_succeeded()`, `call.code()`, and `call.result()` for a new object's handle |
//! | Ask the driver | `call.object::<cl_mem>()?.size()`, or `call.new_objects::<cl_command_queue>()` |
//! | Change or answer the call | `changes.rs`, `substitution.rs`, `mapping.rs` and `replies.rs` |
//! | Print a line on stderr | `clicd_os::say`, which escapes foreign text and cannot fail |
//!
//! Parameters have the names of the API table. A function without that parameter gives `None`, and
//! a debug build panics on a name that no function has.
//!
//! # Objects and data
//!
//! `objects.get(handle)` gives an [`Object`], with its [`Id`], the program's reference count and
//! its [`Details`], such as `details.memory()?.size`. An id, shown as `mem#3`, stays unique when
//! the driver uses the address again. Released objects stay for a while, so that a later use of one
//! can be named.
//!
//! [`Layer::start`] reads the layer's settings into a `OnceLock`, and says how much [`Tracking`] it
//! needs. Data that changes has three places:
//!
//! - [`Layer::ObjectData`] is kept with each object, until the program's last release.
//! - [`Layer::Data`] is kept for the whole process. What a report at exit needs goes there, by id.
//! - A [`Layer::Note`] goes from `before` to `after` of one call.
#![allow(non_snake_case, reason = "these are the C API's names")]
#![cfg_attr(
    not(test),
    deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)
)]

mod arg;
mod below;
pub mod binary_header;
mod builds;
mod call;
pub mod callbacks;
mod changes;
pub mod clock;
mod decoded;
mod details;
pub mod exports;
mod extensions;
mod function;
mod hooks;
mod intercept;
mod layer;
mod mapping;
mod objects;
mod operands;
pub mod polling;
pub mod process;
pub mod profiling;
mod replies;
mod stack;
mod state;
mod substitution;
#[cfg(test)]
mod tests;
mod tracking;

pub use arg::{Arg, List, Pieces};
pub use below::below;
pub use call::Call;
pub use decoded::NdRange;
pub use details::*;
pub use function::{CommandParameters, FUNCTION_COUNT, Function};
pub use layer::{Layer, Outcome, Tracking};
pub use mapping::Mapping;
pub use objects::{Object, Objects, Origin};
pub use operands::{Operand, Place, Rectangle};
pub use stack::Stack;
pub use state::State;

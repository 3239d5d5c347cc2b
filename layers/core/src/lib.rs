//! The core of every layer. A layer implements [`Layer`], which sees each [`Call`] before and after
//! it goes down, and reads the program's [`Objects`] from its [`State`].
//!
//! The core owns what every layer would get wrong in its own way: the hooks, extension functions,
//! reference counts, callbacks during a build, `fork` and panics. Each layer's library has its own
//! copy of the statics here.
#![allow(non_snake_case, reason = "these are the C API's names")]
#![cfg_attr(
    not(test),
    deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)
)]

mod arg;
mod below;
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

/// Compiles the manual's example of a layer.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/architecture.md")]
struct Manual;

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

//! An OpenCL layer that makes a real device look and fail like that of a profile. `clicd run --as`
//! sets it up, and it works alone under any loader with layers.
//!
//! Handles are the driver's own. The layer changes answers, refuses calls and adds to a program's
//! source; the limits and faults are those of `clicd-profile`, which the mock shares.
#![deny(unsafe_code)]

mod binaries;
mod compiler;
mod device;
mod directives;
mod host_memory;
mod identity;
mod kernels;
mod layer;
mod listing;
mod lower;
mod machine;
mod memory;
mod programs;
mod queues;
mod real;
mod refusals;
mod set_up;
mod state;

clicd_layer::export_layer!(layer::Emulation);

//! An OpenCL layer that records each launch with the contents of its memory before and after.
//! `clicd compare` sets it up.
//!
//! Handles and build options are the program's own. Where something of ours fails, the program's
//! call goes down as it came, and the record says that it was not followed. No lock is held during
//! a call to the driver, and no wait is without end where the program's own code could hold it up.
#![allow(non_snake_case, reason = "these are the C API's names")]
#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod api;
mod callbacks;
mod hooks;
mod objects;
mod parameters;
mod pending;
mod query;
mod readback;
mod recording;

use clicd_layer::{Layer, export_layer};

static LAYER: Layer = Layer {
    name: c"clicd record",
    table: &hooks::TABLE,
    start: recording::open,
};

export_layer!(LAYER);

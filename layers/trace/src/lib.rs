//! An OpenCL layer that traces calls. `clicd trace` sets it up, and it works alone under any loader
//! with layers.
//!
//! `call` is the place to start: it takes each call past the other modules.
//!
//! Exceptions and thread cancellation unwind through the program's calls, so no value with a
//! destructor is kept while one goes down. No lock is held during any call down, because a driver
//! may call the program back.
#![allow(non_snake_case, reason = "these are the C API's names")]

mod arguments;
mod below;
mod builds;
mod call;
mod call_site;
mod clock;
mod collect;
mod commands;
mod dump;
mod exports;
mod extensions;
mod flight;
mod hash;
mod hooks;
mod leaks;
mod life_cycle;
mod lines;
mod memory;
mod objects;
mod options;
mod output;
mod plan;
mod profiling;
mod queues;
mod references;
mod rows;
mod state;
mod state_table;
mod strict;
mod summary;
mod sync;
mod timeline;
mod value;

//! The command, run as a user runs it.
#![cfg(target_os = "linux")]

mod check;
mod install;
mod list;
mod mock;
mod mock_objects;
mod real_programs;
mod run;
mod selftest;
mod trace;

use clicd_loader_tests::{Machine, Run};

/// `clicd` with these words as its arguments.
fn clicd(machine: &Machine, words: &str) -> Run {
    machine.program(env!("CARGO_BIN_EXE_clicd")).args(words.split_whitespace())
}

fn json_of(run: Run) -> serde_json::Value {
    let ran = run.finish();
    serde_json::from_str(&ran.stdout).unwrap_or_else(|error| panic!("{error}: {ran:?}"))
}

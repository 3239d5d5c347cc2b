//! The command, run as a user runs it.
#![cfg(target_os = "linux")]

mod check;
mod compare;
mod device_flags;
mod doctor;
mod emulation;
mod emulation_on_real_drivers;
mod fault_sweep;
mod host_memory;
mod install;
mod intel_gpu;
mod layer_info;
mod layers_on_real_drivers;
mod list;
mod manual;
mod mock;
mod notices;
mod pastes;
mod quarantine;
mod real_programs;
mod recording;
mod register;
mod run;
mod safe;
mod select;
mod selftest;
mod trace;
mod validate;

use clicd_loader_tests::{Machine, Run};

/// `clicd` with these words as its arguments.
fn clicd(machine: &Machine, words: &str) -> Run {
    machine
        .program(env!("CARGO_BIN_EXE_clicd"))
        .args(words.split_whitespace())
}

fn json_of(run: Run) -> serde_json::Value {
    let ran = run.finish();
    serde_json::from_str(&ran.stdout).unwrap_or_else(|error| panic!("{error}: {ran:?}"))
}

/// `clicd` as a user whom permissions bind: this one, or if that is root, `nobody`.
fn clicd_without_root(machine: &Machine, words: &str) -> Run {
    use std::os::unix::fs::MetadataExt;
    use std::os::unix::process::CommandExt;
    if machine.root().metadata().unwrap().uid() != 0 {
        return clicd(machine, words);
    }
    // The build folder may be closed to that user.
    let program = machine.root().join("clicd");
    std::fs::copy(env!("CARGO_BIN_EXE_clicd"), &program).unwrap();
    machine.program("chmod").args(["a+rx", "."]).succeed();
    let mut run = machine.program(program).args(words.split_whitespace());
    run.command.uid(65534).gid(65534);
    run
}

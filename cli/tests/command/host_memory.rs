//! `CL_MEM_USE_HOST_PTR` under the profile of a device with memory of its own.

use clicd_loader_tests::{Machine, OCLGRIND, Run, compile};

use crate::clicd;
use crate::emulation::{LARGE, with_driver};
use crate::real_programs::{client, from_ci, with_pocl};

/// What `host_memory.c` prints for buffers on any device.
const BUFFERS: &[&str] = &[
    "mapped: 5 8 7 ok 3 7 0",
    "queries: 9 1 1 0 11FB 11FD 1 0 11FB 11FD",
    "queued: 7 7",
    "sub_buffer: 1 8 1028 7 3",
    "released_parent: 4 7 ok",
    "reused_handle: 0",
    "released_event: 11FB",
    "threads: 0",
    "failed_unmap: INVALID_EVENT_WAIT_LIST ok 3",
    "write_only: 3 1 INVALID_OPERATION 3 1 INVALID_OPERATION 3 1 INVALID_OPERATION",
    "errors: INVALID_VALUE INVALID_OPERATION INVALID_OPERATION INVALID_OPERATION INVALID_VALUE INVALID_VALUE INVALID_VALUE",
];

const IMAGES: &[&str] = &[
    "image_1d: 1 8 0 7 3",
    "image_2d: 17 16 0 7 3",
    "image_3d: 145 16 128 7 3",
    "array_1d: 9 8 8 7 3",
    "padded_layers: ok 32 64",
    "array_2d: 41 8 32 7 3",
    "image_of_buffer: 1 8 0 7 3",
];

/// Without a map, neither side sees the other's write, or both do.
const APART: &str = "unmapped: 1 7";
const SHARED: &str = "unmapped: 7 9";

/// Runs the probe that each line begins with, and expects those lines.
#[track_caller]
fn probe(run: Run, lines: &[&str]) {
    let names = lines.iter().map(|line| line.split(':').next().unwrap());
    let program = compile(&client("host_memory.c"), &["-pthread", "-lOpenCL", "-ldl"]);
    run.arg(program).args(names).expect_noisy(&lines.join("|"));
}

#[test]
fn only_a_device_with_memory_of_its_own_needs_a_map() {
    let machine = with_driver(LARGE);
    for flag in ["--as", "--mock"] {
        for (profile, unmapped) in [("small-gpu", APART), ("apple-m1", SHARED)] {
            let run = clicd(&machine, &format!("run {flag} {profile} --"));
            probe(run, &[&[unmapped], BUFFERS].concat());
        }
    }
}

#[test]
#[ignore = "needs Debian's pocl-opencl-icd, and in CLICD_CONDA_PREFIX conda-forge's pocl"]
fn buffers_and_images_are_copies_on_real_drivers() {
    let newest = Machine::new();
    newest.register_library(
        "pocl",
        from_ci("CLICD_CONDA_PREFIX").join("lib/libpocl.so.2"),
    );
    for machine in [with_pocl(), newest] {
        probe(clicd(&machine, "run --"), &[SHARED]);
        let lines = [&[APART, "unmapped_image: 17 1 16"], BUFFERS, IMAGES].concat();
        probe(clicd(&machine, "run --as nvidia-h200 --"), &lines);
    }
}

#[test]
#[ignore = "needs Debian's oclgrind"]
fn a_simulator_that_only_claims_memory_of_its_own_gets_a_copy_too() {
    let machine = Machine::new();
    machine.register("oclgrind", OCLGRIND);
    probe(clicd(&machine, "run --as default --"), &[SHARED]);
    probe(
        clicd(&machine, "run --as small-gpu --"),
        &[APART, BUFFERS[0]],
    );
}

#[test]
#[ignore = "needs Debian's pocl-opencl-icd"]
fn a_buffer_over_shared_virtual_memory_stays_that_memory() {
    let machine = with_pocl();
    probe(
        clicd(&machine, "run --as nvidia-h200 --"),
        &["shared_memory: 7", APART],
    );
}

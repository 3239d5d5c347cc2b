//! `--as` over real drivers, and programs that are not ours on an emulated GPU.

use clicd_loader_tests::{Machine, OCL_ICD, OCLGRIND, assert_line, khronos_loader};

use crate::clicd;
use crate::emulation::{COMPILER_LIMITS, SHARED_LIMITS, probe, with_layer_alone};
use crate::real_programs::{client, from_ci, with_pocl};

/// What only a device that runs kernels and has images can show.
const RESULTS: &[&str] = &[
    "open_size: ok fits",
    "image_size: ok INVALID_IMAGE_SIZE",
    "image_memory: 15 MEM_OBJECT_ALLOCATION_FAILURE",
    "shared_memory: 0 0",
    "number_types: ok 4",
    "macros: 120 120 1 0 0",
    "own_source: ok same -DA=1 line 2",
    "fallbacks: ok ok ok ok",
    "image_kernel: ok",
    "command_buffer: INVALID_OPERATION",
];

/// Its first run keeps a binary, and later ones count with that in memory that was never written.
const FROM_A_BINARY: &str = r#"
import pathlib, numpy, pyopencl as cl
context, kept = cl.create_some_context(interactive=False), pathlib.Path("kept")
if not kept.exists():
    source = "kernel void count(global int *total) { *total += 1; }"
    kept.write_bytes(cl.Program(context, source).build().binaries[0])
assert kept.read_bytes().startswith(b"Compiled under")
queue, total = cl.CommandQueue(context), cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)
cl.Program(context, context.devices, [kept.read_bytes()]).build().count(queue, (1,), (1,), total)
cl.enqueue_copy(queue, numpy.empty(1, numpy.int32), total)
"#;

#[test]
#[ignore = "needs Debian's pocl-opencl-icd"]
fn pocl_looks_and_fails_like_the_profile() {
    let machine = with_pocl();
    let run = |profile| clicd(&machine, &format!("run --as {profile} --"));
    let said = probe(
        run("small-gpu"),
        &[SHARED_LIMITS, COMPILER_LIMITS, RESULTS].concat(),
    );
    assert!(!said.contains("clicd"), "{said}");

    machine.write(
        "3.toml",
        "base = 'small-gpu'\n[[platform]]\nversion = 'OpenCL 3.0 x'",
    );
    let of_version_3 = [
        "shared_memory: 7 7",
        "newer: ok ok ok",
        "cloned_kernel: OUT_OF_RESOURCES",
    ];
    probe(run("3.toml"), &of_version_3);
    let without_options = [
        "image_size: INVALID_OPERATION INVALID_OPERATION",
        "shared_memory: 0 0",
        "language: ok BUILD_PROGRAM_FAILURE ok",
        "macros: 300 120 0 0 0",
        "image_kernel: BUILD_PROGRAM_FAILURE",
    ];
    probe(run("minimum-3.0"), &without_options);

    machine.write(
        "32.toml",
        "platform = [{ device = [{ properties.CL_DEVICE_MAX_WORK_GROUP_SIZE = 32 }] }]",
    );
    probe(
        run("32.toml"),
        &["command_buffer: ok INVALID_WORK_GROUP_SIZE"],
    );
}

#[test]
#[ignore = "needs Debian's pocl-opencl-icd and oclgrind"]
fn pocl_is_chosen_unless_another_is_and_half_precision_can_be_taken_away() {
    let machine = with_pocl();
    machine.register("oclgrind", OCLGRIND);
    let run = |options| clicd(&machine, &format!("run {options} --"));
    assert_eq!(probe(run("--as small-gpu"), &["allocate: ok"]), "");
    probe(run("--device Oclgrind"), &["fp16: ok"]);
    let said = probe(
        run("--device Oclgrind --as small-gpu"),
        &COMPILER_LIMITS[2..],
    );
    assert_line(&said, &["the real device, Oclgrind Simulator"]);
}

#[test]
#[ignore = "needs in CLICD_CONDA_PREFIX conda-forge's pocl"]
fn it_works_over_an_icd_2_driver() {
    let machine = Machine::new();
    let vendors = from_ci("CLICD_CONDA_PREFIX").join("etc/OpenCL/vendors");
    let run = clicd(&machine, "run --as small-gpu --").env("OCL_ICD_VENDORS", vendors);
    probe(run, &[SHARED_LIMITS[0], COMPILER_LIMITS[2], RESULTS[0]]);
}

#[test]
#[ignore = "needs in CLICD_POCL_6_PREFIX conda-forge's pocl-cpu 6.0"]
fn local_variables_count_although_the_driver_does_not_report_them() {
    let machine = Machine::new();
    let vendors = from_ci("CLICD_POCL_6_PREFIX").join("etc/OpenCL/vendors");
    let run = clicd(&machine, "run --as small-gpu --").env("OCL_ICD_VENDORS", vendors);
    probe(run, &["local_variable: ok OUT_OF_RESOURCES"]);
}

#[test]
#[ignore = "needs Debian's pocl-opencl-icd and ocl-icd, and in CLICD_KHRONOS_LOADER that loader"]
fn the_layer_works_under_other_loaders() {
    let machine = with_pocl();
    let khronos = khronos_loader();
    for (loader, name) in [(OCL_ICD.as_ref(), "OpenCL ICD"), (&*khronos, "Khronos")] {
        machine.use_loader(loader);
        let run = with_layer_alone(&machine, "small-gpu")
            .env_list("LD_LIBRARY_PATH", [&machine.lib, khronos.parent().unwrap()])
            .env("EXPECTED_LOADER", name);
        probe(run, &[&SHARED_LIMITS[..5], &RESULTS[..1]].concat());
    }
}

#[test]
#[ignore = "needs Debian's pocl-opencl-icd"]
fn neither_flag_leaves_a_binary_for_the_real_device_or_takes_one_from_it() {
    let machine = with_pocl();
    let captured = clicd(&machine, "mock capture").succeed().stdout;
    machine.write("pocl.toml", captured);
    let properties = "properties.CL_DEVICE_DOUBLE_FP_CONFIG = 0";
    machine.write(
        "less.toml",
        format!("base = 'pocl.toml'\nplatform = [{{ device = [{{ {properties} }}] }}]"),
    );
    for result in ["cache: compiled ok", "cache: loaded ok"] {
        for flag in ["--mock pocl.toml", "--as less.toml", ""] {
            probe(clicd(&machine, &format!("run {flag} --")), &[result]);
        }
    }
}

#[test]
#[ignore = "needs Debian's pocl-opencl-icd and python3-pyopencl"]
fn pyopencl_computes_and_a_fixed_work_group_size_fails() {
    let machine = with_pocl();
    for (flag, is_right) in [("--as", "True"), ("--mock", "False")] {
        let run = clicd(
            &machine,
            &format!("run {flag} small-gpu -- /usr/bin/python3"),
        );
        run.arg(client("arrays.py")).expect_noisy(&format!(
            "Small GPU|random {is_right}|elementwise {is_right}|reduction {is_right}|INVALID_WORK_GROUP_SIZE"
        ));
    }
}

#[test]
#[ignore = "needs Debian's pocl-opencl-icd and clblast-tests"]
fn clblast_passes_its_own_tests_and_skips_double_precision() {
    let machine = with_pocl();
    for routine in ["axpy", "dot"] {
        let words = format!("run --as small-gpu -- clblast_test_x{routine}");
        let report = clicd(&machine, &words).succeed().stdout;
        let single = report.split("* Running on").nth(1).unwrap();
        assert_line(single, &["'Small GPU'"]);
        assert_line(single, &["100.0%", " 0 skipped / 0 failed"]);
        assert_line(&report, &["All tests skipped", "Unsupported precision"]);
    }
}

#[test]
#[ignore = "needs conda-forge's pocl in CLICD_CONDA_PREFIX"]
fn the_newest_pocl_has_images_in_opencl_c_1_2() {
    let (machine, prefix) = (Machine::new(), std::env::var("CLICD_CONDA_PREFIX").unwrap());
    machine.register("pocl", format!("{prefix}/lib/libpocl.so.2"));
    probe(
        clicd(&machine, "run --as small-gpu --"),
        &["image_kernel: ok"],
    );
}

#[test]
#[ignore = "needs Debian's pocl-opencl-icd"]
fn pocl_refuses_a_binary_that_was_compiled_under_its_name_without_double() {
    let machine = with_pocl();
    let run = |flags: &str| clicd(&machine, &format!("run {flags} --")).env("NAME_ALONE", "1");
    for result in ["cache: compiled ok", "cache: loaded ok"] {
        probe(run("--as intel-iris-xe --keep-identity"), &[result]);
    }
    probe(run(""), &["cache: loaded INVALID_BINARY"]);
}

#[test]
#[ignore = "needs Debian's pocl-opencl-icd and python3-pyopencl"]
fn the_other_layers_know_a_binary_that_has_the_emulations_header() {
    let machine = with_pocl();
    let script = machine.write("cached.py", FROM_A_BINARY);
    let run = |command: &str| {
        let words = format!("{command} --as nvidia-h200 --keep-identity -- /usr/bin/python3");
        clicd(&machine, &words).arg(&script)
    };
    run("run").succeed();
    assert_line(
        &run("validate").finish().stderr,
        &["error: uninitialized-read"],
    );
    run("record --output run").succeed();
    clicd(&machine, "replay --allow-uninitialized run").succeed();
}

#[test]
#[ignore = "needs Debian's oclgrind"]
fn oclgrind_quotes_the_kernels_own_line() {
    let machine = Machine::new();
    machine.register("oclgrind", OCLGRIND);
    let run = clicd(&machine, "run --as small-gpu --");
    let said = probe(run, &["overrun: ok", "own_source: ok same -DA=1 line 2"]);
    assert_line(&said, &["a[1024] = 1;"]);
}

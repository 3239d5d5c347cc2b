//! `--as`, with a large mock for the real driver, and the limits that it shares with `--mock`.

use std::path::PathBuf;

use clicd_loader_tests::{Machine, Run, Target, assert_line, compile, mock};
use clicd_profile::{Answer, Profile};

use crate::clicd;
use crate::real_programs::client;

const CLICD: &str = env!("CARGO_BIN_EXE_clicd");

/// What `limits.c` prints on `small-gpu`, whether the mock or the layer keeps the limits.
pub const SHARED_LIMITS: &[&str] = &[
    "identity: Small GPU, 1 of 1 devices a GPU, 1 platform, ok DEVICE_NOT_FOUND",
    "allocation: ok INVALID_BUFFER_SIZE",
    "total_memory: 7 MEM_OBJECT_ALLOCATION_FAILURE MEM_OBJECT_ALLOCATION_FAILURE ok",
    "sub_buffer: ok MISALIGNED_SUB_BUFFER_OFFSET",
    "group_size: same ok INVALID_WORK_GROUP_SIZE INVALID_WORK_GROUP_SIZE",
    "item_size: ok INVALID_WORK_ITEM_SIZE",
    "required_size: ok INVALID_WORK_GROUP_SIZE INVALID_WORK_GROUP_SIZE",
    "empty_range: INVALID_GLOBAL_WORK_SIZE",
    "local_argument: ok OUT_OF_RESOURCES",
    "local_variable: ok OUT_OF_RESOURCES",
    "argument_size: ok INVALID_ARG_SIZE",
    "out_of_order: INVALID_QUEUE_PROPERTIES",
    "language: ok BUILD_PROGRAM_FAILURE BUILD_PROGRAM_FAILURE",
    "newer: INVALID_OPERATION INVALID_VALUE INVALID_VALUE",
];

/// The same for what the layer learns from a real compiler.
pub const COMPILER_LIMITS: &[&str] = &[
    "constant_size: ok OUT_OF_RESOURCES",
    "constant_count: ok OUT_OF_RESOURCES",
    "fp64: BUILD_PROGRAM_FAILURE logged",
    "fp16: BUILD_PROGRAM_FAILURE logged",
];

pub fn limits() -> PathBuf {
    compile(&client("limits.c"), &["-lOpenCL", "-ldl"])
}

/// Runs the probe that each line begins with, and expects those lines. Gives stderr.
#[track_caller]
pub fn probe(run: Run, lines: &[&str]) -> String {
    let names = lines.iter().map(|line| line.split(':').next().unwrap());
    run.arg(limits()).args(names).expect_noisy(&lines.join("|"))
}

pub const LARGE: &str = "[[platform]]\nname = 'Large'\n[[platform.device]]\nname = 'Large CPU'
    [platform.device.properties]
    CL_DRIVER_VERSION = '9.1'
    CL_DEVICE_MAX_WORK_GROUP_SIZE = 4096
    CL_DEVICE_MAX_WORK_ITEM_SIZES = [4096, 4096, 4096]
    CL_DEVICE_LOCAL_MEM_SIZE = 1048576
    CL_DEVICE_MEM_BASE_ADDR_ALIGN = 8
    CL_DEVICE_EXTENSIONS = 'cl_khr_byte_addressable_store cl_khr_fp64'
    CL_DEVICE_DOUBLE_FP_CONFIG = 63\n";

pub fn with_driver(profile: &str) -> Machine {
    let machine = Machine::new();
    let library = machine.write(
        "lib/libLarge.so",
        std::fs::read(&Target::current().mock).unwrap(),
    );
    machine.write("lib/libLarge.so.toml", profile);
    machine.register_library("large", library);
    machine
}

fn as_profile(machine: &Machine, profile: &str) -> Run {
    machine.write("profile.toml", profile);
    clicd(machine, "run --as profile.toml --")
}

fn device_with(properties: &str) -> String {
    format!("[[platform]]\n[[platform.device]]\n[platform.device.properties]\n{properties}\n")
}

/// The first device's answers as a profile would give them, and stderr.
fn answers(run: Run, queries: &[u32]) -> (Vec<String>, String) {
    let ran = run.args([CLICD, "mock", "capture"]).succeed();
    let stated = Profile::parse(&ran.stdout).unwrap().platforms[0].devices[0].stated();
    let shown = |query: &u32| stated.get(*query).map_or("none".into(), Answer::to_string);
    (queries.iter().map(shown).collect(), ran.stderr)
}

#[test]
fn the_layer_and_the_mock_keep_the_same_limits() {
    let machine = with_driver(LARGE);
    probe(clicd(&machine, "run --as small-gpu --"), SHARED_LIMITS);
    let on_mock = [SHARED_LIMITS, COMPILER_LIMITS].concat();
    probe(clicd(&machine, "run --mock small-gpu --"), &on_mock);
}

#[test]
fn what_the_profile_leaves_out_is_the_real_answer() {
    let machine = with_driver(LARGE);
    let capture = |run: Run| run.args([CLICD, "mock", "capture"]).succeed();
    let (bare, emulated) = (
        capture(clicd(&machine, "run --")),
        capture(as_profile(&machine, "format = 1")),
    );
    assert_eq!((emulated.stdout, &*emulated.stderr), (bare.stdout, ""));
}

#[test]
fn other_answers_follow_those_that_the_profile_states() {
    use clicd_abi::*;
    let machine = with_driver(LARGE);
    let profile = device_with(
        "CL_DEVICE_VERSION = 'OpenCL 1.1 old'\nCL_DEVICE_DOUBLE_FP_CONFIG = 0
        CL_DEVICE_GLOBAL_MEM_SIZE = 1000\nCL_DEVICE_MAX_WORK_GROUP_SIZE = 8",
    );
    let queries = [
        CL_DEVICE_OPENCL_C_VERSION,
        CL_DEVICE_EXTENSIONS,
        CL_DEVICE_MAX_MEM_ALLOC_SIZE,
        CL_DEVICE_MAX_WORK_ITEM_SIZES,
        CL_DEVICE_LINKER_AVAILABLE,
        CL_DEVICE_LOCAL_MEM_SIZE,
    ];
    let (found, notes) = answers(as_profile(&machine, &profile), &queries);
    let wanted =
        r#""OpenCL C 1.1 mock"|"cl_khr_byte_addressable_store"|1000|[8, 8, 8]|none|1048576"#;
    assert_eq!((&*found.join("|"), &*notes), (wanted, ""));
}

#[test]
fn it_never_claims_more_than_the_real_device_and_says_so_once() {
    use clicd_abi::*;
    let machine = with_driver(LARGE);
    let profile = device_with(
        "CL_DEVICE_VERSION = 'OpenCL 3.1 new'\nCL_DEVICE_LOCAL_MEM_SIZE = 9999999
        CL_DEVICE_EXTENSIONS = \"cl_khr_fp16 cl_khr_fp64 \\u001b[2J\"\nCL_DEVICE_IMAGE_SUPPORT = true
        CL_DEVICE_SVM_CAPABILITIES = 3\nCL_DEVICE_HALF_FP_CONFIG = 6\nCL_DEVICE_MAX_COMPUTE_UNITS = 99
        [[platform.device]]\nname = 'Second'\n[[platform]]\n[quirks]\nno_suffix = true",
    );
    let queries = [
        CL_DEVICE_VERSION,
        CL_DEVICE_LOCAL_MEM_SIZE,
        CL_DEVICE_EXTENSIONS,
        CL_DEVICE_IMAGE_SUPPORT,
        CL_DEVICE_SVM_CAPABILITIES,
        0x1033,
        CL_DEVICE_MAX_COMPUTE_UNITS,
    ];
    let (found, notes) = answers(as_profile(&machine, &profile), &queries);
    assert_eq!(
        found.join("|"),
        r#""OpenCL 3.0 new"|1048576|"cl_khr_fp64"|false|0|none|99"#
    );
    for note in [
        "the real device, Large CPU, cannot",
        "CL_DEVICE_LOCAL_MEM_SIZE is 1048576, not 9999999",
        r"left out of CL_DEVICE_EXTENSIONS: cl_khr_fp16, \x1b[2J",
        "CL_DEVICE_IMAGE_SUPPORT is false, not true",
        "left out the profile's device 1 (Second), since the real platform has 1 device",
        "left out 1 other platform",
        "left out [quirks]",
    ] {
        assert_eq!(notes.matches(note).count(), 1, "{note} in {notes}");
    }
}

#[test]
fn the_device_option_chooses_the_real_device_and_the_others_are_hidden() {
    let machine = with_driver(LARGE);
    machine.driver("Other", mock().working().devices(&["gpu", "gpu"]));
    machine.write("p.toml", "[[platform]]\n[[platform.device]]\ntype = 'gpu'");
    for (rule, name) in [("gpu", "clicd mock device"), ("cpu", "Large CPU")] {
        let run = clicd(&machine, &format!("run --as p.toml --device {rule} --"));
        let line =
            format!("identity: {name}, 1 of 1 devices a GPU, 1 platform, ok DEVICE_NOT_FOUND");
        assert_eq!(probe(run, &[&line]), "");
    }
    let listing = clicd(&machine, &format!("run --as p.toml -- {CLICD} list")).succeed();
    assert_eq!(
        listing.stdout.matches("Platform ").count(),
        1,
        "{listing:?}"
    );
}

#[test]
fn each_of_several_devices_has_its_own_limits() {
    let machine = Machine::with([("A", mock().working().devices(&["cpu", "cpu"]))]);
    let sizes =
        [64, 8].map(|size| format!("{{ properties.CL_DEVICE_MAX_WORK_GROUP_SIZE = {size} }}"));
    let run = || {
        as_profile(
            &machine,
            &format!("[[platform]]\ndevice = [{}]", sizes.join(", ")),
        )
    };
    for index in ["0", "1"] {
        probe(run().env("DEVICE", index), &[SHARED_LIMITS[4]]);
    }
}

#[test]
fn what_cannot_be_emulated_is_said() {
    let machine = Machine::with([("A", mock().working().devices(&["cpu", "cpu"]))]);
    let profile = "[[platform]]\nversion = 'OpenCL 2.0 x'\ndevice = [{}, { properties.CL_DEVICE_EXTENSIONS = '' }]";
    let run = as_profile(&machine, profile).env("DEVICE", "all");
    let said = probe(run, &["argument_size: ok INVALID_ARG_SIZE"; 2]);
    assert_line(&said, &["left out OpenCL C 2.0"]);
    assert_eq!(
        said.matches("devices with different features").count(),
        1,
        "{said}"
    );
}

#[test]
fn the_mocks_built_in_answers_follow_those_that_the_profile_states() {
    use clicd_abi::*;
    let machine = Machine::new();
    let stated = "CL_DEVICE_GLOBAL_MEM_SIZE = 1000\nCL_DEVICE_EXTENSIONS = 'cl_khr_fp64'";
    machine.write("small.toml", device_with(stated));
    machine.write(
        "large.toml",
        device_with("CL_DEVICE_MAX_MEM_ALLOC_SIZE = 5000000000"),
    );
    let queries = [
        CL_DEVICE_MAX_MEM_ALLOC_SIZE,
        CL_DEVICE_GLOBAL_MEM_SIZE,
        CL_DEVICE_DOUBLE_FP_CONFIG,
    ];
    let on = |file| answers(clicd(&machine, &format!("run --mock {file} --")), &queries).0;
    assert_eq!(on("small.toml"), ["1000", "1000", "63"]);
    assert_eq!(on("large.toml"), ["5000000000", "20000000000", "0"]);
}

#[test]
fn faults_work_under_both_flags() {
    let machine = with_driver(LARGE);
    machine.write(
        "faults.toml",
        "[[fault]]\nfunction = 'clCreateBuffer'\nfrom_call = 4\nerror = -5
        [[fault]]\nfunction = 'clCreateBuffer'\ncall = 2\nerror = -6\nprint = 'the second'",
    );
    machine.write(
        "exit.toml",
        "[[fault]]\nfunction = 'clCreateContext'\naction = 'exit'",
    );
    machine.write(
        "none.toml",
        "[[fault]]\nfunction = 'clIcdGetPlatformIDsKHR'\nerror = -6",
    );
    let lines = [
        "OUT_OF_HOST_MEMORY",
        "ok",
        "OUT_OF_RESOURCES",
        "OUT_OF_RESOURCES",
    ];
    let lines = lines.map(|result| format!("allocate: {result}"));
    for flag in ["--as", "--mock"] {
        let run = |profile| clicd(&machine, &format!("run {flag} {profile} --"));
        let said = probe(run("faults.toml"), &lines.each_ref().map(String::as_str));
        assert_eq!(said, "the second\n");
        assert_eq!(
            run("exit.toml").arg(limits()).finish().status.code(),
            Some(3)
        );
        run("none.toml")
            .arg(limits())
            .expect("CL_PLATFORM_NOT_FOUND_KHR");
    }
}

#[test]
fn the_tracer_sees_the_programs_calls_and_the_profiles_errors() {
    let machine = with_driver(LARGE);
    let run = clicd(&machine, "trace --as small-gpu --");
    let trace = probe(run, &["allocation: ok INVALID_BUFFER_SIZE"]);
    assert_line(&trace, &["size=536870913", "CL_INVALID_BUFFER_SIZE"]);
    assert!(!trace.contains("clGetContextInfo"), "{trace}");
}

#[test]
fn the_innermost_profile_counts() {
    let inner = format!("{CLICD} trace --errors --as small-gpu -- {CLICD} run --as small-gpu --");
    let machine = with_driver(LARGE);
    let run = clicd(&machine, &format!("run --as minimum-3.0 -- {inner}"));
    probe(run, &SHARED_LIMITS[..3]);
}

#[test]
fn without_a_real_driver_it_says_how_to_get_one() {
    let machine = Machine::new();
    let run = clicd(&machine, "run --as small-gpu --").arg(limits());
    let message = run.expect_noisy("CL_PLATFORM_NOT_FOUND_KHR");
    assert_line(
        &message,
        &["no real OpenCL device", "apt install pocl-opencl-icd"],
    );
}

pub fn with_layer_alone(machine: &Machine, profile: &str) -> Run {
    let layer = machine.write("libclicd_emulate.so", clicd_launch::bundle::EMULATOR);
    let run = machine.program("env").env("OPENCL_LAYERS", layer);
    run.env("CLICD_EMULATE_PROFILE", profile)
}

#[test]
fn a_bad_profile_stops_the_command_and_leaves_the_layer_without_a_platform() {
    let machine = with_driver(LARGE);
    machine.write("bad.toml", "base = 'absent'");
    let ran = clicd(&machine, "run --as bad.toml -- echo ran").finish();
    assert_eq!((ran.status.code(), &*ran.stdout), (Some(1), ""));
    let alone = with_layer_alone(&machine, "bad.toml").arg(limits());
    for message in [ran.stderr, alone.expect_noisy("CL_PLATFORM_NOT_FOUND_KHR")] {
        assert_line(&message, &["bad.toml: key `base`", "absent", "small-gpu"]);
    }
    probe(with_layer_alone(&machine, "small-gpu"), &SHARED_LIMITS[..1]);
    let real = "identity: Large CPU, 0 of 1 devices a GPU, 1 platform, DEVICE_NOT_FOUND ok";
    probe(with_layer_alone(&machine, ""), &[real]);
}

#[test]
fn a_binary_is_cached_for_one_profile_only() {
    let machine = with_driver(LARGE);
    let (compiled, loaded) = (["cache: compiled ok"], ["cache: loaded ok"]);
    let one = device_with("CL_DEVICE_DOUBLE_FP_CONFIG = 0");
    let other = device_with("CL_DEVICE_LOCAL_MEM_SIZE = 1024");
    probe(as_profile(&machine, &one), &compiled);
    probe(as_profile(&machine, &one), &loaded);
    probe(as_profile(&machine, &other), &compiled);
    probe(clicd(&machine, "run --"), &compiled);
}

#[test]
fn a_cache_by_name_is_kept_apart_or_its_binary_is_refused_by_the_real_device() {
    let machine = with_driver(LARGE);
    machine.write("less.toml", device_with("CL_DEVICE_DOUBLE_FP_CONFIG = 0"));
    let run = |flags: &str| clicd(&machine, &format!("run {flags} --")).env("NAME_ALONE", "1");
    for result in ["cache: compiled ok", "cache: loaded ok"] {
        probe(run("--as less.toml"), &[result]);
    }
    for result in ["cache: compiled ok", "cache: loaded ok"] {
        probe(run("--as less.toml --keep-identity"), &[result]);
    }
    probe(run(""), &["cache: loaded INVALID_BINARY"]);
}

#[test]
fn a_captured_name_has_no_mark() {
    let machine = with_driver(LARGE);
    let run = as_profile(&machine, &device_with("CL_DEVICE_DOUBLE_FP_CONFIG = 0"));
    let captured = run.args([CLICD, "mock", "capture"]).succeed().stdout;
    assert_line(&captured, &["CL_DEVICE_NAME = \"Large CPU\""]);
}

#[test]
fn the_least_of_opencl_3_1_has_what_3_0_left_optional() {
    use clicd_abi::*;
    let machine = Machine::new();
    let queries = [
        CL_DEVICE_VERSION,
        CL_DEVICE_MAX_NUM_SUB_GROUPS,
        CL_DEVICE_LUID_VALID,
        CL_DEVICE_MAX_MEM_ALLOC_SIZE,
    ];
    let (found, _) = answers(clicd(&machine, "run --mock minimum-3.1 --"), &queries);
    assert_eq!(found, [r#""OpenCL 3.1 clicd""#, "1", "false", "134217728"]);
}

#[test]
fn the_mock_says_once_that_it_runs_no_kernel() {
    let machine = Machine::new();
    let run = || clicd(&machine, "run --mock default --");
    assert_eq!(probe(run(), &["allocate: ok"]), "");
    let said = probe(run(), &["empty_range: ok"; 2]);
    assert_eq!(said.lines().count(), 1, "{said}");
    assert_line(&said, &["`k` was not run", "--as"]);
}

#[test]
fn the_default_mock_claims_what_it_meets() {
    use clicd_abi::*;
    let machine = Machine::new();
    let run = || clicd(&machine, "run --mock default --");
    let (found, _) = answers(run(), &[CL_DEVICE_VERSION, CL_DEVICE_LUID_VALID]);
    assert_eq!(found, [r#""OpenCL 3.0 mock""#, "none"]);
    probe(
        run(),
        &["language: ok BUILD_PROGRAM_FAILURE ok", "newer: ok ok ok"],
    );
}

#[test]
fn one_kernel_can_have_smaller_work_groups_than_its_device() {
    let machine = with_driver(LARGE);
    let lowered = "base = 'small-gpu'\nwork_group_sizes = { k = 64 }";
    let refused = [
        "group_size: less INVALID_WORK_GROUP_SIZE INVALID_WORK_GROUP_SIZE INVALID_WORK_GROUP_SIZE",
    ];
    probe(as_profile(&machine, lowered), &refused);
    probe(clicd(&machine, "run --mock profile.toml --"), &refused);
}

#[test]
fn the_real_names_can_be_kept_beside_a_profiles_limits() {
    let command = "run --as small-gpu --keep-identity --";
    let machine = with_driver(LARGE);
    let run = clicd(&machine, command);
    let seen = run
        .args([env!("CARGO_BIN_EXE_clicd"), "mock", "capture"])
        .finish()
        .stdout;
    for line in [
        "NAME = \"Large\"",
        "NAME = \"Large CPU\"",
        "GROUP_SIZE = 256",
        "\"OpenCL 1.2 mock\"",
    ] {
        assert!(seen.contains(line), "{line} in {seen}");
    }
}

//! `clicd record` and `clicd replay`. `compare.rs` tests how launches are judged.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;

use clicd_loader_tests::{Machine, Ran, Run, assert_line, mock};
use serde_json::json;

use crate::compare::{program, with_mocks, with_real_drivers};
use crate::{clicd, json_of};

fn record(machine: &Machine, options: &str, jobs: &str) -> Run {
    let run = clicd(machine, &format!("record {options} --"));
    run.arg(program()).args(jobs.split_whitespace())
}

/// With `fill`, `skew` and `real` on A in the file `run`.
fn with_recording() -> Machine {
    let machine = with_mocks();
    record(&machine, "--output run --device driver:a", "fill skew real").succeed();
    machine
}

#[track_caller]
fn replay(machine: &Machine, options: &str, status: i32) -> Ran {
    let ran = clicd(machine, &format!("replay {options}")).finish();
    assert_eq!(ran.status.code(), Some(status), "{ran:?}");
    ran
}

fn listed(machine: &Machine, file: &str) -> Vec<String> {
    let lines = clicd(machine, &format!("replay --list --json {file}"))
        .finish()
        .stdout;
    let describe = |line: &str| {
        let it: serde_json::Value = serde_json::from_str(line).unwrap();
        format!("{} {} {}", it["launch"], it["kernel"], it["state"]).replace('"', "")
    };
    lines.lines().map(describe).collect()
}

#[test]
fn a_run_whose_kernels_do_not_run_is_not_recorded() {
    let machine = Machine::new();
    let ran = record(&machine, "--output run --mock small-gpu", "fill").finish();
    assert_line(&ran.stderr, &["the mock runs no kernels", "--as"]);
    assert!(!ran.status.success() && !machine.root().join("run").exists());
}

#[test]
fn a_recording_is_one_private_file_and_the_program_keeps_its_output_and_status() {
    let machine = with_mocks();
    let ran = record(
        &machine,
        "--output run --device driver:a",
        "unseen nonesuch",
    )
    .finish();
    assert_eq!(ran.stdout, "flags 1, options -DX, command 11f0\n");
    assert_eq!(ran.status.code(), Some(6));
    assert_line(&ran.stderr, &["1 launch in run", "source and data"]);
    let permissions = machine.root().join("run").metadata().unwrap().permissions();
    assert_eq!(permissions.mode() & 0o777, 0o600);
}

#[test]
fn a_replay_names_the_kernel_that_differs_and_shows_times() {
    let machine = with_recording();
    let said = replay(&machine, "--device driver:a run", 0).stdout;
    assert_line(&said, &["agree in 3 launches"]);
    let said = replay(&machine, "--device driver:b run", 1).stdout;
    assert_line(&said, &["kernel skew"]);
    let report = &json_of(clicd(&machine, "replay --json run"))["recordings"][0];
    let times = report["kernels"]["skew"]["nanoseconds"].as_array().unwrap();
    assert!(times.iter().all(|it| it.is_u64()), "{report}");
}

#[test]
fn launches_are_picked_when_recording_and_when_replaying() {
    let machine = with_recording();
    for (options, status) in [
        ("--skip skew", 0),
        ("--launch 1,3-", 0),
        ("--kernel s*", 1),
        ("--kernel x", 2),
    ] {
        replay(
            &machine,
            &format!("--device driver:b {options} run"),
            status,
        );
    }
    record(
        &machine,
        "--output run --device driver:a --launch 2- --skip real",
        "fill skew real fill",
    )
    .succeed();
    assert_eq!(
        listed(&machine, "run"),
        ["2 skew completed", "4 fill completed"]
    );
}

#[test]
fn a_folder_is_a_suite_in_which_one_bad_file_hides_no_other() {
    let machine = with_mocks();
    machine.write("suite/README", "Notes");
    machine.write("suite/deeper/empty", "");
    for job in ["fill", "skew", "prints"] {
        record(
            &machine,
            &format!("--output suite/<{job}> --device driver:a"),
            job,
        )
        .succeed();
    }
    let mut damaged = fs::read(machine.root().join("suite/<fill>")).unwrap();
    damaged[60] ^= 1;
    machine.write("suite/0", damaged);

    let ran = replay(&machine, "--device driver:b --junit out.xml suite", 1);
    assert_line(
        &ran.stdout,
        &["5 recordings: 1 agree, 1 differ, 1 undecided, 2 not replayed"],
    );
    assert_line(&ran.stderr, &["suite/0", "damaged near byte"]);
    let xml = fs::read_to_string(machine.root().join("out.xml")).unwrap();
    assert_line(
        &xml,
        &["suite/&#60;skew&#62;", r#"failures="1" errors="0""#],
    );
    assert_eq!(xml.matches("<error ").count(), 3, "{xml}");
    replay(&machine, "--device driver:a suite", 2);
}

#[test]
fn a_file_that_is_cut_is_replayed_as_far_as_it_goes_and_never_passes() {
    let machine = with_recording();
    let whole = fs::read(machine.root().join("run")).unwrap();
    machine.write("cut", &whole[..whole.len() - 1]);
    assert_line(&replay(&machine, "cut", 3).stdout, &["is cut short"]);
    replay(&machine, "--device driver:b cut", 1);
    machine.write("cut", &whole[..9]);
    assert_line(
        &replay(&machine, "cut", 2).stderr,
        &["cut short within its header"],
    );
}

#[test]
fn the_launch_that_crashed_the_program_can_be_replayed() {
    let machine = with_mocks();
    machine.driver(
        "C",
        mock()
            .working()
            .fault("clEnqueueNDRangeKernel", "action = 'crash'"),
    );
    let ran = record(
        &machine,
        "--output run --device driver:c",
        "idle-event fill",
    )
    .finish();
    assert!(ran.status.signal().is_some(), "{ran:?}");
    assert_eq!(listed(&machine, "run"), ["1 fill unfinished"]);
    assert_line(
        &replay(&machine, "--device driver:c run", 1).stdout,
        &["fill crashes on B"],
    );
    assert_line(
        &replay(&machine, "--device driver:a run", 3).stdout,
        &["In a replay it completes"],
    );
}

#[test]
fn a_launch_after_which_the_driver_refuses_everything_is_replayed() {
    let machine = with_mocks();
    let failing = mock().working().fault(
        "clEnqueueReadBuffer",
        "error = 'CL_OUT_OF_RESOURCES'\nfrom_call = 2",
    );
    machine.driver("C", failing);
    record(&machine, "--output run --device driver:c", "fill").succeed();
    assert_eq!(listed(&machine, "run"), ["1 fill not-followed"]);
    let said = replay(&machine, "--device driver:a run", 3).stdout;
    assert_line(&said, &["CL_OUT_OF_RESOURCES", "In a replay it completes"]);
}

#[test]
fn a_limit_on_the_size_of_files_ends_the_recording_and_not_the_program() {
    let machine = with_recording();
    let line = format!(
        r#"ulimit -f 64; "$0" record --output run --device driver:a -- "$1" {}"#,
        "fill ".repeat(200)
    );
    let run = machine
        .program("sh")
        .args(["-c", &line, env!("CARGO_BIN_EXE_clicd")]);
    assert_line(
        &run.arg(program()).succeed().stderr,
        &["later launches are missing"],
    );
    let report = json_of(clicd(&machine, "replay --json run"));
    assert_eq!(report["recordings"][0]["gaps"][0]["code"], "disk-limit");
    assert!(
        report["recordings"][0]["compared"].as_u64() > Some(10),
        "{report}"
    );
}

#[test]
fn only_a_recording_is_replaced_and_only_by_one_with_launches() {
    let machine = with_recording();
    let notes = machine.write("notes", "mine");
    assert_line(
        &record(&machine, "--output notes", "fill").finish().stderr,
        &["is not a recording"],
    );
    assert_eq!(fs::read_to_string(notes).unwrap(), "mine");
    assert!(
        !clicd(&machine, "record --output run -- ./absent")
            .finish()
            .status
            .success()
    );
    assert_line(
        &record(&machine, "--output run --device driver:a", "")
            .succeed()
            .stderr,
        &["still the earlier"],
    );
    replay(&machine, "--junit run run", 2);
    assert_eq!(listed(&machine, "run").len(), 3);
}

#[test]
fn a_recording_of_the_first_format_is_still_replayed() {
    let machine = with_mocks();
    machine.write("old", include_bytes!("../recordings/version-1"));
    let report = json_of(clicd(&machine, "replay --json --device driver:b old"));
    let difference = &report["recordings"][0]["difference"];
    assert_eq!(difference["launches"], json!([3, null]), "{report}");
    assert_eq!(difference["values"], json!(["6", "5"]));
}

#[test]
#[ignore = "needs Debian's pocl-opencl-icd and oclgrind"]
fn on_real_drivers_a_recording_needs_neither_its_program_nor_its_included_files() {
    let machine = with_real_drivers();
    let jobs = "included linked structs image overlap own-groups";
    record(&machine, "--output run --device driver:pocl", jobs).succeed();
    replay(&machine, "--device driver:pocl run", 0);
    let report = json_of(clicd(
        &machine,
        "replay --json --keep-going --device driver:oclgrind run",
    ));
    let kernels = report["recordings"][0]["kernels"]
        .as_object()
        .unwrap()
        .iter();
    let verdicts = kernels.map(|(name, it)| format!("{name} {} ", it["verdict"].as_str().unwrap()));
    let expected = "both differ groups undecided move differ paint differ use differ ";
    assert_eq!(verdicts.collect::<String>(), expected, "{report}");
}

#[test]
#[ignore = "needs Debian's pocl-opencl-icd and oclgrind"]
fn another_threads_write_to_the_same_buffer_is_not_held_against_a_kernel() {
    let machine = with_real_drivers();
    record(&machine, "--output run --device driver:pocl", "shared").succeed();
    let report = json_of(clicd(
        &machine,
        "replay --json --allow-uninitialized --device driver:pocl run",
    ));
    assert_ne!(report["verdict"], "differ", "{report}");
    assert!(
        report["recordings"][0]["compared"].as_u64() > Some(0),
        "{report}"
    );
}

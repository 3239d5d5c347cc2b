//! `--expect` and `--write-expect`.

use std::fs;

use clicd_loader_tests::*;

use super::{check, sound};
use crate::json_of;

fn run(machine: &Machine, options: &str, empty_slots: &str) -> Run {
    let mock = sound().quirk(&format!("empty_slots = [{empty_slots}]"));
    let options = format!("--rule core-slots,deprecated-slots,icd2-tags {options}");
    check(machine, &options, machine.library("A", mock))
}

#[test]
fn known_new_and_fixed_failures_are_told_apart() {
    let machine = Machine::new();
    run(
        &machine,
        "--write-expect known",
        "'clFlush', 'clEnqueueTask'",
    )
    .finish();
    let outcome = |options: &str, empty_slots: &str| {
        let ran = run(
            &machine,
            &format!("--expect known --junit out.xml {options}"),
            empty_slots,
        )
        .finish();
        let xml = fs::read_to_string(machine.root().join("out.xml")).unwrap();
        assert_eq!(xml.contains("<failure "), !ran.status.success(), "{xml}");
        (ran.status.code().unwrap(), ran.stdout)
    };

    let (status, text) = outcome("--strict", "'clFlush', 'clEnqueueTask'");
    assert_eq!(status, 0);
    assert_line(&text, &["xfail", "core-slots"]);
    assert_line(&text, &["0 new, 2 known, 0 now passing"]);

    let (status, text) = outcome("", "'clFlush', 'clFinish', 'clEnqueueTask'");
    assert_eq!(status, 1);
    assert_line(&text, &["new:", "clFinish"]);
    assert_line(&text, &["known:", "clFlush"]);

    let (status, text) = outcome("", "'clEnqueueTask'");
    assert_eq!(status, 1);
    assert_line(&text, &["XPASS", "core-slots"]);
    assert_line(&text, &["now passes: clFlush", "line 4"]);

    assert_eq!(
        [
            outcome("", "'clFlush'").0,
            outcome("--strict", "'clFlush'").0
        ],
        [0, 1]
    );

    let report = json_of(run(
        &machine,
        "--json --expect known",
        "'clFinish', 'clEnqueueTask'",
    ));
    let [core, deprecated] = [0, 1].map(|index| &report["rules"][index]);
    assert!(core["known"][0] == false && core["fixed"][0]["subject"] == "clFlush");
    assert!(deprecated["known"][0] == true && report["passed"] == false);
}

#[test]
fn an_id_alone_accepts_a_whole_rule_and_what_did_not_run_has_not_passed() {
    let machine = Machine::new();
    machine.write(
        "known",
        "core-slots\nicd2-tags  # skipped\nsuffix  # not chosen\n",
    );
    run(&machine, "--expect known", "'clFlush', 'clFinish'").succeed();

    machine.write("known", "core-functions: clFlush\n");
    let library = machine.library("A", sound().quirk("empty_slots = ['clFlush']"));
    let ran = check(&machine, "--rule core-functions --expect known", library).succeed();
    assert_line(&ran.stdout, &["not tested: clFlush"]);
}

#[test]
fn a_bad_file_is_refused_with_its_line_and_is_left_as_it_was() {
    let machine = Machine::new();
    for (contents, cause) in [
        (
            "suffix\n\ncore-slot: clFlush\n",
            "line 3: there is no rule \"core-slot\"",
        ),
        ("suffix:\n", "line 1: no subject"),
        ("require-device\n", "line 1: require-device cannot"),
    ] {
        let path = machine.write("known", contents);
        let ran = run(&machine, "--expect known --write-expect known", "").finish();
        assert_eq!((ran.status.code(), &*ran.stdout), (Some(1), ""));
        assert_line(&ran.stderr, &["known", cause]);
        assert_eq!(fs::read_to_string(path).unwrap(), contents);
    }
    assert_line(
        &run(&machine, "--expect missing", "").finish().stderr,
        &["cannot read missing"],
    );
}

//! The log, and the report that a program can ask for.

use std::fs;

use clicd_loader_tests::{Machine, assert_line, mock};

#[test]
fn info_tells_the_whole_story() {
    let machine = Machine::with([("A", mock()), ("B", mock().gpu())]);
    machine.register("gone", "libgone.so");
    let log = machine.client("list").log("info", "B A");
    assert_line(&log, &[machine.loader().to_str().unwrap()]);
    assert_line(&log, &["OCL_ICD_VENDORS=", "vendors"]);
    assert_line(&log, &["searched", "vendors: 3 registered"]);
    assert_line(&log, &["a.icd", "libA.so", "loaded", " ms]"]);
    assert_line(
        &log,
        &[
            "gone.icd",
            "libgone.so",
            "skipped",
            "No such file or directory",
            " ms]",
        ],
    );
    assert!(
        log.ends_with("platform 0: B\nclicd info: platform 1: A\n") && log.lines().count() < 24,
        "{log}"
    );
}

#[test]
fn warn_is_silent_on_a_healthy_machine() {
    let machine = Machine::with([
        ("A", mock()),
        ("B", mock().platforms(0)),
        ("C", mock()),
        ("D", mock().devices(&[])),
    ]);
    // Intel's driver says by this error that its hardware is absent.
    machine.driver(
        "igdrcl",
        mock().fault("clIcdGetPlatformIDsKHR", "error = 'CL_OUT_OF_HOST_MEMORY'"),
    );
    machine
        .client("list")
        .env("CLICD_DRIVERS_DISABLE", "c")
        .env("CLICD_LOG", "warn")
        .expect("A D");
}

#[test]
fn a_missing_folder_is_named() {
    let log = Machine::new()
        .client("list")
        .env("OCL_ICD_VENDORS", "/no/such/folder")
        .log("warn", "CL_PLATFORM_NOT_FOUND_KHR");
    assert_line(&log, &["cannot search /no/such/folder", "No such file"]);
    assert_line(&log, &["no OpenCL platform", "clicd doctor"]);
}

#[test]
fn the_peers_switches_turn_the_log_on() {
    let machine = Machine::with([("A", mock())]);
    for (variable, value) in [
        ("OCL_ICD_ENABLE_TRACE", "T"),
        ("OCL_ICD_ENABLE_TRACE", "True"),
        ("OCL_ICD_DEBUG", "4"),
    ] {
        assert_line(
            &machine
                .client("list")
                .env(variable, value)
                .expect_noisy("A"),
            &["a.icd", "libA.so"],
        );
    }
    for (variable, value) in [("OCL_ICD_ENABLE_TRACE", "0"), ("OCL_ICD_DEBUG", "0")] {
        machine.client("list").env(variable, value).expect("A");
    }
    machine
        .client("list")
        .env("OCL_ICD_DEBUG", "7")
        .env("CLICD_LOG", "off")
        .expect("A");
}

#[test]
fn directives_choose_modules_and_rust_log_counts_only_where_it_names_clicd() {
    let machine = Machine::with([("A", mock())]);
    let log_with = |variable: &str, value: &str| {
        machine
            .client("list")
            .env(variable, value)
            .expect_noisy("A")
    };
    for hosts_own in [
        "trace",
        "info,wgpu=debug",
        "OpenCL=trace",
        "c=trace",
        "=,=/(",
    ] {
        assert_eq!(log_with("RUST_LOG", hosts_own), "", "{hosts_own}");
    }
    for (variable, others) in [("CLICD_LOG", "off"), ("RUST_LOG", "trace")] {
        let log = log_with(variable, &format!("{others},clicd_discovery=info"));
        assert!(
            log.contains("a.icd") && !log.contains("platform 0: A") && !log.contains("debug:"),
            "{log}"
        );
        let log = log_with(variable, "clicd=info,clicd_discovery=off");
        assert!(
            !log.contains("a.icd") && log.contains("platform 0: A"),
            "{log}"
        );
    }
    machine
        .client("list")
        .env("RUST_LOG", "clicd=debug")
        .env("CLICD_LOG", "off")
        .expect("A");
    assert_line(
        &log_with("CLICD_LOG", "clicd=loud"),
        &["CLICD_LOG=clicd=loud", "expected"],
    );
}

#[test]
fn the_log_can_go_to_a_file_for_each_process() {
    let machine = Machine::with([("A", mock())]);
    fs::create_dir(machine.root().join("logs")).unwrap();
    (0..2).for_each(|_| {
        machine
            .client("list")
            .env("CLICD_LOG_FILE", "logs/%p.log")
            .expect("A")
    });
    let logs: Vec<_> = fs::read_dir(machine.root().join("logs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert_eq!(logs.len(), 2);
    assert_line(&fs::read_to_string(&logs[0]).unwrap(), &["platform 0: A"]);

    let log = machine
        .client("list")
        .env("CLICD_LOG_FILE", "absent/log")
        .expect_noisy("A");
    assert_line(&log, &["cannot write", "absent/log"]);
    assert_line(&log, &["platform 0: A"]);
}

#[test]
fn the_last_line_names_a_driver_that_crashes() {
    for function in [
        "load",
        "clIcdGetPlatformIDsKHR",
        "clGetPlatformInfo",
        "clGetDeviceIDs",
    ] {
        let machine = Machine::with([
            ("A", mock()),
            ("B", mock().fault(function, "action = 'crash'")),
            ("C", mock()),
        ]);
        for level in ["info", "debug"] {
            let ran = machine.client("list").env("CLICD_LOG", level).finish();
            assert!(!ran.status.success());
            assert_line(
                ran.stderr
                    .lines()
                    .rfind(|line| line.starts_with("clicd"))
                    .unwrap(),
                &["libB.so"],
            );
        }
    }
}

#[test]
fn a_drivers_text_stays_text() {
    let machine = Machine::with([("A", mock().platform(r#"name = "a\u001b[2J\n\"\\\u009b""#))]);
    let ran = machine
        .client("report=2")
        .env("CLICD_LOG", "debug")
        .succeed();
    assert_line(&ran.stderr, &[r#"platform 0: a\x1b[2J\x0a"\\u{9b}"#]);
    let report: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(report["platforms"][0]["name"], "a\u{1b}[2J\n\"\\\u{9b}");
}

#[test]
fn a_program_can_ask_why_there_is_no_platform() {
    let machine = Machine::new();
    machine.register("gone", "libgone.so");
    let report = machine.client("report=1").succeed().stdout;
    assert_line(
        &report,
        &["gone.icd", "libgone.so", "No such file or directory"],
    );
    assert_line(&report, &["no OpenCL platform"]);
    machine.client("report=3").expect("CL_INVALID_VALUE");
}

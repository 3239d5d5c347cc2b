//! Each finding, on a machine that is broken in that way. The folder `root` stands in for `/`.

mod commands;
mod device_tests;
pub mod drivers;
mod evidence;
mod experiments;
mod hardware;
mod left_alone;
mod libraries;
mod loaders;
mod other_loaders;
mod processes;
mod registrations;
mod rules;
mod saving;

use std::fs;
use std::path::PathBuf;

use clicd_loader_tests::{Machine, Mock, OCL_ICD, Run, assert_line, compile, mock, source};
use serde_json::Value;

use crate::{clicd, clicd_without_root};

const DOCTOR: &str = "doctor --json --root root";

/// It saves what it sees, so that `Diagnosis::of` can compare the file's findings with its own.
fn doctor(machine: &Machine) -> Run {
    clicd(machine, DOCTOR).args([
        "--save".as_ref(),
        machine.root().join("saved.json").as_os_str(),
    ])
}

/// A machine with one working driver, and nothing for the doctor to say.
fn healthy() -> Machine {
    let machine = Machine::with([("A", mock().gpu())]);
    std::os::unix::fs::symlink("libOpenCL.so.1", machine.lib.join("libOpenCL.so")).unwrap();
    machine.write(
        "root/etc/os-release",
        "ID=mint\nID_LIKE=\"ubuntu debian\"\n",
    );
    machine
}

/// The same under a loader that is not clicd.
fn under_strict_loader() -> Machine {
    let machine = healthy();
    machine.use_loader(&machine.c_library("strict_loader.c", "strict", &[]));
    machine
}

/// A copy of the mock under a vendor's file name, on the search path.
fn vendors_library(machine: &Machine, file_name: &str, driver: Mock) -> PathBuf {
    let (built, path) = (machine.library("V", driver), machine.lib.join(file_name));
    fs::rename(
        clicd_os::paths::add_extension(&built, "toml"),
        clicd_os::paths::add_extension(&path, "toml"),
    )
    .unwrap();
    fs::rename(built, &path).unwrap();
    path
}

const AMD: u32 = 0x1002;
const INTEL: u32 = 0x8086;
const NVIDIA: u32 = 0x10de;

/// A machine without any driver.
fn bare() -> Machine {
    let machine = healthy();
    fs::remove_file(machine.vendors.join("a.icd")).unwrap();
    machine
}

/// A registered GPU driver under a vendor's file name. It has its device while `condition`, an
/// expression in C, holds.
fn gpu_driver(machine: &Machine, name: &str, file: &str, vendor: u32, condition: &str) -> PathBuf {
    let flags = [
        "-DDEVICE_TYPE=4".to_owned(),
        format!("-DVENDOR_ID={vendor}"),
        format!("-DON_DEVICES=if (!({condition})) return -1"),
    ];
    let built = machine.c_library("driver.c", name, &flags.each_ref().map(String::as_str));
    let path = machine.lib.join(file);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::rename(built, &path).unwrap();
    machine.register_library(name, &path);
    path
}

/// A GPU in the stand-in sysfs, with its device nodes.
fn card(machine: &Machine, vendor: u32, device: u32, kernel_driver: &str, nodes: &[&str]) {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = format!("root/sys/bus/pci/devices/0000:{:02x}:00.0", device & 0xff);
    for (name, value) in [("vendor", vendor), ("device", device), ("class", 0x03_0000)] {
        machine.write(&format!("{folder}/{name}"), format!("{value:#x}\n"));
    }
    symlink(kernel_driver, machine.root().join(folder).join("driver")).unwrap();
    for node in nodes {
        let node = machine.write(&format!("root/dev/{node}"), "");
        fs::set_permissions(node, fs::Permissions::from_mode(0o666)).unwrap();
    }
}

/// Builds `./app` from `c/lister.c`.
fn app(machine: &Machine, body: &str, flags: &[&str]) {
    let body = format!("-DBODY={body}");
    let all = [
        &[&*body, "-pthread", "-Wl,--no-as-needed"],
        flags,
        &["-lOpenCL"],
    ]
    .concat();
    fs::copy(
        compile(&source("lister.c"), &all),
        machine.root().join("app"),
    )
    .unwrap();
}

/// What `./app` prints in a shell into which a fix has been pasted.
#[track_caller]
fn app_gets(machine: &Machine, setup: &str, fix: &str) -> String {
    let script = format!("set -e\n{setup}\n{{ :\n{fix}\n}} >/dev/null\nexec ./app");
    let ran = machine.program("sh").args(["-c", &script]).finish();
    ran.stdout.trim().to_owned()
}

struct Diagnosis(Value);

impl Diagnosis {
    /// Also checks what holds for every report.
    #[track_caller]
    fn of(run: Run) -> Self {
        let ran = run.finish();
        let mut report = Self(
            serde_json::from_str(&ran.stdout).unwrap_or_else(|error| panic!("{error}: {ran:?}")),
        );
        let (stderr, saved) = ran
            .stderr
            .split_once("clicd: saved ")
            .unwrap_or((&ran.stderr, ""));
        if let Some((file, _)) = saved.split_once(". It holds") {
            let again = clicd(&Machine::new(), "doctor --json --from")
                .args([file])
                .finish();
            let mut read: Value =
                serde_json::from_str(&again.stdout).unwrap_or_else(|_| panic!("{again:?}"));
            // The devices' UUIDs are not saved.
            read["platforms"] = report.0["platforms"].clone();
            assert_eq!((&read, again.status), (&report.0, ran.status));
        }
        // On a busy machine any driver can be slow. The one that is meant to be says so in its
        // name.
        let is_chance = |it: &Value| {
            it["code"] == "driver-slow" && !it["subject"].as_str().unwrap().ends_with("slow.icd")
        };
        report.0["findings"]
            .as_array_mut()
            .unwrap()
            .retain(|finding| !is_chance(finding));
        assert_eq!(report.0["schema"], 1);
        // A command's own output goes there.
        assert!(
            stderr.is_empty() || report.0["program"].is_object(),
            "{ran:?}"
        );
        assert_eq!(
            ran.status.code(),
            Some(i32::from(!report.codes("error").is_empty())),
            "{:#}",
            report.0
        );
        let docs = include_str!("../../../../docs/troubleshooting.md");
        for finding in report.findings() {
            let row = format!("| `{}` |", finding["code"].as_str().unwrap());
            assert!(
                docs.lines().any(|line| line.starts_with(&row)),
                "the docs lack {row}"
            );
            assert!(
                ["subject", "message", "fix"]
                    .iter()
                    .all(|key| finding[key].as_str().unwrap() != ""),
                "{finding:#}"
            );
            // The first fix says whether it was tried, as the JSON does.
            let fix = finding["fix"].as_str().unwrap();
            let has_command = fix.lines().any(|line| !line.starts_with('#'));
            assert_eq!(finding["tried"], fix.contains("# Tried:"), "{finding:#}");
            assert!(
                !has_command || finding["tried"] == true || fix.contains("# Not tried"),
                "{finding:#}"
            );
        }
        report
    }

    fn findings(&self) -> &[Value] {
        self.0["findings"].as_array().unwrap()
    }

    fn codes(&self, severity: &str) -> Vec<&str> {
        self.findings()
            .iter()
            .filter(|it| it["severity"] == severity)
            .map(|it| it["code"].as_str().unwrap())
            .collect()
    }

    fn platforms(&self) -> Vec<&str> {
        self.0["platforms"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["name"].as_str().unwrap())
            .collect()
    }

    /// There is such a finding, with all the parts in its message or fix. Gives the fix.
    #[track_caller]
    fn has(&self, severity: &str, code: &str, parts: &[&str]) -> String {
        let text = |finding: &Value| {
            format!(
                "{} {}",
                finding["message"].as_str().unwrap(),
                finding["fix"].as_str().unwrap()
            )
        };
        let is_it = |it: &&Value| {
            it["code"] == code
                && it["severity"] == severity
                && parts.iter().all(|part| text(it).contains(part))
        };
        let found = self
            .findings()
            .iter()
            .find(is_it)
            .unwrap_or_else(|| panic!("no {severity} {code} {parts:?}: {:#}", self.0));
        found["fix"].as_str().unwrap().to_owned()
    }

    /// As `has`, for the only error or warning, whose fix has been tried.
    #[track_caller]
    fn only_cause(&self, code: &str, parts: &[&str]) -> String {
        let first = &self.findings()[0];
        let serious = [self.codes("error"), self.codes("warning")].concat();
        assert_eq!(
            (serious, &first["tried"]),
            (vec![code], &true.into()),
            "{:#}",
            self.0
        );
        self.has(first["severity"].as_str().unwrap(), code, parts)
    }

    /// As `has`, for the only error.
    #[track_caller]
    fn only_error(&self, code: &str, parts: &[&str]) -> String {
        assert_eq!(self.codes("error"), [code], "{:#}", self.0);
        self.has("error", code, parts)
    }
}

/// Pastes a fix into a shell, runs the doctor in that shell, and expects no error.
#[track_caller]
fn after_pasting(machine: &Machine, fix: &str) -> Diagnosis {
    let prelude = "set -e\nclicd() { \"$0\" \"$@\"; }";
    let script = format!("{prelude}\n{{\n{fix}\n}} >/dev/null\nexec \"$0\" {DOCTOR}");
    let report =
        Diagnosis::of(
            machine
                .program("sh")
                .args(["-c", &script, env!("CARGO_BIN_EXE_clicd")]),
        );
    assert_eq!(
        report.codes("error"),
        [""; 0],
        "after\n{fix}\n{:#}",
        report.0
    );
    report
}

#[test]
fn a_healthy_machine_has_no_finding_and_is_left_as_it_was() {
    for machine in [healthy(), under_strict_loader()] {
        let files = || {
            machine
                .program("find")
                .args([
                    ".",
                    "-not",
                    "-name",
                    "*.calls",
                    "-not",
                    "-name",
                    "saved.json",
                ])
                .succeed()
                .stdout
        };
        let before = files();
        let report = Diagnosis::of(doctor(&machine));
        assert_eq!(
            (report.platforms(), report.findings()),
            (vec!["A"], &[][..])
        );
        assert_eq!(
            report.0["platforms"][0]["file"],
            machine.vendors.join("a.icd").to_str().unwrap()
        );
        assert_eq!(files(), before);
    }
}

#[test]
fn the_text_opens_with_the_verdict_and_foreign_text_stays_text() {
    let machine = healthy();
    assert!(
        clicd(&machine, "doctor --root root")
            .succeed()
            .stdout
            .starts_with("No fault of OpenCL's was seen")
    );
    machine.register("it's \u{1b}[2J $(touch pwned)", "lib\u{9b}gone.so");
    let text = clicd(&machine, "doctor --root root").finish().stdout;
    assert!(
        text.starts_with("OpenCL has a problem") && !text.contains(['\u{1b}', '\u{9b}']),
        "{text}"
    );
    [
        "Platform 0: A",
        "error [library-missing]",
        "What:",
        "Why:",
        "Fix:",
    ]
    .iter()
    .for_each(|it| assert_line(&text, &[it]));
    after_pasting(
        &machine,
        &Diagnosis::of(doctor(&machine)).only_error("library-missing", &[]),
    );
    assert!(!machine.root().join("pwned").exists());
}

#[test]
fn a_healthy_machine_gets_a_dozen_lines_and_notes_only_on_request() {
    let machine = healthy();
    machine.driver("B", mock().devices(&[]));
    machine.driver("C", mock().platforms(0));
    let text = clicd(&machine, "doctor --root root").succeed().stdout;
    assert!(
        text.lines().count() <= 12 && !text.contains("note ["),
        "{text}"
    );
    assert_line(&text, &["\"B\" is empty"]);
    assert_line(&text, &["doctor -- COMMAND", "--pid"]);
    let text = clicd(&machine, "doctor --root root --verbose")
        .succeed()
        .stdout;
    assert_line(&text, &["note [no-platforms]"]);
    assert_line(&text, &["clicd disable b.icd"]);
}

#[test]
fn the_headline_says_what_programs_experience() {
    for (driver, headline) in [
        (mock().fault("load", "action = 'crash'"), "programs crash"),
        (mock().platforms(0), "programs get no platform"),
        (mock().devices(&[]), "programs get no device"),
    ] {
        let machine = bare();
        machine.driver("B", driver);
        let text = clicd(&machine, "doctor --root root").finish().stdout;
        assert!(
            text.starts_with(&format!("OpenCL has a problem: {headline}")),
            "{text}"
        );
    }
}

#[test]
fn wrong_use_is_status_2() {
    let machine = healthy();
    machine.write("script", "#!/bin/sh\n");
    for words in [
        "--timeout 0",
        "--timeout nan",
        "--timeout=-1",
        "--nonsense",
        "--program ./absent",
        "--program script",
        "--program lib",
        "--pid 4194305",
        "--pid 1 -- true",
        "--once",
        "--rerun",
        "--once --rerun -- true",
        "-- ./absent",
        "--from absent",
        "--from script",
        "--from script --pid 1",
        "--save absent/file",
    ] {
        let ran = clicd(&machine, &format!("doctor {words}")).finish();
        assert!(
            ran.status.code() == Some(2) && !ran.stderr.is_empty(),
            "{words}: {ran:?}"
        );
    }
}

#[test]
#[ignore = "needs util-linux's script, for a terminal"]
fn a_terminal_shows_progress_and_colour() {
    let machine = healthy();
    machine.driver("B", mock().fault("load", "action = 'hang'"));
    let command = format!(
        "'{}' doctor --root root --timeout {}",
        env!("CARGO_BIN_EXE_clicd"),
        clicd_loader_tests::hang_timeout()
    );
    let text = machine
        .program("script")
        .args(["-qc", &command, "/dev/null"])
        .env("TERM", "xterm")
        .finish()
        .stdout;
    assert!(
        text.contains("libB.so (1 of ") && text.contains("\u{1b}[31m"),
        "{text:?}"
    );
}

#[test]
#[ignore = "needs Debian 12's pocl-opencl-icd, mesa-opencl-icd, intel-opencl-icd and ocl-icd-libopencl1, and no GPU"]
fn debians_four_drivers_are_healthy_for_a_user_without_root() {
    let machine = Machine::new();
    machine
        .program("sh")
        .args(["-c", "mkdir -m 777 home"])
        .succeed();
    let run =
        clicd_without_root(&machine, "doctor --json").env("HOME", machine.root().join("home"));
    let run = run
        .unset("LD_LIBRARY_PATH")
        .unset("OCL_ICD_VENDORS")
        .unset("OPENCL_LAYER_PATH");
    let report = Diagnosis::of(run);
    assert_eq!(
        [report.codes("error"), report.codes("warning")].concat(),
        [""; 0],
        "{:#}",
        report.0
    );
    assert_eq!(
        (&report.0["loader"]["name"], report.platforms().len()),
        (&"ocl-icd".into(), 3)
    );
    assert_eq!(report.0["tests"][0]["outcome"], "passed");
    report.has("note", "no-platforms", &["libigdrcl.so"]);
    report.has("note", "no-devices", &["RUSTICL_ENABLE"]);
}

#[test]
#[ignore = "needs Debian 12's ocl-icd-libopencl1"]
fn the_verdict_is_right_for_the_real_ocl_icd() {
    let machine = healthy();
    machine.use_loader(OCL_ICD.as_ref());
    machine.library("B", mock());
    machine.register("b", "libB.so\n# ocl-icd reads only the first line\n");
    assert_eq!(after_pasting(&machine, ":").platforms(), ["A", "B"]);
    machine.register("b", "libB.so\r\n");
    let report = Diagnosis::of(doctor(&machine));
    assert_eq!(report.platforms(), ["A"]);
    assert_eq!(
        after_pasting(
            &machine,
            &report.only_error("registration-nonstandard", &["ocl-icd"])
        )
        .platforms(),
        ["A", "B"]
    );
    machine.driver("B", mock().icd2());
    assert_eq!(Diagnosis::of(doctor(&machine)).codes("error").len(), 1);
}

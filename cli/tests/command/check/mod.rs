//! `clicd check`

mod expect;
mod mutants;
mod real_drivers;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use clicd_abi::{FUNCTIONS, Function, Version, core_since};
use clicd_loader_tests::*;
use serde_json::Value;

use crate::{clicd, json_of};

/// A mock that keeps every rule. The sums are those of the command's vector addition.
fn sound() -> Mock {
    let sums: Vec<_> = (0..4096).map(|index| (2 - 8 * index) as u32).collect();
    mock().working().driver("unloadable = true").fault(
        "clFlush",
        &format!("[[kernel]]\nname = 'add'\nargument = 2\nwords = {sums:?}"),
    )
}

fn check(machine: &Machine, options: &str, driver: impl AsRef<Path>) -> Run {
    clicd(machine, &format!("check {options}")).arg(driver.as_ref())
}

fn with_result<'a>(report: &'a Value, result: &str) -> Vec<&'a str> {
    let rules = report["rules"].as_array().unwrap().iter();
    rules
        .filter(|rule| rule["result"] == result)
        .map(|rule| rule["id"].as_str().unwrap())
        .collect()
}

fn findings(report: &Value, id: &str) -> String {
    lines_of(report, id, "findings")
}

/// The subjects of a rule's findings, with commas between them.
fn subjects(report: &Value, id: &str) -> String {
    lines_of(report, id, "subjects")
        .trim_end()
        .replace('\n', ", ")
}

fn lines_of(report: &Value, id: &str, key: &str) -> String {
    let rule = report["rules"]
        .as_array()
        .unwrap()
        .iter()
        .find(|rule| rule["id"] == id)
        .unwrap();
    rule[key]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| format!("{}\n", finding.as_str().unwrap()))
        .collect()
}

/// And with both NULL and a pointer for the optional parameters that many functions have.
fn assert_every_function_was_called(record: &str) {
    let calls: Vec<Vec<&str>> = record
        .lines()
        .map(|line| line.split(' ').collect())
        .collect();
    let is_dispatched = |function: &&Function| {
        core_since(function.slot).is_some_and(|since| since <= Version::new(3, 0))
            && !["clGetPlatformIDs", "clUnloadCompiler"].contains(&function.name)
    };
    for function in FUNCTIONS.iter().filter(is_dispatched) {
        let own: Vec<_> = calls
            .iter()
            .filter(|call| call[0] == function.name)
            .collect();
        assert!(!own.is_empty(), "{} was not called", function.name);
        for (index, parameter) in function.parameters.iter().enumerate() {
            if ["errcode_ret", "event_wait_list"].contains(&parameter.name) {
                let kinds: BTreeSet<_> = own.iter().map(|call| call[index + 1] == "0").collect();
                assert_eq!(kinds.len(), 2, "{} of {}", parameter.name, function.name);
            }
        }
    }
}

#[test]
fn a_sound_driver_keeps_every_rule() {
    let machine = Machine::new();
    let report = json_of(check(
        &machine,
        "--json --strict --require-device",
        machine.library("A", sound().icd2()),
    ));
    assert_eq!(
        (with_result(&report, "fail"), with_result(&report, "skip")),
        (vec![], vec![]),
        "{report:#}"
    );
    assert!(report["format"] == 1 && report["passed"] == true);
    for rule in report["rules"].as_array().unwrap() {
        assert!(
            rule["why"].as_str().unwrap().ends_with('.') && rule["source"].is_string(),
            "{rule}"
        );
        let row = format!(
            "| `{}` | {} |",
            rule["id"].as_str().unwrap(),
            rule["level"].as_str().unwrap()
        );
        assert_line(include_str!("../../../../docs/drivers.md"), &[&row]);
    }
    assert_every_function_was_called(&machine.calls("A"));
    machine.driver(
        "B",
        sound()
            .version("1.2")
            .platforms(2)
            .quirk("table_slots = 123")
            .quirk("table_at_page_end = true"),
    );
    let text = check(&machine, "--strict", "vendors/b.icd")
        .succeed()
        .stdout;
    assert_line(
        &text,
        &["29 passed, 0 must and 0 should failed, 3 skipped."],
    );
}

#[test]
fn every_rule_has_a_driver_that_breaks_it() {
    let machine = Machine::new();
    let quirk = |line: &str| sound().quirk(line);
    let split = || quirk("separate_object_table = true");
    let failing = |function: &str| sound().fault(function, "error = 'CL_OUT_OF_RESOURCES'");
    let mocks = [
        (
            "ocl-icd-accepts",
            sound().platform("extensions = ''"),
            "CL_PLATFORM_EXTENSIONS lacks cl_khr_icd",
        ),
        (
            "ocl-icd-accepts",
            quirk("half_icd2_tag = true").icd2(),
            "lacks the ICD 2 tag",
        ),
        (
            "ocl-icd-accepts",
            quirk("hidden_functions = ['clIcdSetPlatformDispatchDataKHR']").icd2(),
            "SetPlatformDispatchData",
        ),
        (
            "khronos-accepts",
            quirk("hidden_functions = ['clIcdGetPlatformIDsKHR']"),
            "NULL for clIcdGetPlatformIDsKHR",
        ),
        (
            "khronos-accepts",
            quirk("empty_slots = ['clGetPlatformInfo']"),
            "clGetPlatformInfo(CL_PLATFORM_EXTENSIONS)",
        ),
        (
            "khronos-accepts",
            quirk("bind_to_loader = ['clGetPlatformInfo']"),
            "clGetPlatformInfo binds back",
        ),
        (
            "platform-ids-arguments",
            quirk("unchecked_arguments = true"),
            "(0, NULL, NULL) gave CL_SUCCESS",
        ),
        (
            "platform-ids-arguments",
            quirk("null_platform = true"),
            "unset or NULL",
        ),
        (
            "platform-ids-arguments",
            quirk("claimed_platforms = 4000000000"),
            "claims 4000000000",
        ),
        (
            "stable-handles",
            quirk("unstable_handles = true"),
            "clIcdGetPlatformIDsKHR gives other handles",
        ),
        (
            "suffix",
            quirk("no_suffix = true"),
            "CL_PLATFORM_ICD_SUFFIX_KHR gave CL_INVALID_VALUE",
        ),
        (
            "extension-word",
            sound().platform("extensions = 'cl_khr_icd2'"),
            "lacks the word cl_khr_icd",
        ),
        (
            "version-strings",
            sound().platform("version = 'OpenCL3.0'"),
            "CL_PLATFORM_VERSION is \"OpenCL3.0\"",
        ),
        (
            "version-strings",
            sound().platform("properties.CL_PLATFORM_NUMERIC_VERSION = 0"),
            "NUMERIC_VERSION is 0.0",
        ),
        (
            "info-sizes",
            quirk("unchecked_sizes = true"),
            "clGetMemObjectInfo(CL_MEM_FLAGS) needs 8 bytes",
        ),
        (
            "info-sizes",
            quirk("unterminated_strings = true"),
            "(CL_DEVICE_NAME) gives a string with no terminator",
        ),
        (
            "info-sizes",
            quirk("claimed_string_size = 9999999999"),
            "(CL_PLATFORM_NAME) claims",
        ),
        (
            "core-slots",
            quirk("empty_slots = ['clCreateSubDevices']"),
            "clCreateSubDevices (OpenCL 1.2) is NULL",
        ),
        (
            "core-slots",
            quirk("table_slots = 149").version("3.1"),
            "WorkSize (OpenCL 3.1) does not point at code",
        ),
        (
            "core-slots",
            quirk("table_slots = 149")
                .quirk("table_at_page_end = true")
                .version("3.1"),
            "past the end",
        ),
        (
            "core-slots",
            split().quirk("object_empty_slots = ['clFlush']"),
            "clFlush (OpenCL 1.0) is NULL",
        ),
        (
            "core-slots",
            quirk("empty_slots = ['clFlush']").icd2(),
            "clFlush (OpenCL 1.0) is NULL",
        ),
        (
            "deprecated-slots",
            quirk("empty_slots = ['clEnqueueTask']"),
            "clEnqueueTask",
        ),
        (
            "no-bind-back",
            quirk("bind_to_loader = ['clSVMFree']").version("1.2"),
            "clSVMFree holds the loader's",
        ),
        (
            "no-bind-back",
            quirk("bind_to_loader = ['clFlush']").icd2(),
            "clFlush holds the loader's",
        ),
        (
            "dispatchable-objects",
            quirk("platform_without_table = true"),
            "cl_platform_id from clIcdGetPlatformIDsKHR",
        ),
        (
            "dispatchable-objects",
            quirk("objects_without_table = ['event']"),
            "cl_event from clCreateUserEvent",
        ),
        (
            "dispatchable-objects",
            quirk("objects_without_table = ['sampler']"),
            "cl_sampler from clCreateSampler",
        ),
        (
            "icd2-tags",
            quirk("half_icd2_tag = true").icd2(),
            "clUnloadCompiler",
        ),
        (
            "icd2-tags",
            quirk("hidden_functions = ['clIcdSetPlatformDispatchDataKHR']").icd2(),
            "SetPlatformDispatchData",
        ),
        (
            "icd2-dispatch-data",
            quirk("objects_without_dispatch_data = ['kernel']").icd2(),
            "cl_kernel from clCreateKernel",
        ),
        (
            "icd2-dispatch-data",
            quirk("objects_without_dispatch_data = ['device']").icd2(),
            "cl_device_id",
        ),
        (
            "first-use-threads",
            quirk("racy_start = true"),
            "clIcdGetPlatformIDsKHR gave",
        ),
        ("signal-handlers", quirk("signal_handler = true"), "SIGUSR2"),
        (
            "silent-start",
            sound().fault("clGetDeviceIDs", "print = 'hello'"),
            "printed: hello",
        ),
        (
            "leaves-memory",
            quirk("stays_loaded = true"),
            "stays in memory",
        ),
        (
            "unload",
            quirk("stays_loaded = true").fault(
                "clIcdGetPlatformIDsKHR",
                "from_call = 3\nerror = 'CL_OUT_OF_HOST_MEMORY'",
            ),
            "after unloading",
        ),
        ("icd2-own-table", mock().icd2(), "clFlush is given by name"),
        (
            "core-slots",
            quirk("empty_slots = ['clCreateCommandQueue']").version("1.2"),
            "clCreateCommandQueue (OpenCL 1.0) is NULL",
        ),
        (
            "core-functions",
            failing("clEnqueueTask").version("1.2"),
            "clEnqueueTask gave CL_OUT_OF_RESOURCES",
        ),
        (
            "deprecated-functions",
            failing("clEnqueueTask"),
            "clEnqueueTask gave CL_OUT_OF_RESOURCES",
        ),
        (
            "reference-counts",
            failing("clReleaseEvent"),
            "clReleaseEvent gave CL_OUT_OF_RESOURCES",
        ),
        (
            "required-queries",
            failing("clGetEventProfilingInfo"),
            "(CL_PROFILING_COMMAND_END) gave",
        ),
        (
            "device-types",
            failing("clCreateContextFromType"),
            "clCreateContextFromType(CL_DEVICE_TYPE_GPU) gave",
        ),
        (
            "extension-lookups",
            sound().platform("extensions = 'cl_khr_icd cl_khr_il_program'"),
            "(\"clCreateProgramWithILKHR\") is NULL",
        ),
        ("kernel", mock().working(), "element 0 is"),
        (
            "kernel",
            failing("clBuildProgram"),
            "clBuildProgram gave CL_OUT_OF_RESOURCES",
        ),
    ];
    let linked: [(_, &[_], _); 5] = [
        (
            "entry-points",
            &["-DNO_LOOKUP"],
            "does not export clGetExtensionFunctionAddress",
        ),
        ("entry-points", &[], "neither exports clGetPlatformInfo"),
        (
            "khronos-accepts",
            &["-DUNDEFINED_SYMBOL"],
            "nobody_defines_this",
        ),
        (
            "no-loader-dependency",
            &["-Wl,--no-as-needed", "-lOpenCL"],
            "libOpenCL.so.1 is in the process",
        ),
        (
            "silent-start",
            &["-DON_LOAD=printf(\"buffered\")"],
            "printed: buffered",
        ),
    ];
    let mut broken = BTreeSet::new();
    let mut expect = |id: &'static str, library: &Path, finding: &str| {
        assert_line(
            &findings(
                &json_of(check(&machine, &format!("--json --rule {id}"), library)),
                id,
            ),
            &[finding],
        );
        broken.insert(id);
    };
    mocks
        .into_iter()
        .for_each(|(id, mock, finding)| expect(id, &machine.library("A", mock), finding));
    linked.into_iter().for_each(|(id, flags, finding)| {
        expect(id, &machine.c_library("driver.c", "C", flags), finding)
    });

    // `mutants` breaks these.
    broken.extend(["optional-pointers", "process-state", "clean-exit"]);
    assert_eq!(
        broken,
        clicd_check::RULES.iter().map(|rule| rule.id).collect()
    );
}

#[test]
fn what_the_specification_allows_is_no_failure() {
    let machine = Machine::new();
    let run = |rules: &str, mock: Mock| {
        let report = json_of(check(
            &machine,
            &format!("--json --rule {rules}"),
            machine.library("A", mock),
        ));
        ["pass", "skip"].map(|result| with_result(&report, result).join(","))
    };
    let accepts = "ocl-icd-accepts,khronos-accepts";
    assert_eq!(run(accepts, sound().platforms(0)), ["", accepts]);
    assert_eq!(
        run("suffix", sound().platform("suffix = 'A B'")),
        ["suffix", ""]
    );
    assert_eq!(
        run("unload", sound().quirk("stays_loaded = true")),
        ["unload", ""]
    );
    let types = sound().devices(&["gpu", "cpu", "accelerator", "custom", "gpu"]);
    assert_eq!(run("device-types", types), ["device-types", ""]);
    assert_eq!(
        run("core-functions", sound().version("3.1")),
        ["core-functions", ""]
    );
    for version in ["1.0", "2.1"] {
        let rules = "core-functions,required-queries";
        assert_eq!(
            run(rules, sound().version(version)),
            [rules, ""],
            "{version}"
        );
    }
}

#[test]
fn a_driver_with_no_device_fails_only_if_one_is_required() {
    let machine = Machine::new();
    for mock in [sound().platforms(0), sound().devices(&[])] {
        let library = machine.library("A", mock);
        check(&machine, "--strict", &library).succeed();
        let ran = check(
            &machine,
            "--require-device --rule suffix --write-expect known",
            &library,
        )
        .finish();
        assert_eq!(ran.status.code(), Some(1));
        assert_line(&ran.stdout, &["FAIL", "require-device"]);
        let ran = check(
            &machine,
            "--require-device --rule suffix --expect known",
            &library,
        )
        .finish();
        assert_line(&ran.stdout, &["FAIL", "require-device"]);
    }
}

#[test]
fn a_table_for_each_type_of_object_need_only_hold_its_own_functions() {
    let machine = Machine::new();
    let split = sound()
        .quirk("separate_object_table = true")
        .quirk("empty_slots = ['clFlush']");
    check(&machine, "--rule core-slots", machine.library("A", split)).succeed();
}

#[test]
fn a_crash_an_exit_or_a_hang_fails_one_rule_and_names_the_call() {
    let machine = Machine::new();
    for (action, ending) in [
        ("crash", "SIGSEGV"),
        ("exit", "exit status 3"),
        ("hang", "no end within the time limit"),
    ] {
        let library = machine.library(
            "A",
            sound().fault("clCreateUserEvent", &format!("action = '{action}'")),
        );
        let options = format!(
            "--json --timeout {} --rule dispatchable-objects,kernel",
            hang_timeout()
        );
        let report = json_of(check(&machine, &options, library));
        assert_line(
            &findings(&report, "dispatchable-objects"),
            &[ending, "during clCreateUserEvent"],
        );
        assert_eq!(with_result(&report, "pass"), ["kernel"]);
    }
}

#[test]
fn only_a_must_fails_the_check_unless_it_is_strict() {
    let machine = Machine::new();
    let status = |options: &str, slot: &str| {
        let library = machine.library("A", sound().quirk(&format!("empty_slots = ['{slot}']")));
        let ran = check(
            &machine,
            &format!("{options} --rule core-slots,deprecated-slots --junit out.xml"),
            library,
        )
        .finish();
        assert_line(&ran.stdout, &[slot, "is NULL"]);
        (
            ran.status.code().unwrap(),
            fs::read_to_string(machine.root().join("out.xml"))
                .unwrap()
                .matches("<failure ")
                .count(),
        )
    };
    assert_eq!(
        [
            status("", "clFlush"),
            status("", "clEnqueueTask"),
            status("--strict", "clEnqueueTask")
        ],
        [(1, 1), (0, 0), (1, 1)]
    );
}

#[test]
fn a_drivers_text_stays_text() {
    let machine = Machine::new();
    let library = machine.library(
        "A",
        sound()
            .platform(r#"name = "<&\"\u001b[2J\n\uFFFF""#)
            .quirk("no_suffix = true"),
    );
    let text = check(
        &machine,
        "--rule suffix,icd2-tags --junit out.xml",
        &library,
    )
    .finish()
    .stdout;
    assert_line(&text, &[r#"platform "<&"\x1b[2J\x0a"#]);
    let xml = fs::read_to_string(machine.root().join("out.xml")).unwrap();
    assert_line(
        &xml,
        &[r"platform &#34;&#60;&#38;&#34;\x1b[2J\x0a\u{ffff}&#34;"],
    );
    assert_line(&xml, &[r#"tests="2" failures="1" errors="0" skipped="1""#]);
    assert!(
        findings(
            &json_of(check(&machine, "--json --rule suffix", library)),
            "suffix"
        )
        .contains("<&\"\x1b[2J\n")
    );
}

#[test]
fn what_is_not_a_driver_is_refused_with_the_cause() {
    let machine = Machine::new();
    let whole = fs::read(machine.library("A", sound())).unwrap();
    for (driver, cause) in [
        ("./missing.so".into(), "No such file"),
        ("libmissing.so".into(), "No such file"),
        (machine.vendors.clone(), "not a regular file"),
        (machine.register("empty", "# nothing\n"), "empty.icd"),
        (machine.write("cut.so", &whole[..9000]), "entry-points"),
        (machine.loader(), "an ICD loader's"),
    ] {
        let ran = check(&machine, "", &driver).finish();
        assert_eq!(ran.status.code(), Some(1), "{ran:?}");
        assert!(
            !ran.stdout.contains("signal 7") && !ran.stdout.contains("\nok "),
            "{ran:?}"
        );
        assert_line(&(ran.stdout + &ran.stderr), &[cause]);
    }
}

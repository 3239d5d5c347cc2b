//! `clicd validate` as a gate: its report, its status and its files.

mod real_drivers;

use std::fs;
use std::path::PathBuf;

use clicd_loader_tests::*;
use serde_json::Value;

use crate::clicd;

/// It makes the mistakes that its arguments name.
const PROGRAM: &str = r#"#include "opencl.h"
handle clCreateBuffer(handle, uint64_t, size_t, void *, int *), clCreateCommandQueue(handle, handle, uint64_t, int *);
handle clCreateProgramWithSource(handle, uint32_t, const char **, const size_t *, int *), clCreateKernel(handle, const char *, int *);
int clBuildProgram(handle, uint32_t, const handle *, const char *, void *, void *), clEnqueueTask(handle, handle, uint32_t, void *, void *);
int clEnqueueWriteBuffer(handle, handle, uint32_t, size_t, size_t, void *, uint32_t, const handle *, handle *);
int main(int count, char **words) {
  handle platform, device;
  clGetPlatformIDs(1, &platform, NULL), clGetDeviceIDs(platform, TYPE_ALL, 1, &device, NULL);
  handle context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL), buffer = clCreateBuffer(context, 0, 64, NULL, NULL);
  handle queue = clCreateCommandQueue(context, device, 0, NULL), other = clCreateCommandQueue(context, device, 0, NULL);
  static char host[128];
  while (*++words) {
    const char *source = strcmp(*words, "broken") ? "kernel void k(void) {}" : "\n#error no";
    handle program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 0, NULL, "", NULL, NULL);
    if (!strcmp(*words, "beyond")) for (int i = 1; i <= 300; i++) clEnqueueWriteBuffer(queue, buffer, 1, i, 64, host, 0, NULL, NULL);
    if (!strcmp(*words, "race")) for (int i = 0; i < 2; i++) clEnqueueWriteBuffer(i ? other : queue, buffer, i, 0, 64, host, 0, NULL, NULL);
    if (!strcmp(*words, "launch")) clEnqueueTask(queue, clCreateKernel(program, "k", NULL), 0, NULL, NULL);
    if (!strcmp(*words, "probe")) clCreateKernel(program, "optional", NULL);
    if (!strcmp(*words, "unchecked")) clEnqueueTask(queue, clCreateKernel(program, "\033[2Jother", NULL), 0, NULL, NULL);
    if (!strcmp(*words, "abort")) abort();
    if (!strcmp(*words, "fail")) return 7;
  }
  return clFinish(queue);
}"#;

struct Scene(Machine, PathBuf);

impl Scene {
    fn new() -> Self {
        let machine = Machine::with([("A", mock().working())]);
        let program = compile(&machine.write("app.c", PROGRAM), &["-g", "-lOpenCL"]);
        Self(machine, program)
    }

    fn run(&self, flags: &str, mistakes: &str) -> Ran {
        let run = clicd(&self.0, &format!("validate {flags} --")).arg(&self.1);
        run.args(mistakes.split_whitespace()).finish()
    }

    fn status(&self, flags: &str, mistakes: &str) -> Option<i32> {
        self.run(flags, mistakes).status.code()
    }
}

fn findings_in(lines: &str) -> Vec<Value> {
    lines
        .lines()
        .map(|it| serde_json::from_str(it).unwrap())
        .collect()
}

#[test]
fn a_finding_is_shown_once_with_its_count_line_and_rule() {
    let scene = Scene::new();
    let ran = scene.run("", "beyond race");
    assert_eq!((ran.status.code(), &*ran.stdout), (Some(1), ""));
    assert_eq!(ran.stderr.matches("call-failed").count(), 1);
    assert_line(
        &ran.stderr,
        &[
            "error: call-failed",
            "1 + 64 bytes exceeds the 64 of mem#1 (300 times)",
        ],
    );
    assert_line(&ran.stderr, &["at main (", "app.c:16)"]);
    assert_line(
        &ran.stderr,
        &["error: missing-dependency", "queue#2 writes bytes 0..64"],
    );
    assert_line(&ran.stderr, &["clicd: 2 errors, 1 warning"]);

    let found = findings_in(&scene.run("--json", "beyond abort").stderr);
    assert_eq!(
        (&found[0]["code"], &found[0]["at"][0]["line"]),
        (&"call-failed".into(), &16.into())
    );
    assert_eq!(
        found[0]["count"], 256,
        "what the process told before it crashed"
    );
}

#[test]
fn under_the_mock_it_says_that_kernels_were_not_checked() {
    let scene = Scene::new();
    let said = scene.run("--mock small-gpu", "launch").stderr;
    assert_line(&said, &["not-checked", "the mock runs no kernels"]);
    assert!(
        !scene
            .run("--mock small-gpu", "probe")
            .stderr
            .contains("not-checked")
    );
}

#[test]
fn only_an_error_replaces_the_programs_status() {
    let scene = Scene::new();
    for (flags, mistakes, status) in [
        ("", "launch probe broken", 0),
        ("", "fail", 7),
        ("", "race fail", 1),
        ("--fail-on build-failed", "broken", 1),
        ("--fail-on build-failed", "launch", 0),
        ("--fail-on leak", "", 1),
        ("--require-kernel", "broken", 1),
        ("--require-kernel", "launch", 0),
    ] {
        let ran = scene.run(flags, mistakes);
        assert_eq!(
            ran.status.code(),
            Some(status),
            "{flags} {mistakes}: {ran:?}"
        );
    }
    let silent = clicd(&scene.0, "validate -- true").succeed();
    assert_line(&silent.stderr, &["not-checked", "no OpenCL call was seen"]);
}

#[test]
fn a_probe_becomes_an_error_once_its_null_is_used() {
    let stderr = Scene::new().run("", "unchecked").stderr;
    assert!(
        stderr.starts_with("error: call-failed: clCreateKernel"),
        "{stderr}"
    );
    assert_line(&stderr, &[r"no kernel `\x1b[2Jother`; it has `k`"]);
    assert_line(&stderr, &["2 errors, 1 warning"]);
}

#[test]
fn known_findings_pass_until_they_are_gone_or_others_come() {
    let scene = Scene::new();
    assert_eq!(scene.status("--write-expect known", "race"), Some(1));
    assert_eq!(scene.status("--expect known", "race"), Some(0));
    let ran = scene.run("--expect known", "race beyond");
    assert!(ran.status.code() == Some(1) && !ran.stderr.contains("missing-dependency"));
    let ran = scene.run("--expect known", "");
    assert_eq!(ran.status.code(), Some(1));
    assert_line(&ran.stderr, &["known: line 4", "remove the line"]);

    assert_line(
        &scene.run("--expect known --output known", "").stderr,
        &["--output names"],
    );
    assert!(
        fs::read_to_string(scene.0.root().join("known"))
            .unwrap()
            .contains("missing-dependency")
    );
    scene.0.write("known", "leaks\n");
    assert_line(
        &scene.run("--expect known", "").stderr,
        &["line 1", "no code \"leaks\""],
    );
}

#[test]
fn the_layer_and_the_tracer_give_the_same_reason_without_the_command() {
    let scene = Scene::new();
    for (name, layer) in [
        ("validate", clicd_launch::bundle::VALIDATOR),
        ("trace", clicd_launch::bundle::TRACER),
    ] {
        let run = scene
            .0
            .program(&scene.1)
            .arg("beyond")
            .env("CLICD_TRACE_ERRORS", "1");
        let layer = scene.0.write(&format!("libclicd_{name}.so"), layer);
        assert_line(
            &run.env("OPENCL_LAYERS", layer).succeed().stderr,
            &["1 + 64 bytes exceeds the 64 of mem#1"],
        );
    }
}

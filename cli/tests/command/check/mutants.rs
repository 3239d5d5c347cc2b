//! The mock with faults added by `clients/mutant.c`. Each test requires the very functions that were
//! broken, so a finding about a sound one fails it too.

use std::path::Path;

use clicd_loader_tests::*;
use serde_json::Value;

use super::{check, findings, sound, subjects};
use crate::json_of;

pub fn check_mutant(machine: &Machine, driver: &Path, options: &str, mutations: &str) -> Value {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/clients/mutant.c");
    let mutant = compile(&source, &["-shared", "-fPIC", "-lm", "-ldl"]);
    let run = check(machine, &format!("--json {options}"), mutant);
    json_of(run.env("MUTANT_OF", driver).env("MUTATIONS", mutations))
}

fn on_mock(options: &str, mutations: &str) -> Value {
    let machine = Machine::new();
    check_mutant(&machine, &machine.library("A", sound()), options, mutations)
}

#[track_caller]
fn assert_found(rule: &str, mutations: &str, expected: &str) {
    let report = on_mock(&format!("--rule {rule}"), mutations);
    assert_eq!(
        subjects(&report, rule),
        expected,
        "{}",
        findings(&report, rule)
    );
}

#[test]
fn stubs_and_other_functions_in_a_slot_are_named() {
    assert_found(
        "core-functions",
        "swap clEnqueueReadBuffer clEnqueueWriteBuffer, swap clFlush clFinish",
        "clEnqueueReadBuffer event, clEnqueueReadBuffer, clEnqueueWriteBuffer event, clEnqueueWriteBuffer, clFinish",
    );
    assert_found(
        "core-functions",
        "stub clCreateContext, stub clWaitForEvents, stub clEnqueueCopyBufferRect, stub clSetKernelArg, \
         copy clGetProgramInfo clGetKernelInfo, stub clEnqueueSVMMap",
        "clCreateContext, clWaitForEvents, clGetProgramInfo, clSetKernelArg, clEnqueueCopyBufferRect, clEnqueueSVMMap",
    );
    assert_found(
        "reference-counts",
        "stub clRetainKernel, stub clReleaseContext, copy clReleaseEvent clRetainEvent",
        "clReleaseContext, clRetainKernel, clReleaseEvent",
    );
}

#[test]
fn a_crash_or_a_hang_in_one_function_hides_no_other() {
    assert_found(
        "core-functions",
        "crash clCreateBuffer, stub clEnqueueFillBuffer",
        "clCreateBuffer crashes, clEnqueueFillBuffer",
    );
    let options = format!("--rule core-functions --timeout {}", hang_timeout());
    let report = on_mock(&options, "hang clFinish, stub clEnqueueFillBuffer");
    assert_eq!(
        subjects(&report, "core-functions"),
        "clFinish hangs, clEnqueueFillBuffer"
    );
}

#[test]
fn the_optional_pointer_that_is_used_without_a_test_is_named() {
    assert_found(
        "optional-pointers",
        "null clEnqueueCopyBuffer 8",
        "clEnqueueCopyBuffer with event NULL crashes",
    );
}

#[test]
fn a_query_that_is_missing_or_of_the_wrong_size_is_named() {
    for (mutation, expected) in [
        (
            "missing clGetDeviceInfo 0x1071",
            "clGetDeviceInfo(CL_DEVICE_PIPE_SUPPORT)",
        ),
        (
            "short clGetMemObjectInfo 0x1101",
            "clGetMemObjectInfo(CL_MEM_FLAGS)",
        ),
        (
            "short clGetKernelWorkGroupInfo 0x11B1",
            "clGetKernelWorkGroupInfo(CL_KERNEL_COMPILE_WORK_GROUP_SIZE)",
        ),
    ] {
        assert_found("required-queries", mutation, expected);
    }
}

#[test]
fn wrong_device_lists_and_lookups_are_found() {
    for (rule, mutation, finding) in [
        (
            "device-types",
            "any-type",
            "clGetDeviceIDs(CL_DEVICE_TYPE_GPU) gave a device of another type",
        ),
        (
            "device-types",
            "stub clGetDeviceIDs",
            "clGetDeviceIDs(CL_DEVICE_TYPE_ALL) succeeded with no device",
        ),
        (
            "extension-lookups",
            "lookup plain anything",
            "Address(\"clNoSuchFunctionKHR\") is not NULL",
        ),
        (
            "extension-lookups",
            "lookup plain other",
            "Address(\"clGetPlatformInfo\") gives a function that",
        ),
        (
            "extension-lookups",
            "lookup platform anything",
            "Platform(\"clNoSuchFunctionKHR\") is not NULL",
        ),
        (
            "extension-lookups",
            "lookup platform other",
            "Platform(\"clIcdGetPlatformIDsKHR\") gives a function that",
        ),
    ] {
        assert_line(
            &findings(&on_mock(&format!("--rule {rule}"), mutation), rule),
            &[finding],
        );
    }
}

#[test]
fn a_change_to_the_process_is_laid_to_its_step() {
    let at_load = [
        "floating-point mode",
        "working folder",
        "signal mask",
        "locale",
    ]
    .map(|state| format!("loading the library changed the {state}"));
    assert_found(
        "process-state",
        "rounding load, folder load, mask load, locale load, unmask clBuildProgram",
        &(at_load.join(", ") + ", clBuildProgram changed the signal mask"),
    );
}

#[test]
fn an_exit_that_goes_wrong_is_found() {
    let options = format!("--rule clean-exit --timeout {}", hang_timeout());
    for (mutation, ending) in [("exit abort", "SIGABRT"), ("exit status", "exit status 0")] {
        let found = findings(&on_mock(&options, mutation), "clean-exit");
        assert_line(&found, &[ending, "during exit, after listing the devices"]);
    }
}

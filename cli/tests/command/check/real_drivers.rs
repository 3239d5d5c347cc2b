//! `clicd check` on drivers that we did not write.

use std::thread;

use clicd_loader_tests::*;

use super::mutants::check_mutant;
use super::{check, subjects};
use crate::json_of;

/// `docs/drivers.md` describes them. The check fails on any other finding, and on one that is gone.
const KNOWN_FAILURES: [(&str, &str); 4] = [
    (
        POCL,
        "platform-ids-arguments
        deprecated-slots: clSetCommandQueueProperty
        first-use-threads
        signal-handlers
        core-functions: clCreateProgramWithIL
        core-functions: clSetProgramSpecializationConstant crashes
        core-functions: clSetKernelExecInfo
        deprecated-functions: clEnqueueWaitForEvents crashes
        optional-pointers: clCreateSamplerWithProperties with sampler_properties NULL
        required-queries: clGetDeviceInfo(CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES)",
    ),
    // With no device.
    (
        RUSTICL,
        "core-slots: clCreateSubDevices
        core-slots: clEnqueueNativeKernel
        core-slots: clCreateProgramWithBuiltInKernels
        deprecated-slots",
    ),
    (CLOVER, "deprecated-slots: clSetCommandQueueProperty"),
    (
        OCLGRIND,
        "platform-ids-arguments
        no-bind-back
        core-functions: clEnqueueBarrierWithWaitList
        deprecated-functions: clSetCommandQueueProperty
        deprecated-functions: clEnqueueBarrier
        optional-pointers: clEnqueueMarkerWithWaitList with event_wait_list NULL
        optional-pointers: clGetKernelWorkGroupInfo with device NULL",
    ),
];

#[test]
#[ignore = "needs Debian 12's pocl-opencl-icd, mesa-opencl-icd and oclgrind"]
fn debians_drivers_have_their_known_faults_and_no_other() {
    thread::scope(|scope| {
        for (driver, known) in KNOWN_FAILURES {
            scope.spawn(move || {
                let machine = Machine::new();
                machine.write("known", known);
                let report = json_of(check(
                    &machine,
                    "--json --strict --timeout 100 --expect known",
                    driver,
                ));
                assert_eq!(report["passed"], true, "{report:#}");
            });
        }
    });
}

/// These need features that the mock lacks, or a driver that really frees its objects.
#[test]
#[ignore = "needs Debian 12's pocl-opencl-icd"]
fn faults_added_to_pocl_are_named() {
    let mutations = "stub clCreateSubDevices, swap clEnqueueReadImage clEnqueueWriteImage, stub clEnqueueFillImage, \
        stub clEnqueueNativeKernel, stub clEnqueueSVMMemFill, stub clSetKernelArgSVMPointer, \
        copy clRetainEvent clReleaseEvent";
    let report = check_mutant(
        &Machine::new(),
        POCL.as_ref(),
        "--rule core-functions,reference-counts --timeout 100",
        mutations,
    );
    let found = ["core-functions", "reference-counts"]
        .map(|rule| subjects(&report, rule))
        .join(", ");
    let functions = mutations
        .split([' ', ','])
        .filter(|word| word.starts_with("cl") && *word != "clReleaseEvent");
    for function in functions {
        assert!(
            found.split(", ").any(|it| it == function),
            "no {function} in {found}"
        );
    }
}

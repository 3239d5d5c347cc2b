//! Extension functions that have no slot.

use super::*;

fn recording(machine: &Machine, options: &str, revision: Option<u32>) -> Run {
    let has_properties = revision.is_none_or(|patch| patch >= 5);
    let steps = format!("command-buffer={}", u8::from(has_properties));
    let run = queuing(machine, options, &steps).env("OPENCL_LAYERS", stand_in());
    match revision {
        Some(patch) => run.env("REVISION", patch.to_string()),
        None => run,
    }
}

const PRINTED: &str = "early -1138|point 192, 0|done";
const COPY: &str = "src_buffer=mem#1, dst_buffer=mem#1, src_offset=0, dst_offset=128, size=64";

#[test]
fn a_command_buffers_calls_are_traced_with_the_drivers_own_signatures() {
    let machine = quiet();
    for revision in [4, 5] {
        let trace = recording(&machine, "--filter *KHR", Some(revision)).expect_noisy(PRINTED);
        assert_line(
            &trace,
            &[
                "clCreateCommandBufferKHR(num_queues=1, queues=[queue#1]",
                "= command_buffer#1",
            ],
        );
        assert_line(
            &trace,
            &[
                "clCommandCopyBufferKHR(command_buffer=command_buffer#1",
                COPY,
                "sync_point=192",
            ],
        );
        assert_line(
            &trace,
            &[
                "clEnqueueCommandBufferKHR(",
                "= CL_INVALID_COMMAND_BUFFER_KHR",
            ],
        );
    }
    let unsure = recording(&machine, "--filter *KHR", None).expect_noisy(PRINTED);
    assert!(
        !unsure.contains("clCommandCopy") && unsure.contains("clFinalize"),
        "{unsure}"
    );
}

#[test]
fn a_command_buffer_is_counted_timed_and_missed_when_it_leaks() {
    let machine = quiet();
    let run = recording(&machine, "--summary --device-time", Some(8)).env("LEAK", "1");
    let trace = run.expect_noisy(PRINTED);
    assert_eq!(row(&trace, "clEnqueueCommandBufferKHR"), ["2", "1"]);
    assert_line(&trace, &["1     7.0 us", "clEnqueueCommandBufferKHR"]);
    assert_line(&trace, &["command_buffer#1 from clCreateCommandBufferKHR"]);
}

#[test]
#[ignore = "needs Debian's pocl-opencl-icd, and conda-forge's PoCL 7 in CLICD_CONDA_PREFIX"]
fn real_command_buffers_of_both_signatures_are_traced() {
    let conda = std::env::var("CLICD_CONDA_PREFIX").expect("CLICD_CONDA_PREFIX");
    for (driver, has_properties) in [(POCL.to_owned(), 0), (format!("{conda}/lib/libpocl.so"), 1)] {
        let machine = Machine::new();
        machine.register("pocl", driver);
        let ran = queuing(
            &machine,
            "--strict --filter *KHR",
            &format!("command-buffer={has_properties}"),
        )
        .succeed();
        assert_line(
            &ran.stderr,
            &["clCommandCopyBufferKHR(", COPY, "= CL_SUCCESS"],
        );
        assert_line(
            &ran.stderr,
            &["clEnqueueCommandBufferKHR(", "= CL_INVALID_OPERATION"],
        );
        assert_line(&ran.stderr, &["clEnqueueCommandBufferKHR(", "= CL_SUCCESS"]);
    }
}

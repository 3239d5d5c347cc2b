//! `--json`

use serde_json::json;

use super::*;

#[test]
fn each_call_is_an_object_with_its_arguments_and_result() {
    let trace = traced(&working(), "--json", "work").expect_noisy("done");
    let calls = json_lines(&trace, "call");
    let last = |name: &str| calls.iter().rfind(|it| it["function"] == name).unwrap();
    let launch = last("clEnqueueNDRangeKernel");
    assert_eq!(
        launch["arguments"],
        json!({
            "command_queue": "queue#1", "kernel": "kernel#1<scale>", "work_dim": 2,
            "global_work_offset": null, "global_work_size": [32, 8], "local_work_size": null,
            "num_events_in_wait_list": 1, "event_wait_list": ["event#1"],
        })
    );
    assert_eq!(
        (&launch["result"], &launch["outputs"]),
        (&json!("CL_SUCCESS"), &json!({"event": "event#2"}))
    );
    assert!(launch["schema"] == 1 && launch["thread"] == 1 && launch["duration_ns"].is_u64());
    let refused = last("clCreateBuffer");
    assert_eq!(
        json!([refused["result"], refused["status"], refused["code"]]),
        json!([null, "CL_INVALID_BUFFER_SIZE", -61])
    );
    assert_eq!(
        last("clBuildProgram")["arguments"]["options"],
        "-DX=\"\x1b[2J\""
    );
    assert_eq!(
        last("clCreateContext")["arguments"]["properties"],
        json!({"CL_CONTEXT_PLATFORM": "platform#1"})
    );
    assert!(!trace.contains('\x1b'));
}

#[test]
fn every_slot_gives_valid_json() {
    let names: Vec<_> = FUNCTIONS.iter().map(|function| function.name).collect();
    let scenario = format!("sweep {}", names.join(" "));
    let trace = traced(&Machine::with([("A", mock())]), "--json", &scenario).expect_noisy("done");
    assert!(json_lines(&trace, "call").len() > names.len());
}

#[test]
fn everything_else_in_the_trace_is_json_too() {
    let machine = quiet();
    let options = "--json --errors --summary --strict --device-time";
    let ended = queuing(
        &machine,
        options,
        "programs fail misuse=twice misuse=mapped leak=2",
    )
    .finish()
    .stderr;
    for kind in [
        "build_log",
        "command_failed",
        "use_after_release",
        "release_while_mapped",
        "summary",
        "device_time",
    ] {
        assert!(!json_lines(&ended, kind).is_empty(), "{kind}: {ended}");
    }
    assert_eq!(json_lines(&ended, "leak")[0]["bytes"], 256 << 20);

    for output in ["", "--output trace"] {
        let run = queuing(
            &machine,
            &format!("{options} {output}"),
            "hold slow=1 finish",
        );
        let stderr = run
            .env("OPENCL_LAYERS", stand_in())
            .env("INTERRUPT", "1")
            .finish()
            .stderr;
        let killed = if output.is_empty() {
            stderr
        } else {
            read(&machine, "trace")
        };
        assert_eq!(json_lines(&killed, "unfinished_call")[0]["in"], "clFinish");
        assert_eq!(
            json_lines(&killed, "in_flight")[0]["names"],
            json!(["slow"])
        );
        assert_eq!(json_lines(&killed, "device_time")[0]["unfinished"], 1);
    }
}

//! `--device-time`. Over the stand-in, `quick` takes 2 us, `slow` 3 ms, and a read 2048 ns.

use std::collections::BTreeMap;

use super::*;

fn timed(machine: &Machine, options: &str, steps: &str) -> Run {
    queuing(machine, &format!("--device-time {options}"), steps).env("OPENCL_LAYERS", stand_in())
}

/// The rows, with single spaces.
fn table(text: &str) -> Vec<String> {
    let rows = text
        .lines()
        .skip_while(|line| !line.contains("kernel or function"))
        .skip(1);
    rows.map(|row| row.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect()
}

#[test]
fn the_table_has_the_devices_times_with_the_costliest_first() {
    let trace = timed(&quiet(), "", "quick=100 refused slow=2 read read").expect_noisy("done");
    assert!(trace.starts_with("Device time of process"), "{trace}");
    assert_line(&trace, &["on device#1, "]);
    assert_eq!(
        table(&trace),
        [
            "2 6.0 ms 3.0 ms 3.0 ms slow",
            "100 200.0 us 2.0 us 2.0 us quick",
            "2 4.0 us 2.0 us 2.0 us 2.0 GB/s clEnqueueReadBuffer",
        ]
    );
}

#[test]
fn the_table_comes_once_however_the_process_waits_and_ends() {
    for steps in [
        "finish",
        "",
        "exit=0",
        "wait _exit",
        "read abort",
        "queue=1 abort",
    ] {
        let ran = timed(&quiet(), "", format!("slow=2 {steps}").trim()).finish();
        assert_eq!(
            table(&ran.stderr)[0],
            "2 6.0 ms 3.0 ms 3.0 ms slow",
            "{steps}: {ran:?}"
        );
        assert_eq!(ran.stderr.matches("Device time").count(), 1);
    }
}

#[test]
fn a_command_that_is_held_up_is_not_waited_for() {
    let held = timed(&quiet(), "", "quick=1 hold quick=3 exit=0")
        .finish()
        .stderr;
    assert_eq!(table(&held)[0], "4 2.0 us 2.0 us 2.0 us quick");
    assert_line(&held, &["leave out 3 commands"]);
    let let_go = timed(&quiet(), "", "queue=1 hold quick=30 let-go finish").expect_noisy("done");
    assert_eq!(table(&let_go), ["30 60.0 us 2.0 us 2.0 us quick"]);
}

#[test]
fn no_time_is_made_up_where_the_driver_has_none() {
    let trace = timed(&quiet(), "", "quick=3 finish")
        .env("ZEROS", "1")
        .expect_noisy("done");
    assert_eq!(table(&trace)[0], "3 - - - quick");
    let refusing = quiet_mock().fault(
        "clCreateCommandQueue",
        "call = 1\nerror = 'CL_INVALID_QUEUE_PROPERTIES'",
    );
    let trace = timed(&Machine::with([("A", refusing)]), "", "quick=3 finish").expect_noisy("done");
    assert_eq!(table(&trace)[0], "3 - - - quick");
}

#[test]
fn threads_and_forked_children_lose_no_command() {
    let trace =
        queuing(&quiet(), "--device-time --json", "threads finish fork").expect_noisy("done");
    let rows = json_lines(&trace, "device_time");
    let counts: Vec<_> = rows
        .iter()
        .map(|it| format!("{} {} {}", it["name"], it["count"], it["timed"]))
        .collect();
    assert_eq!(counts, [r#""slow" 1 1"#, r#""quick" 800 800"#]);
}

fn assert_cannot_tell(run: impl Fn(&str) -> Run) -> String {
    let [plain, timed] = ["--errors", "--device-time"].map(|options| run(options).succeed().stdout);
    assert_eq!(timed, plain);
    plain
}

#[test]
fn the_program_cannot_tell() {
    let machine = quiet();
    let untraced = machine
        .program(queuing_program())
        .arg("look")
        .env("COUNT_REFERENCES", "1");
    let seen = assert_cannot_tell(|options| {
        queuing(&machine, options, "look").env("COUNT_REFERENCES", "1")
    });
    assert_eq!(seen, untraced.succeed().stdout);
    assert!(
        seen.contains("time -7") && seen.contains("time 0") && seen.contains("made -30"),
        "{seen}"
    );

    let lenient = assert_cannot_tell(|options| {
        queuing(&machine, options, "look")
            .env("OPENCL_LAYERS", stand_in())
            .env("ALWAYS_GIVES_TIMES", "1")
    });
    assert!(!lenient.contains("time -7"), "{lenient}");
}

#[test]
fn events_are_released_without_a_wait() {
    let machine = quiet();
    queuing(&machine, "--device-time", "quick=70000 _exit").succeed();
    let calls = machine.calls("A");
    let (mut alive, mut most) = (0, 0);
    for call in calls.lines() {
        alive += i32::from(call.starts_with("clEnqueueNDRangeKernel"));
        alive -= i32::from(call.starts_with("clReleaseEvent"));
        most = most.max(alive);
    }
    assert!(calls.lines().count() > 70_000 && most < 67_000, "{most}");
    assert!(!calls.contains("clFlush") && !calls.contains("clFinish") && !calls.contains("clWait"));
}

#[test]
fn sampling_times_few_short_launches_and_every_long_one() {
    let steps = "quick=5000 slow=1 finish slow=99 finish";
    let trace = timed(&quiet(), "--sample 50 --json", steps).expect_noisy("done");
    let [slow, quick] = &json_lines(&trace, "device_time")[..] else {
        panic!("{trace}")
    };
    assert_eq!((&slow["count"], &slow["timed"]), (&100.into(), &100.into()));
    assert_eq!(
        (&quick["count"], &quick["total_ns"]),
        (&5000.into(), &10_000_000.into())
    );
    assert!(
        (70..170).contains(&quick["timed"].as_u64().unwrap()),
        "{quick}"
    );
    let text = timed(&quiet(), "--sample 50", "quick=500 finish").expect_noisy("done");
    assert_eq!(table(&text)[0], "500 ~1.0 ms ~2.0 us ~2.0 us quick");
}

fn timeline(machine: &Machine, phase: &str) -> Vec<Value> {
    let events: Vec<Value> = serde_json::from_str(&read(machine, "t.json")).unwrap();
    events
        .into_iter()
        .filter(|event| event["ph"] == phase)
        .collect()
}

/// The start and end of the device's slices in nanoseconds, by track. None may overlap.
fn tracks(machine: &Machine) -> BTreeMap<u64, Vec<[u64; 2]>> {
    let mut tracks = BTreeMap::<_, Vec<_>>::new();
    for slice in timeline(machine, "X")
        .iter()
        .filter(|it| it["cat"] == "device")
    {
        let [start, duration] =
            ["ts", "dur"].map(|key| (slice[key].as_f64().unwrap() * 1000.0).round() as u64);
        tracks
            .entry(slice["tid"].as_u64().unwrap())
            .or_default()
            .push([start, start + duration]);
    }
    for slices in tracks.values() {
        assert!(slices.as_flattened().is_sorted(), "{slices:?}");
    }
    tracks
}

#[test]
fn the_timeline_has_a_track_for_each_queue_tied_to_the_calls() {
    let machine = quiet();
    timed(&machine, "--timeline t.json", "slow=1 quick=2 queue=0 read").expect_noisy("done");
    assert_eq!(
        tracks(&machine).values().map(Vec::len).collect::<Vec<_>>(),
        [3, 1]
    );
    let titles = timeline(&machine, "M");
    assert!(
        titles[1]["args"]["name"]
            .as_str()
            .unwrap()
            .starts_with("queue#2 on device#1")
    );

    let slices = timeline(&machine, "X");
    let slice_at = |end: &Value| {
        let found = slices
            .iter()
            .find(|it| it["tid"] == end["tid"] && it["ts"] == end["ts"]);
        found.unwrap()["name"].as_str().unwrap()
    };
    let starts = timeline(&machine, "s");
    let arrow = |end: &Value| {
        let start = starts.iter().find(|it| it["id"] == end["id"]).unwrap();
        assert!(start["ts"].as_f64() <= end["ts"].as_f64());
        [slice_at(start), slice_at(end)]
    };
    let (launch, read) = ("clEnqueueNDRangeKernel", "clEnqueueReadBuffer");
    assert_eq!(
        timeline(&machine, "f")
            .iter()
            .map(arrow)
            .collect::<Vec<_>>(),
        [
            [launch, "slow"],
            [launch, "quick"],
            [launch, "quick"],
            [read, read]
        ]
    );
}

#[test]
fn commands_that_run_at_once_get_tracks_of_their_own() {
    let machine = quiet();
    let run = queuing(
        &machine,
        "--device-time --timeline t.json",
        "queue=1 slow=1 finish",
    );
    run.env("OPENCL_LAYERS", stand_in()).expect_noisy("done");
    assert_eq!(tracks(&machine).len(), 1);
    timed(&machine, "--timeline t.json", "queue=1 long=3 finish")
        .env("OVERLAP", "1")
        .expect_noisy("done");
    assert_eq!(tracks(&machine).len(), 3);
}

#[test]
fn a_timeline_alone_adds_nothing_to_the_programs_commands() {
    let machine = quiet();
    queuing(&machine, "--errors --timeline t.json", "quick=2 finish").expect("done");
    assert!(tracks(&machine).is_empty() && timeline(&machine, "s").is_empty());
    assert!(!machine.calls("A").contains("Event"));
}

#[test]
#[ignore = "needs Debian's pocl-opencl-icd and oclgrind"]
fn real_drivers_give_times_and_the_program_cannot_tell() {
    let machine = with_pocl();
    let run = queuing(
        &machine,
        "--device-time --timeline t.json",
        "quick=1 slow=2 read",
    )
    .env("REAL", "1");
    let mut names: Vec<_> = table(&run.expect_noisy("done"))
        .iter()
        .map(|row| {
            assert!(!row.contains('-'), "{row}");
            row.rsplit(' ').next().unwrap().to_owned()
        })
        .collect();
    names.sort();
    assert_eq!(names, ["clEnqueueReadBuffer", "quick", "slow"]);
    assert_eq!(tracks(&machine).into_values().flatten().count(), 4);
    assert_cannot_tell(|options| queuing(&machine, options, "look"));

    let machine = Machine::new();
    machine.register("oclgrind", "/usr/lib/oclgrind/liboclgrind-rt-icd.so");
    assert_cannot_tell(|options| queuing(&machine, options, "look"));
}

//! Where the trace goes when streams are redirected or files are limited.

use super::*;

/// In the script, `$CLICD` is the command and `$PROGRAM` is `queuing.c`.
fn shell(machine: &Machine, script: &str) -> Run {
    let run = machine.program("sh").args(["-c", script]);
    run.env("CLICD", env!("CARGO_BIN_EXE_clicd"))
        .env("PROGRAM", queuing_program())
}

#[test]
fn a_childs_redirection_takes_no_line_of_the_trace() {
    let machine = quiet();
    std::os::unix::fs::symlink("/dev/stdout", machine.root().join("link")).unwrap();
    for output in [
        "",
        "-o /dev/stdout",
        "-o /dev/stderr",
        "-o /dev/fd/1",
        "-o link",
    ] {
        for ours in ["| cat >ours", ">ours"] {
            let script = format!(
                "(echo before; $CLICD trace {output} --filter clFinish -- \
                 sh -c '$PROGRAM finish >theirs 2>&1; echo after') 2>&1 {}",
                ours.replace(">ours", ">ours 2>&1")
            );
            shell(&machine, &script).expect("");
            let ours = read(&machine, "ours");
            let lines: Vec<_> = ours
                .lines()
                .map(|it| {
                    if it.contains("] clFinish(") {
                        "call"
                    } else {
                        it
                    }
                })
                .collect();
            assert_eq!(lines, ["before", "call", "after"], "{script}");
            assert_eq!(read(&machine, "theirs"), "done\n", "{script}");
        }
    }
}

#[test]
fn a_limit_on_file_sizes_does_not_end_the_program() {
    let machine = Machine::new();
    let limited = |blocks: u32, options: &str, steps: &str| {
        let script = format!(
            "ulimit -f {blocks}; $CLICD trace --mock default {options} -- $PROGRAM {steps}"
        );
        shell(&machine, &script).finish()
    };
    // The first run unpacks the libraries, which no limit like these allows.
    assert_line(&limited(64, "", "finish").stderr, &["File too large"]);
    limited(1 << 20, "", "finish");
    for blocks in [1, 64] {
        let ran = limited(
            blocks,
            "-o trace --timeline t.json --dump dump --errors --device-time",
            "quick=300 finish",
        );
        assert_eq!(
            (ran.status.code(), &*ran.stdout),
            (Some(0), "done\n"),
            "{ran:?}"
        );
        assert_line(&ran.stderr, &["t.json", "File too large"]);
    }
    assert_line(
        &limited(64, "--errors", "hold slow=1 abort").stderr,
        &["in flight", "slow"],
    );
}

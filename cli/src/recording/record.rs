//! `clicd record`

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clicd_compare::{Ended, Recorder};
use clicd_formats::recording::{Recording, Settings};
use clicd_launch::Libraries;
use clicd_process::{Policy, Termination};

use super::{DiskArgs, SelectionArgs};
use crate::run::LaunchArgs;
use crate::{probe, terminal};

/// Record a program's kernel launches in a file, to replay them elsewhere
///
/// The file holds each launch's source, options, arguments, inputs and outputs, so it shows the
/// program's code and data to whoever gets it. What was recorded before a crash, a hang or a full
/// disk can be replayed. The exit status is the program's own.
#[derive(clap::Args)]
#[group(skip)]
#[command(mut_arg("mock", |it| it.hide(true)), mut_arg("record_calls", |it| it.hide(true)))]
pub struct Args {
    /// The recording. It may replace an earlier recording, and no other file.
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,

    #[command(flatten)]
    selection: SelectionArgs,

    #[command(flatten)]
    disk: DiskArgs,

    /// Kill the program when one launch has taken this long
    #[arg(long, value_name = "SECONDS", value_parser = probe::parse_timeout)]
    kernel_timeout: Option<Duration>,

    #[command(flatten)]
    program: LaunchArgs,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    ensure!(
        !args.program.uses_mock(),
        "the mock runs no kernels, so a replay would blame every driver that does. Use --as"
    );
    let libraries = Libraries::locate_for_programs()?;
    let recorder = Recorder {
        libraries: &libraries,
        settings: Settings {
            selection: args.selection.selection(),
            has_any_device_type: args.program.names_devices(),
            ..args.disk.settings()
        },
        kernel_timeout: args.kernel_timeout,
        policy: Policy::ForwardSignals,
    };
    let Ended {
        termination,
        has_kept_earlier,
    } = recorder.run(args.program.command(&libraries)?, &args.output, |_| {})?;
    if termination == Termination::TimedOut {
        terminal::tell("a launch had not ended after --kernel-timeout, so the program was killed");
    }
    let file = args.output.display();
    if has_kept_earlier {
        terminal::tell(format_args!(
            "no launch was recorded, so {file} is still the earlier recording"
        ));
        return Ok(termination.imitate());
    }
    let recording = Recording::open(&args.output).with_context(|| format!("cannot read {file}"))?;
    match recording.summary.launches {
        0 if recording.is_whole() => {
            terminal::tell(format_args!("no launch was recorded in {file}"))
        }
        count => terminal::tell(format_args!(
            "recorded {count} launch{} in {file}. It holds the program's kernel source and data.",
            if count == 1 { "" } else { "es" }
        )),
    }
    if !recording.is_whole() {
        terminal::tell(
            "later launches are missing: the file reached --disk-limit, or the disk was full",
        );
    } else if recording.summary.lacks_contents {
        terminal::tell(
            "some launches cannot be replayed, since --disk-limit or --keep-from left out their data",
        );
    }
    for what in &recording.summary.not_followed {
        terminal::tell(format_args!(
            "the program used {what}, which is not recorded"
        ));
    }
    Ok(termination.imitate())
}

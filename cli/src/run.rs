//! `clicd run`

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::Result;
use clicd_client::probe::Prober;
use clicd_launch::{Launch, Libraries, profiles};

use crate::{probe, terminal};

/// Run a program on the clicd loader, without installing anything
///
/// The program gets our loader whether it links libOpenCL.so.1, opens libOpenCL.so itself, or links
/// a renamed copy of another loader, and keeps the drivers that its own loader would find. Its exit
/// status and signals are its own.
#[derive(clap::Args)]
pub struct Args {
    /// First try the drivers in child processes, and leave out those that crash, hang or conflict
    #[arg(long, conflicts_with = "mock")]
    safe: bool,

    /// With --safe, how long a driver may take before it counts as hanging
    #[arg(long, value_name = "SECONDS", default_value = probe::DEFAULT_TIMEOUT)]
    #[arg(value_parser = probe::parse_timeout, requires = "safe")]
    timeout: Duration,

    #[command(flatten)]
    launch: LaunchArgs,
}

/// A program, and the loader's settings for it.
#[derive(clap::Args)]
pub struct LaunchArgs {
    /// Load only the drivers that match, in this order (.icd or library name; comma-separated or
    /// repeated)
    #[arg(long, value_name = "GLOB")]
    select: Vec<String>,

    /// Do not load the drivers that match
    #[arg(long, value_name = "GLOB")]
    disable: Vec<String>,

    /// Show only the devices that match, in this order: an index from `clicd list`, a type, a part
    /// of a name, pci:ADDRESS, uuid:PREFIX, driver:GLOB or rank, joined by + (comma-separated or
    /// repeated)
    #[arg(long, value_name = "RULES")]
    device: Vec<String>,

    /// Hide the devices that match
    #[arg(long, value_name = "RULES")]
    disable_device: Vec<String>,

    /// Show the loader's log on stderr
    #[arg(long, value_name = "LEVEL")]
    #[arg(value_parser = ["off", "error", "warn", "info", "debug", "trace"])]
    log: Option<String>,

    /// Run on a real device that looks and fails like the profile's: a file, saved output of
    /// clinfo, or a name from `clicd mock list`
    #[arg(long = "as", value_name = "PROFILE", group = "profile")]
    emulated: Option<PathBuf>,

    /// Replace the machine's drivers with the mock, which runs no kernels (a profile as for --as)
    #[arg(long, value_name = "PROFILE", group = "profile")]
    mock: Option<PathBuf>,

    /// Take only the profile's device that matches, such as `name:gfx1100`, `gpu` or `1`
    #[arg(long, value_name = "TERM", requires = "profile")]
    as_device: Option<String>,

    /// With --as, keep the real driver's name and vendor, for programs that choose code by them
    #[arg(long, requires = "emulated", conflicts_with = "mock")]
    keep_identity: bool,

    /// With --mock, append a line to this file before each call that reaches the mock
    #[arg(long, value_name = "FILE", requires = "mock")]
    record_calls: Option<PathBuf>,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    program: Vec<OsString>,
}

impl LaunchArgs {
    pub fn names_devices(&self) -> bool {
        !self.device.is_empty()
    }

    pub fn uses_mock(&self) -> bool {
        self.mock.is_some()
    }

    pub fn command(&self, libraries: &Libraries) -> Result<Command> {
        let Self {
            program,
            select,
            disable,
            device,
            disable_device,
            log,
            emulated,
            mock,
            as_device,
            keep_identity,
            record_calls,
        } = self;
        let file_of = |name: &Option<PathBuf>| {
            let check = |name| profiles::checked_file(name, as_device.as_deref(), &terminal::tell);
            name.as_deref().map(check).transpose()
        };
        let (mock, emulated) = (file_of(mock)?, file_of(emulated)?);
        Launch {
            program,
            select,
            disable,
            select_devices: device,
            disable_devices: disable_device,
            log: log.as_deref(),
            mock: mock.as_deref(),
            record_calls: record_calls.as_deref(),
            emulated: emulated.as_deref(),
            keeps_identity: *keep_identity,
        }
        .command(libraries)
    }
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let mut command = args.launch.command(&Libraries::locate_for_programs()?)?;
    if args.safe {
        let prober = Prober::new(args.timeout);
        let left_out = probe::showing_progress(&prober, || {
            clicd_launch::leave_out_harmful_drivers(&mut command, &prober)
        })?;
        let left_out: Vec<String> = left_out.iter().map(ToString::to_string).collect();
        if !left_out.is_empty() {
            terminal::tell(format_args!(
                "leaving out {} (`clicd doctor` tells more)",
                left_out.join("; ")
            ));
        }
    }
    Ok(become_program(&mut command))
}

pub fn become_program(command: &mut Command) -> ExitCode {
    clicd_process::become_program(command).unwrap_or_else(|error| cannot_run(command, &error))
}

/// Says why a program did not start, and gives a shell's status for that.
pub fn cannot_run(command: &Command, error: &io::Error) -> ExitCode {
    terminal::tell(format_args!(
        "cannot run {}: {error}",
        command.get_program().to_string_lossy()
    ));
    ExitCode::from(if error.kind() == io::ErrorKind::NotFound {
        127
    } else {
        126
    })
}

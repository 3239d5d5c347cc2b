//! `clicd run`

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Context, Result};
use clicd_discovery::settings::{CLICD_DRIVERS_DISABLE, CLICD_DRIVERS_SELECT, CLICD_LOG};

use crate::unpack::Libraries;
use crate::{probe, safe, system};

/// Run a program on the clicd loader, without installing anything
///
/// The program gets our loader whether it links libOpenCL.so.1, opens libOpenCL.so itself, or links a renamed copy
/// of another loader. Its exit status and signals are its own.
#[derive(clap::Args)]
pub struct Args {
    /// First try the drivers in child processes, and leave out those that crash, hang or conflict
    #[arg(long, conflicts_with = "mock")]
    safe: bool,

    /// With --safe, how long a driver may take before it counts as hanging
    #[arg(long, value_name = "SECONDS", default_value = probe::DEFAULT_TIMEOUT, value_parser = probe::parse_timeout, requires = "safe")]
    timeout: Duration,

    #[command(flatten)]
    launch: Launch,
}

/// A program, and the loader's settings for it.
#[derive(clap::Args)]
pub struct Launch {
    /// Load only the drivers that match, in this order (.icd or library name; comma-separated or repeated)
    #[arg(long, value_name = "GLOB")]
    pub select: Vec<String>,

    /// Do not load the drivers that match
    #[arg(long, value_name = "GLOB")]
    pub disable: Vec<String>,

    /// Show the loader's log on stderr
    #[arg(long, value_name = "LEVEL", value_parser = ["off", "error", "warn", "info", "debug", "trace"])]
    pub log: Option<String>,

    /// Replace the machine's drivers with the mock, which runs no kernels (a profile's file, `default` or `nvidia-h200`)
    #[arg(long, value_name = "PROFILE")]
    pub mock: Option<PathBuf>,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    pub program: Vec<OsString>,
}

impl Launch {
    /// The program, set up to get our loader.
    pub fn command(&self, libraries: &Libraries) -> Result<Command> {
        let (program, arguments) = self.program.split_first().context("no program was given")?;
        let mut command = Command::new(program);
        command.args(arguments);
        system::use_loader(&mut command, &libraries.loader())?;
        if let Some(profile) = &self.mock {
            crate::mock::use_mock(&mut command, profile, libraries)?;
        }
        for (variable, globs) in [(CLICD_DRIVERS_SELECT, &self.select), (CLICD_DRIVERS_DISABLE, &self.disable)] {
            if !globs.is_empty() {
                command.env(variable, globs.join(","));
            }
        }
        command.envs(self.log.iter().map(|level| (CLICD_LOG, level)));
        Ok(command)
    }
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let mut command = args.launch.command(&Libraries::unpack()?)?;
    if args.safe {
        safe::leave_out_harmful_drivers(&mut command, args.timeout)?;
    }
    Ok(system::become_program(&mut command))
}

//! `clicd selftest`

use std::io::Write;
use std::process::{Command, ExitCode};

use anyhow::{Result, ensure};
use clicd_abi::*;
use clicd_discovery::settings;

use crate::compute::Bench;
use crate::list::Listing;
use crate::opencl::{OpenCl, call};
use crate::system;
use crate::terminal::{self, BAD, GOOD, counted, plain};
use crate::unpack::Libraries;

/// Run a vector addition on every device, through the clicd loader, and check the numbers
///
/// With no device on the machine, it round-trips a buffer through the bundled mock driver instead.
/// The exit status is 1 if any device fails.
#[derive(clap::Args)]
pub struct Args {
    /// The variables name the mock: do not fall back on it again
    #[arg(long, hide = true)]
    on_mock: bool,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let libraries = Libraries::unpack()?;
    let mut out = terminal::output_apart_from_drivers()?;
    let opencl = OpenCl::open(&libraries.loader())?;
    let (mut passed, mut failed) = (0, 0);
    for platform in opencl.platforms()? {
        let platform_name = opencl.platform_text(platform, CL_PLATFORM_NAME);
        let tested = opencl.devices(platform).map(|devices| {
            devices
                .into_iter()
                .map(|device| (opencl.device_text(device, CL_DEVICE_NAME), test(&opencl, platform, device)))
        });
        let results: Box<dyn Iterator<Item = _>> = match tested {
            Ok(results) => Box::new(results),
            Err(error) => Box::new(std::iter::once(("its devices".into(), Err(error)))),
        };
        for (device_name, result) in results {
            let subject = format!("{} / {}", plain(&platform_name), plain(&device_name));
            match &result {
                Ok(what) => writeln!(out, "{GOOD}ok{GOOD:#}      {subject}: {what}")?,
                Err(error) => writeln!(out, "{BAD}FAILED{BAD:#}  {subject}: {}", plain(&format!("{error:#}")))?,
            }
            *if result.is_ok() { &mut passed } else { &mut failed } += 1;
        }
    }
    if passed + failed == 0 {
        Listing::read(&opencl)?.write_faults(&mut out)?;
        ensure!(!args.on_mock, "the mock driver gave no device");
        writeln!(out, "No driver offers a device here (`clicd doctor` can tell why), so the mock driver stands in.")?;
        // A loader reads its variables once, so the mock needs a new process.
        let mut again = Command::new(std::env::current_exe()?);
        for variable in settings::VARIABLES.iter().filter(|it| it.selects_files && it.name != settings::CLICD_LOG_FILE)
        {
            again.env_remove(variable.name);
        }
        again.env_remove("CLICD_MOCK_PROFILE").env(settings::OCL_ICD_VENDORS, libraries.path(&clicd_bundle::MOCK));
        return Ok(system::become_program(again.args(["selftest", "--on-mock"]).stdout(out.into_inner())));
    }
    writeln!(out, "{} passed, {failed} failed.", counted(passed, "device"))?;
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Says what was checked.
fn test(opencl: &OpenCl, platform: cl_platform_id, device: cl_device_id) -> Result<&'static str> {
    // SAFETY: the platform is listed and the name is terminated.
    let mark = unsafe { call!(opencl, clGetExtensionFunctionAddressForPlatform(platform, c"clMockMark".as_ptr())) };
    let bench = Bench::new(opencl, platform, device)?;
    if !mark.is_null() {
        bench.round_trip().map(|()| "a buffer came back unchanged; the mock runs no kernels")
    } else if opencl.device_number(device, CL_DEVICE_COMPILER_AVAILABLE) == Some(0) {
        bench.round_trip().map(|()| "a buffer came back unchanged; the device has no compiler for a kernel")
    } else {
        bench.vector_addition().map(|()| "the vector addition is right")
    }
}

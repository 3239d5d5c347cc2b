//! `clicd selftest`

use std::io::Write;
use std::mem::transmute;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::ptr::null_mut;

use anyhow::{Context, Result, anyhow, ensure};
use clicd_abi::*;
use clicd_discovery::os::{self, Library};
use clicd_discovery::settings;

use crate::compute::Bench;
use crate::list::Listing;
use crate::opencl::{OpenCl, call};
use crate::system;
use crate::terminal::{self, BAD, GOOD, Output, counted, plain};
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
    let (mut passed, mut failed) = test_all(&opencl, &mut out)?;
    if passed + failed == 0 {
        Listing::read(&opencl)?.write_faults(&mut out)?;
        ensure!(!args.on_mock, "the mock driver gave no device");
        writeln!(out, "No driver offers a device here (`clicd doctor` can tell why), so the mock driver stands in.")?;
        let mock = libraries.path(&clicd_bundle::MOCK);
        if !os::is_privileged() {
            return again_on_mock(&mock, out);
        }
        writeln!(out, "This process is privileged, so the loader cannot list the mock; it routes the mock's objects.")?;
        (passed, failed) = test_all(&with_unlisted_mock(opencl, &mock)?, &mut out)?;
    }
    writeln!(out, "{} passed, {failed} failed.", counted(passed, "device"))?;
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Gives the number of devices that passed, and that failed.
fn test_all(opencl: &OpenCl, out: &mut Output) -> Result<(usize, usize)> {
    let (mut passed, mut failed) = (0, 0);
    for platform in opencl.platforms()? {
        let platform_name = opencl.platform_text(platform, CL_PLATFORM_NAME);
        let tested = opencl.devices(platform).map(|devices| {
            devices
                .into_iter()
                .map(|device| (opencl.device_text(device, CL_DEVICE_NAME), test(opencl, platform, device)))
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
    Ok((passed, failed))
}

fn again_on_mock(mock: &Path, out: Output) -> Result<ExitCode> {
    // A loader reads its variables once, so the mock needs a new process.
    let mut again = Command::new(std::env::current_exe()?);
    for variable in settings::VARIABLES.iter().filter(|it| it.selects_files && it.name != settings::CLICD_LOG_FILE) {
        again.env_remove(variable.name);
    }
    again.env_remove("CLICD_MOCK_PROFILE").env(settings::OCL_ICD_VENDORS, mock);
    Ok(system::become_program(again.args(["selftest", "--on-mock"]).stdout(out.into_inner())))
}

/// The loader's functions for objects, which need no list of platforms, and the mock's own for the rest.
fn with_unlisted_mock(mut opencl: OpenCl, mock: &Path) -> Result<OpenCl> {
    let mock = Library::open(mock).map_err(|why| anyhow!("cannot open the mock: {why}"))?;
    let list = mock.symbol(c"clIcdGetPlatformIDsKHR").context("the mock lists no platform")?;
    let mut platform = cl_platform_id::NULL;
    // SAFETY: the ICD interface gives the function this signature, and there is room for one platform.
    unsafe { transmute::<usize, entry::clIcdGetPlatformIDsKHR>(list)(1, &mut platform, null_mut()) };
    let table = os::read_words(os::read_word(platform.0.addr()).unwrap_or(0), SLOTS);
    ensure!(table.get(slot::clGetPlatformInfo).is_some_and(|it| *it != 0), "unset CLICD_MOCK_PROFILE, and try again");
    for (function, own) in FUNCTIONS.iter().zip(table).filter(|(function, _)| function.route != Route::Object) {
        // SAFETY: it is the mock's function for this slot.
        unsafe { opencl.table.addresses_mut()[function.slot] = own };
    }
    Ok(opencl)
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

//! `clicd list`

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clicd_abi::entry::CLICD_REPORT_JSON;
use clicd_abi::{c_void, cl_platform_id};
use clicd_discovery::Source;
use serde::{Deserialize, Serialize};

use crate::opencl::{OpenCl, PlatformFacts};
use crate::terminal::{self, BOLD, DOUBTFUL, plain};
use crate::unpack::Libraries;

/// Show platforms, devices and layers, where each came from, and what was skipped
///
/// This is what a program sees under the clicd loader. The drivers run in this process, so if one crashes or hangs,
/// use `clicd doctor`.
#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// The loader's own report.
#[derive(Deserialize)]
struct Report {
    loader: Loader,
    variables: Vec<Variable>,
    places: Vec<Place>,
    drivers: Vec<Entry>,
    layers: Vec<Entry>,
    platforms: Vec<ReportedPlatform>,
}

#[derive(Serialize, Deserialize)]
struct Loader {
    version: String,
    path: String,
}

#[derive(Serialize, Deserialize)]
struct Variable {
    name: String,
    value: String,
    problem: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Place {
    kind: String,
    default: bool,
    name: String,
    problem: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Origin {
    source: String,
    file: Option<String>,
    library: String,
}

#[derive(Deserialize)]
struct Entry {
    #[serde(flatten)]
    origin: Origin,
    #[serde(flatten)]
    verdict: Verdict,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Verdict {
    Skipped { code: String, reason: String },
    Loaded { index: usize, path: String, name: Option<String>, api_version: Option<u32> },
}

#[derive(Deserialize)]
struct ReportedPlatform {
    handle: usize,
    driver: usize,
    icd: u8,
}

#[derive(Serialize)]
pub struct Listing {
    schema: u32,
    loader: Loader,
    variables: Vec<Variable>,
    places: Vec<Place>,
    platforms: Vec<Platform>,
    /// The first is called first.
    layers: Vec<Layer>,
    skipped: Vec<Skipped>,
}

#[derive(Serialize)]
struct Platform {
    #[serde(flatten)]
    facts: PlatformFacts,
    #[serde(flatten)]
    origin: Origin,
    path: String,
    icd: u8,
}

#[derive(Serialize)]
struct Layer {
    name: String,
    api_version: u32,
    #[serde(flatten)]
    origin: Origin,
    path: String,
}

#[derive(Serialize)]
struct Skipped {
    kind: &'static str,
    #[serde(flatten)]
    origin: Origin,
    code: String,
    reason: String,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let mut out = terminal::output_apart_from_drivers()?;
    let listing = Listing::read(&OpenCl::open(&Libraries::unpack()?.loader())?)?;
    if args.json {
        terminal::write_json(&mut out, &listing)?;
    } else {
        listing.write_platforms(&mut out)?;
        listing.write_layers(&mut out)?;
        listing.write_faults(&mut out)?;
    }
    Ok(ExitCode::SUCCESS)
}

impl Listing {
    pub fn read(opencl: &OpenCl) -> Result<Self> {
        let report: Report = serde_json::from_slice(&opencl.ask_loader(c"clGetLoaderReportCLICD", CLICD_REPORT_JSON)?)?;
        let Report { loader, variables, places, .. } = report;
        let (mut drivers, mut layers, mut skipped) = (Vec::new(), Vec::new(), Vec::new());
        for (kind, entries) in [("driver", report.drivers), ("layer", report.layers)] {
            for Entry { origin, verdict } in entries {
                match verdict {
                    // A well-known library that is not installed was never a candidate in the user's eyes.
                    Verdict::Skipped { code, .. }
                        if code == "library-missing" && origin.source == Source::Autodetected.to_string() => {}
                    Verdict::Skipped { code, reason } => skipped.push(Skipped { kind, origin, code, reason }),
                    Verdict::Loaded { path, name: Some(name), api_version: Some(api_version), .. } => {
                        layers.insert(0, Layer { name, api_version, origin, path });
                    }
                    Verdict::Loaded { index, path, .. } => drivers.push((index, origin, path)),
                }
            }
        }
        let platform = |reported: &ReportedPlatform| {
            let driver = drivers.iter().find(|(index, ..)| *index == reported.driver);
            let (_, origin, path) = driver.cloned().context("the loader's report names an unknown driver")?;
            let facts = opencl.describe(cl_platform_id(reported.handle as *mut c_void));
            Ok(Platform { facts, origin, path, icd: reported.icd })
        };
        let platforms = report.platforms.iter().map(platform).collect::<Result<_>>()?;
        Ok(Self { schema: 1, loader, variables, places, platforms, layers, skipped })
    }

    fn write_platforms(&self, out: &mut impl Write) -> Result<()> {
        for (index, Platform { facts, origin, path, .. }) in self.platforms.iter().enumerate() {
            writeln!(out, "{BOLD}Platform {index}: {}{BOLD:#}", plain(&facts.name))?;
            writeln!(out, "  {}", plain(facts.version.trim()))?;
            writeln!(out, "  from {} -> {}", plain(&origin.source), plain(path))?;
            for (index, device) in facts.devices.iter().enumerate() {
                writeln!(out, "  Device {index}: {} ({})", plain(&device.name), device.kind)?;
            }
            if facts.devices.is_empty() {
                writeln!(out, "  {}", facts.device_error.as_deref().unwrap_or("no devices"))?;
            }
        }
        if self.platforms.is_empty() {
            writeln!(out, "{DOUBTFUL}No platforms.{DOUBTFUL:#} `clicd doctor` can tell why.")?;
        }
        Ok(())
    }

    fn write_layers(&self, out: &mut impl Write) -> Result<()> {
        let note = if self.layers.is_empty() { " none" } else { " (the first is called first)" };
        writeln!(out, "{BOLD}Layers:{BOLD:#}{note}")?;
        for Layer { name, api_version, origin, path } in &self.layers {
            let name = if name.is_empty() { "(no name)" } else { name };
            writeln!(
                out,
                "  {}, layer API {api_version}, from {} -> {}",
                plain(name),
                plain(&origin.source),
                plain(path)
            )?;
        }
        Ok(())
    }

    /// What was skipped, ignored or could not be searched.
    pub fn write_faults(&self, out: &mut impl Write) -> Result<()> {
        for Skipped { kind, origin, reason, .. } in &self.skipped {
            let library = if origin.library.is_empty() { String::new() } else { format!(" -> {}", origin.library) };
            let (source, library, reason) = (plain(&origin.source), plain(&library), plain(reason));
            writeln!(out, "{DOUBTFUL}Skipped{DOUBTFUL:#} {kind} {source}{library}: {reason}")?;
        }
        for Variable { name, value, problem } in &self.variables {
            if let Some(problem) = problem {
                writeln!(out, "{DOUBTFUL}Variable{DOUBTFUL:#} {name}={}: {problem}", plain(value))?;
            }
        }
        for Place { kind, default, name, problem } in &self.places {
            if (problem.is_some() && !default) || (kind == "driver" && self.platforms.is_empty()) {
                writeln!(out, "Searched {}: {}", plain(name), plain(problem.as_deref().unwrap_or("nothing usable")))?;
            }
        }
        Ok(())
    }
}

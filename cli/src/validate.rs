//! `clicd validate`

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clicd_expect::Expectations;
use clicd_formats::trace::json_line;
use clicd_formats::validation::{Code, Finding, Severity};
use clicd_launch::{Destination, Libraries};
use clicd_os::paths::is_same_file;
use clicd_os::text::counted;
use clicd_process::Termination;
use clicd_validate::{End, Findings, Validation, expected_code};

use crate::run::{LaunchArgs, cannot_run};
use crate::terminal;

/// Run a program and find its OpenCL mistakes, on the real device
///
/// It explains each call that fails, and finds commands that nothing orders, host memory that is
/// reused too early, and kernels that go outside their buffers or read what was never written. The
/// findings are shown when the program ends. The exit status is 1 if there is an error, and otherwise
/// the program's own.
#[derive(clap::Args)]
pub struct Args {
    /// Write the findings to a file instead of stderr
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Write the findings as JSON, one object a line
    #[arg(long)]
    json: bool,

    /// Name the first kernel that makes a NaN; this reads each launch's memory
    #[arg(long)]
    nan: bool,

    /// Check what every launch reads and writes, however long that takes
    #[arg(long)]
    thorough: bool,

    /// Put no guards around buffers, for a driver whose sub-buffers are faulty; writes outside a
    /// buffer are then found only in the launches that run again
    #[arg(long)]
    no_guards: bool,

    /// Fail if no kernel is launched, as when a program falls back to the CPU
    #[arg(long)]
    require_kernel: bool,

    /// Count the warnings with these codes as errors, such as build-failed,leak
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(Code::ALL.iter().map(|it| it.id())).try_map(code_named))]
    fail_on: Vec<Code>,

    /// Accept the known findings in this file, and fail if one of them is gone
    #[arg(long, value_name = "FILE")]
    expect: Option<PathBuf>,

    /// Write this run's errors as a file for --expect
    #[arg(long, value_name = "FILE")]
    write_expect: Option<PathBuf>,

    #[command(flatten)]
    launch: LaunchArgs,
}

fn code_named(id: String) -> Result<Code> {
    Code::named(&id).context("there is no such code")
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let libraries = Libraries::locate_for_programs()?;
    let mut command = args.launch.command(&libraries)?;
    let expectations = args
        .expect
        .as_deref()
        .map(|it| Expectations::read(it, expected_code))
        .transpose()?;
    let output = open_files(args)?;
    let validation = Validation {
        nan: args.nan,
        thorough: args.thorough,
        no_guards: args.no_guards,
        each_leak: args.fail_on.contains(&Code::Leak),
    };
    let mut shown = HashSet::new();
    let End {
        termination,
        mut findings,
    } = validation.run(&mut command, &libraries, |mut so_far| {
        // A program that hangs may have to be killed, and we with it.
        if output.is_none() && !args.json {
            so_far.add_symbols();
            let new = so_far
                .all
                .iter()
                .map(|(_, it)| it)
                .filter(|it| shown.insert(it.key()));
            write_stderr(&new.map(Finding::to_string).collect::<String>());
        }
    })?;
    let termination = match termination {
        Ok(termination) => termination,
        Err(error) => return Ok(cannot_run(&command, &error)),
    };

    findings.note_absences(args.require_kernel);
    if args.launch.uses_mock() {
        findings.note_that_no_kernel_ran();
    }
    findings.fail_on(&args.fail_on);
    let unmet = expectations
        .as_ref()
        .map(|it| findings.compare_with(it))
        .unwrap_or_default();
    findings.add_symbols();
    let show = |(process, finding): &(u32, Finding)| match args.json {
        true => json_line("finding", *process, finding),
        false if finding.severity == Severity::Known || shown.contains(&finding.key()) => {
            String::new()
        }
        false => finding.to_string(),
    };
    let text: String = findings.all.iter().map(show).collect();
    match &output {
        Some(file) => file.append(&text).inspect_err(|_| write_stderr(&text))?,
        None => write_stderr(&text),
    }
    if let Some(path) = &args.write_expect {
        fs::write(path, findings.expectations()).with_context(|| cannot_write(path))?;
    }

    // Where a check was left out or the program broke off, a known finding may only have gone unseen.
    let has_stale_lines =
        !unmet.is_empty() && !findings.is_incomplete() && termination == Termination::Exited(0);
    // With --json, stderr may be the report.
    if !args.json || output.is_some() {
        for (line, path) in unmet.iter().zip(args.expect.iter().cycle()) {
            let advice = if has_stale_lines {
                "; remove the line"
            } else {
                ", but the run was not checked whole"
            };
            terminal::tell(format_args!(
                "{}: line {}: no such finding was seen{advice}",
                path.display(),
                line.line
            ));
        }
        summarize(&findings, termination, args.output.as_deref());
    }
    Ok(
        match findings.count(Severity::Error) > 0 || has_stale_lines {
            true => ExitCode::FAILURE,
            false => termination.imitate(),
        },
    )
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// They are tried first, so that a bad path does not cost a whole run.
fn open_files(args: &Args) -> Result<Option<Destination>> {
    // The known findings stay until there are new ones to write.
    if let Some(path) = &args.write_expect {
        File::options()
            .append(true)
            .create(true)
            .open(path)
            .with_context(|| cannot_write(path))?;
    }
    let Some(path) = &args.output else {
        return Ok(None);
    };
    let mut known = args.expect.iter().chain(&args.write_expect);
    ensure!(
        !known.any(|it| is_same_file(it, path)),
        "--output names the file of known findings"
    );
    let output = Destination::open(path, None)?;
    output.start_with("")?;
    Ok(Some(output))
}

fn write_stderr(text: &str) {
    // There is nowhere left to report that stderr cannot be written.
    drop(io::stderr().write_all(text.as_bytes()));
}

fn summarize(findings: &Findings, termination: Termination, output: Option<&Path>) {
    let [errors, warnings, known] =
        [Severity::Error, Severity::Warning, Severity::Known].map(|it| findings.count(it));
    if errors + warnings == 0 {
        return;
    }
    let mut line = format!(
        "{}, {}",
        counted(errors, "error"),
        counted(warnings, "warning")
    );
    line.extend((known > 0).then(|| format!(", {known} known")));
    line.extend(output.map(|it| format!(", in {}", it.display())));
    line.extend(
        (termination != Termination::Exited(0))
            .then(|| format!("; the program ended with {termination}")),
    );
    terminal::tell(line);
}

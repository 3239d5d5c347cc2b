//! Keeping what each program was built from.

use std::sync::Arc;

use clicd_abi::*;
use clicd_formats::recording::{self as format, Blob, Program, Record, Unit};
use clicd_layer::{Call, Code};

use crate::parameters::text;
use crate::recording;
use crate::state::{ProgramData, STATE, with_program};

/// The most of a build log that is recorded, in characters.
const MAX_LOG: usize = 4000;

fn options(call: &Call<'_>) -> Option<String> {
    Some(String::from_utf8_lossy(call.options()?).into_owned())
}

/// A link's program is known from here on, since its callback may make kernels.
pub fn before_new(call: &Call<'_>) -> Option<Box<ProgramData>> {
    let mut data = ProgramData::default();
    if let Some(link_options) = options(call) {
        let inputs = call.arg("input_programs").list().handles();
        let units = inputs.filter_map(|input| with_program(input, |it| it.built.units.clone()));
        data.built = Arc::new(Program {
            units: units.flatten().collect(),
            link_options: Some(link_options),
            ..Program::default()
        });
    } else if let Some(Code::Binaries(binaries)) = call.program_code() {
        let binary = Blob::of(binaries.first()?);
        let known = STATE.with(|_, data| data.by_binary.get(&binary).cloned());
        data.is_final = known.is_some();
        // A compiled binary may be linked without a build.
        data.built = known.or_else(|| {
            Some(built(
                store(&Code::Binaries(binaries), Vec::new())?,
                String::new(),
            ))
        })?;
    }
    Some(Box::new(data))
}

fn built(code: format::Code, options: String) -> Arc<Program> {
    Arc::new(Program {
        units: vec![Unit { code, options }],
        ..Program::default()
    })
}

/// For code that is not source.
fn store(code: &Code, constants: Vec<(u32, Vec<u8>)>) -> Option<format::Code> {
    recording::with(|recording| match code {
        Code::Il(module) => Some(format::Code::Il {
            module: recording.put_code(module),
            constants,
        }),
        Code::Binaries(binaries) => {
            let binary = clicd_layer::binary_header::skip(binaries.first()?);
            Some(format::Code::Binary(recording.put_code(binary)))
        }
        _ => None,
    })
}

/// Comes before the build, whose callback may make kernels. The included files are read now, since
/// they may be temporary. It gives what the program was before.
pub fn before_build(call: &Call<'_>) -> Option<Box<ProgramData>> {
    let (handle, options) = (call.handle(ObjectKind::Program)?, options(call)?);
    if with_program(handle, |it| it.is_final)? {
        return None;
    }
    let code = match STATE.with(|objects, _| objects.source_of_build(call)) {
        Some((source, given)) => {
            let _no_cancellation = clicd_os::NoCancellation::begin();
            let (text, headers) = clicd_opencl_c::gather_includes(&source, &options, &given);
            format::Code::Source { text, headers }
        }
        None => {
            let program =
                STATE.with(|objects, _| objects.get(handle)?.details.program().cloned())?;
            store(program.code.as_deref()?, program.constants)?
        }
    };
    let data = ProgramData {
        built: built(code, options),
        ..ProgramData::default()
    };
    with_program(handle, |it| Box::new(std::mem::replace(it, data)))
}

pub fn after_build(call: &Call<'_>, earlier: Option<Box<ProgramData>>) {
    let Some(code) = call.code().filter(|code| *code != CL_SUCCESS) else {
        return;
    };
    if let Some(earlier) = earlier.filter(|_| !call.has_reached_the_compiler()) {
        with_program(call.word_at(0), |it| *it = *earlier);
    }
    let program = call
        .built_program()
        .filter(|_| call.has_reached_the_compiler());
    let log = program.and_then(|it| text(it.on(*it.devices().ok()?.first()?).log()));
    let log = log.unwrap_or_default().chars().take(MAX_LOG).collect();
    recording::write(&Record::BuildFailed { code, log });
}

pub fn after_query(call: &Call<'_>) {
    let binary = call.answered_binary().map(Blob::of);
    if let Some((binary, built)) =
        binary.zip(with_program(call.word_at(0), |it| Arc::clone(&it.built)))
    {
        STATE.with(|_, data| data.by_binary.insert(binary, built));
    }
}

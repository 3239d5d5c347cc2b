//! Programs: the driver gets the changed source and options, and the program gets its own back.

use clicd_abi::*;
use clicd_api::{Error, Ref};
use clicd_layer::{Call, Code, Outcome};
use clicd_profile::ensure;

use crate::binaries;
use crate::compiler::Compiler;
use crate::device::Device;
use crate::machine::Platform;

pub fn before_new(platform: &Platform, call: &mut Call<'_>) {
    if call.slot() == slot::clCreateProgramWithSource && !platform.compiler.changes_nothing() {
        if let Some(Code::Source(source)) = call.program_code() {
            call.set_source(&platform.compiler.source_for_driver(&source));
        }
    }
    if let Some(header) = &platform.binary_header {
        binaries::before_new(header, call);
    }
}

pub fn before_call(platform: &Platform, call: &mut Call<'_>) -> Outcome {
    if let (Some(header), slot::clGetProgramInfo, Some(CL_PROGRAM_BINARY_SIZES)) =
        (&platform.binary_header, call.slot(), call.query())
    {
        return binaries::before_size_query(header, call);
    }
    let Some(program) = call
        .object::<cl_program>()
        .filter(|_| !platform.compiler.changes_nothing())
    else {
        return Ok(());
    };
    let mut text = match (call.slot(), call.query(), call.object()) {
        (slot::clBuildProgram | slot::clCompileProgram, ..) => return before_build(platform, call),
        (slot::clGetProgramInfo, Some(CL_PROGRAM_SOURCE), _) => platform
            .compiler
            .source_for_program(&program.source().map_err(Error::code)?),
        (slot::clGetProgramBuildInfo, Some(CL_PROGRAM_BUILD_OPTIONS), Some(device)) => {
            Compiler::options_for_program(&program.on(device).options().map_err(Error::code)?)
                .into()
        }
        _ => return Ok(()),
    };
    text.push(0);
    call.answer(&text);
    Ok(())
}

pub fn after_query(platform: &Platform, call: &mut Call<'_>) {
    if let Some(header) = &platform.binary_header {
        binaries::after_query(header, call);
    }
}

/// The driver is asked, because a program may have been released and then taken from its kernel.
pub fn is_from_source(program: Ref<'_, cl_program>) -> bool {
    program.source().is_ok_and(|source| !source.is_empty())
}

fn before_build(platform: &Platform, call: &mut Call<'_>) -> Outcome {
    let program = call.object::<cl_program>();
    let Some(program) = program.filter(|it| is_from_source(*it)) else {
        return Ok(());
    };
    let mut named = call.objects();
    if named.is_empty() {
        named = program.devices().unwrap_or_default();
    }
    let devices = platform.devices_among(&named);
    let can_compile = |device: &&Device| !device.limits.lacks(CL_DEVICE_COMPILER_AVAILABLE);
    ensure(devices.iter().all(can_compile), CL_COMPILER_NOT_AVAILABLE)?;
    let source = program.source().unwrap_or_default();
    let options =
        platform
            .compiler
            .options_for_driver(&source, call.options().unwrap_or_default(), &devices);
    call.set_options(&options);
    Ok(())
}

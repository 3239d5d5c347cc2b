//! Keeping the emulated device's binaries from the real one, where programs cache them by its name.
//!
//! A kernel that was compiled without `double` would give the real device wrong results. If the name
//! may not get a mark, each binary gets a header. Only the same emulation takes that off again, and
//! the real driver refuses the binary.

use clicd_abi::*;
use clicd_api::Error;
use clicd_layer::{Call, Code, Outcome, binary_header};
use clicd_profile::{Answers, Language};

use crate::device::Device;

pub fn header(devices: &[Device]) -> Option<Vec<u8>> {
    let fingerprints: Vec<&str> = devices.iter().map(|it| it.fingerprint.as_str()).collect();
    let is_needed = devices
        .iter()
        .any(|it| passes_for_the_real_one(&it.limits.answers, &it.real));
    is_needed.then(|| binary_header::with_label(&fingerprints.join(" ")))
}

/// Whether a device has the real one's name, although its kernels are compiled otherwise.
pub fn passes_for_the_real_one(answers: &Answers, real: &Answers) -> bool {
    answers.text(CL_DEVICE_NAME) == real.text(CL_DEVICE_NAME)
        && Language::of(answers) != Language::of(real)
}

pub fn before_new(header: &[u8], call: &mut Call<'_>) {
    if let Some(Code::Binaries(given)) = call.program_code() {
        let without_header =
            |binary: &Vec<u8>| binary.strip_prefix(header).unwrap_or(binary).to_vec();
        call.set_binaries(given.iter().map(without_header).collect());
    }
}

pub fn before_size_query(header: &[u8], call: &mut Call<'_>) -> Outcome {
    let Some(program) = call.object::<cl_program>() else {
        return Ok(());
    };
    let sizes = program.binary_sizes().map_err(Error::code)?;
    let with_header = |size: usize| if size == 0 { 0 } else { header.len() + size };
    let answer: Vec<u8> = sizes
        .into_iter()
        .flat_map(|it| with_header(it).to_ne_bytes())
        .collect();
    call.answer(&answer);
    Ok(())
}

#[allow(unsafe_code)]
pub fn after_query(header: &[u8], call: &mut Call<'_>) {
    // SAFETY: the program must give each binary the room that `before_size_query` told it. Only a
    // new build changes a binary's size, and the driver's own write relies on that too.
    unsafe { call.prepend_to_answered_binaries(header) };
}

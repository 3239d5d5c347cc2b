//! Keeping the real driver's names, for programs that choose their code by the vendor.

use std::sync::LazyLock;

use clicd_abi::*;
use clicd_profile::availability::extension_of;
use clicd_profile::{Answers, KEEP_IDENTITY_VARIABLE};

const NAMES: [cl_uint; 7] = [
    CL_PLATFORM_NAME,
    CL_PLATFORM_VENDOR,
    CL_PLATFORM_ICD_SUFFIX_KHR,
    CL_DEVICE_NAME,
    CL_DEVICE_VENDOR,
    CL_DEVICE_VENDOR_ID,
    CL_DRIVER_VERSION,
];

static IS_KEPT: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os(KEEP_IDENTITY_VARIABLE).is_some_and(|it| it == "1"));

pub fn is_kept() -> bool {
    *IS_KEPT
}

/// What the profile states of a platform or a device.
pub fn as_asked_for(stated: &Answers, real: &Answers) -> Answers {
    if is_kept() {
        with_the_real_names(stated, real)
    } else {
        stated.clone()
    }
}

fn with_the_real_names(stated: &Answers, real: &Answers) -> Answers {
    let describes_the_hardware = |extension: &str| {
        let endings = ["_attribute_query", "_uuid", "_bus_info"];
        endings.iter().any(|it| extension.ends_with(it))
    };
    let mut kept = stated.clone();
    kept.by_query.retain(|query, _| {
        !NAMES.contains(query) && !extension_of(*query).is_some_and(describes_the_hardware)
    });
    // The number is a limit. The words after it name the driver, and programs look for them.
    for (query, versions) in [
        (CL_PLATFORM_VERSION, real.version().zip(stated.version())),
        (CL_DEVICE_VERSION, real.version().zip(stated.version())),
        (
            CL_DEVICE_OPENCL_C_VERSION,
            real.language_version().zip(stated.language_version()),
        ),
    ] {
        if let (Some(text), Some((own, claimed))) = (real.text(query), versions) {
            kept.set_text(query, text);
            kept.change_version(query, own, claimed);
        }
    }
    kept
}

#[test]
fn the_version_is_the_profiles_and_the_names_are_the_drivers() {
    let device = |name: &str, version: &str| {
        let mut answers = Answers::default();
        answers.set_text(CL_DEVICE_NAME, name);
        answers.set_text(CL_DEVICE_VERSION, version);
        answers
    };
    let kept = with_the_real_names(
        &device("GPU", "OpenCL 1.2 Acme"),
        &device("CPU", "OpenCL 3.0 PoCL"),
    );
    assert_eq!(kept.text(CL_DEVICE_VERSION), Some("OpenCL 1.2 PoCL"));
    assert!(!kept.has(CL_DEVICE_NAME));
}

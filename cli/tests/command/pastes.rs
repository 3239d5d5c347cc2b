//! The output of clinfo as a profile, and the profiles that were captured from Intel's driver.

use clicd_loader_tests::*;
use clicd_profile::SHIPPED;

use crate::emulation::limits;
use crate::{clicd, intel_gpu};

/// The probes in which the driver allows more than it reports, with its codes and the profile's.
#[rustfmt::skip]
const NOT_ENFORCED_BY_INTEL: [(&str, &str, &str); 6] = [
    ("sub_buffer", "ok ok", "ok MISALIGNED_SUB_BUFFER_OFFSET"),
    ("required_size", "ok INVALID_WORK_GROUP_SIZE ok", "ok INVALID_WORK_GROUP_SIZE INVALID_WORK_GROUP_SIZE"),
    ("constant_size", "ok ok", "ok OUT_OF_RESOURCES"),
    ("constant_count", "ok ok", "ok OUT_OF_RESOURCES"),
    ("argument_size", "ok ok", "ok INVALID_ARG_SIZE"),
    ("language", "ok ok ok", "ok BUILD_PROGRAM_FAILURE ok"),
];

const TWO_PLATFORMS: &str = "It fails here:
> Number of platforms 2
>   Platform Name First
>   Platform Vendor A
>   Platform Name Second
>   Platform Vendor B
>   Platform Name First
> Number of devices 1
>   Device Name Small
>   Max work group size 16
>   Platform Name Second
> Number of devices 1
>   Device Name gfx1100
>   Device Board Name (AMD) Radeon
>   Max work group size 64
>   Local memory size 655";

#[test]
fn a_device_of_a_paste_is_picked_and_what_it_lacks_is_told() {
    let machine = Machine::new();
    machine.write("paste.txt", TWO_PLATFORMS);
    for term in ["name:gfx1100", "radeon", "1"] {
        let command = format!("run --mock paste.txt --as-device {term} --");
        let run = clicd(&machine, &command).args([env!("CARGO_BIN_EXE_clicd"), "mock", "capture"]);
        let done = run.finish();
        assert!(
            done.stdout.contains("CL_DEVICE_MAX_WORK_GROUP_SIZE = 64"),
            "{}",
            done.stdout
        );
        assert!(!done.stdout.contains("Small") && !done.stdout.contains("LOCAL_MEM_SIZE = 6"));
        assert!(
            done.stderr.contains("could not read these of gfx1100"),
            "{}",
            done.stderr
        );
    }
    let stderr = clicd(&machine, "run --as paste.txt --as-device mali -- true")
        .finish()
        .stderr;
    assert!(stderr.contains("0 is Small; 1 is gfx1100"), "{stderr}");
}

#[test]
fn a_paste_is_kept_as_a_profile_that_says_the_same() {
    let machine = Machine::new();
    machine.write("paste.txt", TWO_PLATFORMS);
    let kept = clicd(&machine, "mock capture --from paste.txt")
        .finish()
        .stdout;
    assert!(
        kept.contains("CL_DEVICE_BOARD_NAME_AMD = \"Radeon\""),
        "{kept}"
    );
    machine.write("kept.toml", &kept);
    assert_eq!(
        clicd(&machine, "mock capture --from kept.toml")
            .succeed()
            .stdout,
        kept
    );
}

#[test]
fn an_empty_file_is_not_taken_for_a_device_in_silence() {
    let machine = Machine::new();
    machine.write("paste.txt", "\n");
    let done = clicd(&machine, "run --mock paste.txt -- true").succeed();
    assert!(
        done.stderr.contains("paste.txt is empty"),
        "{}",
        done.stderr
    );
}

#[test]
fn every_built_in_profile_is_listed() {
    let list = clicd(&Machine::new(), "mock list").succeed().stdout;
    let names: Vec<&str> = list
        .lines()
        .skip(1)
        .flat_map(|it| it.split(' ').next())
        .collect();
    assert_eq!(names, Vec::from_iter(SHIPPED.iter().map(|it| it.0)));
}

#[test]
#[ignore = "needs Debian 12's intel-opencl-icd and clinfo"]
fn each_form_of_clinfo_gives_back_the_drivers_answers() {
    let machine = intel_gpu::machine();
    let answers = |command: &str| -> Vec<String> {
        let printed = intel_gpu::on(&machine, "ProductFamilyOverride=dg2", command)
            .finish()
            .stdout;
        let is_a_limit = |it: &&str| {
            ["_MAX_", "_MEM_SIZE", "_FP_CONFIG"]
                .iter()
                .any(|part| it.contains(part))
        };
        let lines = printed
            .lines()
            .filter(is_a_limit)
            .filter(|it| !it.contains("_INTEL"));
        lines
            .map(|it| it.split_whitespace().collect::<Vec<_>>().join(" "))
            .collect()
    };
    let real = answers("clinfo --raw");
    assert!(real.len() > 30, "{real:?}");
    for form in ["", "--raw", "--json"] {
        let command =
            format!("clinfo {form} > paste.txt; clicd run --mock paste.txt -- clinfo --raw");
        assert_eq!(answers(&command), real, "{form}");
    }
}

#[test]
#[ignore = "needs Debian 12's intel-opencl-icd and pocl-opencl-icd"]
fn intels_profiles_have_the_limits_of_its_driver() {
    // At the other probes, the driver accepts what the specification forbids or needs a kernel to run.
    let probes = "allocation group_size item_size empty_range local_variable image_size out_of_order fp64 newer";
    let machine = intel_gpu::machine();
    machine.register("pocl", "libpocl.so.2\n");
    for (profile, hardware) in [
        (
            "intel-iris-xe",
            "ProductFamilyOverride=tgllp ForceDeviceId=9a49",
        ),
        (
            "intel-arc",
            "ProductFamilyOverride=dg2 ForceDeviceId=56a0 HardwareInfoOverride=8x4x16 HBMSizePerTileInGigabytes=16",
        ),
    ] {
        let printed = |command: &str| intel_gpu::on(&machine, hardware, command).finish().stdout;
        let codes = |flags: &str, probes: &str| {
            printed(&format!(
                "clicd run {flags} -- {} {probes}",
                limits().display()
            ))
        };
        let real = codes("--select intel", probes);
        assert!(real.contains("image_size: ok INVALID_IMAGE_SIZE"), "{real}");
        let emulated = format!("--select pocl --as {profile}");
        assert_eq!(codes(&emulated, probes), real);
        for (probe, of_driver, of_profile) in NOT_ENFORCED_BY_INTEL {
            let line = |codes: &str| format!("{probe}: {codes}\n");
            assert_eq!(codes("--select intel", probe), line(of_driver));
            assert_eq!(codes(&emulated, probe), line(of_profile));
        }

        let limits_of = |flags: &str| {
            printed(&format!(
                "clicd run {flags} -- clinfo --raw | grep -e _MAX_ -e LOCAL_MEM -e _ALIGN"
            ))
        };
        assert_eq!(
            limits_of(&format!("--mock {profile}")),
            limits_of("--select intel")
        );
    }
}

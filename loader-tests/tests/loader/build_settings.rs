//! The defaults that a packager sets when building.

use std::path::Path;
use std::process::Command;

use clicd_loader_tests::{Machine, mock};

#[test]
#[ignore = "it builds the library a second time"]
fn a_packager_sets_the_default_folders_and_the_sort() {
    let machine = Machine::with([("A", mock())]);
    machine.write(
        "more/b.icd",
        machine
            .library("B", mock().gpu())
            .as_os_str()
            .as_encoded_bytes(),
    );
    machine.write(
        "layers/x.lay",
        machine
            .layer("x", &["-DNEW"])
            .as_os_str()
            .as_encoded_bytes(),
    );
    let more = machine.root().join("more");
    let folders = [Path::new("$ORIGIN/../etc"), &machine.vendors, &more];
    let folders = std::env::join_paths(folders).unwrap();

    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("build-settings");
    let build = |sort: &str| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .args([
                "build",
                "--locked",
                "--package",
                "clicd-loader",
                "--target-dir",
            ])
            .arg(&target);
        cargo
            .env("CLICD_DEFAULT_VENDOR_PATH", &folders)
            .env("CLICD_DEFAULT_LAYER_PATH", &machine.layers);
        let done = cargo
            .env("CLICD_DEFAULT_PLATFORM_SORT", sort)
            .output()
            .unwrap();
        (
            done.status.success(),
            String::from_utf8_lossy(&done.stderr).into_owned(),
        )
    };
    let (is_built, complaint) = build("sideways");
    assert!(
        !is_built && complaint.contains("must be `devices` or `none`"),
        "{complaint}"
    );
    let (is_built, complaint) = build("none");
    assert!(is_built, "{complaint}");

    machine.use_loader(&target.join("debug/libOpenCL.so"));
    let client = |commands| {
        machine
            .client(commands)
            .unset("OCL_ICD_VENDORS")
            .unset("OPENCL_LAYER_PATH")
    };
    client("list use=A flush").expect("A B|x A.clFlush");
    client("list")
        .env("OCL_ICD_PLATFORM_SORT", "devices")
        .expect("B A");
    client("list").env("OPENCL_VENDOR_PATH", "more").expect("B");

    // The library is a link into a cache, in a prefix that only the link's place can tell.
    let driver = machine.library("C", mock());
    machine.write("an env/etc/c.icd", driver.as_os_str().as_encoded_bytes());
    let lib = machine.write("an env/lib/other", "").with_file_name("");
    std::os::unix::fs::symlink(machine.loader(), lib.join("libOpenCL.so.1")).unwrap();
    let list = || client("list").env("LD_LIBRARY_PATH", &lib);
    list().expect("C A B");
    list().env("OCL_ICD_VENDORS", "c.icd").expect("C");
    list().env("OPENCL_VENDOR_PATH", "more").expect("B");
}

//! Chooses lld. GNU ld, the default on all but x86_64, refuses symbol versions beside rustc's own
//! version script.

use std::env;
use std::path::PathBuf;
use std::process::Command;

/// What to tell the C compiler that drives the link.
pub fn arguments() -> Vec<String> {
    let is_chosen_by_the_packager =
        env::var("CARGO_ENCODED_RUSTFLAGS").is_ok_and(|flags| flags.contains("-fuse-ld="));
    if is_chosen_by_the_packager {
        return Vec::new();
    }
    let choice = "-fuse-ld=lld".to_owned();
    if let Some(folder) = toolchains_own() {
        return vec![format!("-B{}", folder.display()), choice];
    }
    // A distribution's Rust may come without one.
    if !env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .any(|folder| folder.join("ld.lld").exists())
    {
        println!(
            "cargo::error=libOpenCL is linked with lld, and neither this Rust nor PATH has it. Install the package lld, \
             or run dev/scripts/build-loader, which uses GNU ld"
        );
    }
    vec![choice]
}

fn toolchains_own() -> Option<PathBuf> {
    let sysroot = Command::new(env::var_os("RUSTC")?)
        .args(["--print", "sysroot"])
        .output()
        .ok()?
        .stdout;
    let tools = PathBuf::from(String::from_utf8(sysroot).ok()?.trim_end())
        .join("lib/rustlib")
        .join(env::var_os("HOST")?);
    Some(tools.join("bin/gcc-ld")).filter(|folder| folder.join("ld.lld").exists())
}

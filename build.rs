//! Chooses the fast path, and gives the library its SONAME and symbol versions, or on Windows its
//! version resource.

#[path = "dev/build/lld.rs"]
mod lld;
#[path = "dev/build/windows.rs"]
mod windows;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, fs};

use clicd_abi::{Exported, FUNCTIONS, Version};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(symbol_versions, assembly_fast_path)");
    let target = |key: &str| env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    if target("OS") == "linux" {
        link_for_linux();
        let is_x86_64 = target("ARCH") == "x86_64" && target("POINTER_WIDTH") == "64";
        if is_x86_64 && env::var_os("CARGO_FEATURE_PORTABLE_FAST_PATH").is_none() {
            println!("cargo::rustc-cfg=assembly_fast_path");
        }
    } else if target("OS") == "windows" {
        windows::add_version_resource();
        if target("ARCH") == "x86" && target("ENV") == "gnu" && target("ABI") != "llvm" {
            windows::decorate_import_library();
        }
    }
}

fn link_for_linux() {
    let script =
        PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("versions.map");
    let is_archive = env::var_os("CARGO_FEATURE_STATIC_ARCHIVE").is_some();
    fs::write(&script, version_script(is_archive)).expect("cannot write the version script");
    println!("cargo::rustc-cfg=symbol_versions");
    if is_archive {
        return;
    }
    let link = |argument: &str| println!("cargo::rustc-cdylib-link-arg={argument}");
    lld::arguments().iter().for_each(|argument| link(argument));
    link("-Xlinker");
    link(&format!("--version-script={}", script.display()));
    link("-Wl,-soname,libOpenCL.so.1");
    // Our tables must hold our own functions, even where another loader comes first in the process.
    link("-Wl,-Bsymbolic-functions");
}

/// Defines the version nodes. rustc's own script claims the symbols first, so `.symver` in the
/// source assigns them. An archive is linked without that script, so this one must hide the rest.
fn version_script(hides_the_rest: bool) -> String {
    let mut nodes: BTreeMap<Version, String> = BTreeMap::new();
    for function in FUNCTIONS
        .iter()
        .filter(|function| function.exported != Exported::Nowhere)
    {
        *nodes.entry(function.version).or_default() += &format!("    {};\n", function.name);
    }
    if let Some(names) = nodes.values_mut().next().filter(|_| hides_the_rest) {
        *names += "  local: *;\n";
    }
    let mut script = String::new();
    let mut parent = String::new();
    for (version, names) in nodes {
        script += &format!("OPENCL_{version} {{\n  global:\n{names}}} {parent};\n");
        parent = format!("OPENCL_{version}");
    }
    script
}

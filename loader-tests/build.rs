//! Writes what the tests derive from the API declaration, and lets `cl-sys` link against our library.

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use clicd_abi::{FUNCTIONS, Function, Parameter, Route, names};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-link-search=native={}", env::var("DEP_CLICD_BUNDLE_FOLDER")?);
    println!("cargo::rustc-env=TARGET={}", env::var("TARGET")?);
    let out = PathBuf::from(env::var("OUT_DIR")?);

    let mut calls = String::new();
    for function in FUNCTIONS.iter().filter(|function| function.route != Route::Custom) {
        writeln!(calls, "{}", sweep_entry(function))?;
    }
    fs::write(out.join("sweep.h"), calls)?;

    // opencl-sys does not have the loader's queries.
    let shared = names::ALL.iter().filter(|(_, name)| !name.starts_with("CL_ICDL_"));
    let pairs: Vec<String> = shared.map(|(ours, name)| format!("({name:?}, {ours}, {name} as i128)")).collect();
    Ok(fs::write(out.join("constants.rs"), format!("[{}]", pairs.join(",\n")))?)
}

fn c_type(parameter: &Parameter) -> &'static str {
    match parameter.fixed_bits {
        Some(32) => "uint32_t",
        Some(_) => "uint64_t",
        None => "uintptr_t",
    }
}

/// `CALL(result, name, arity, (parameter types), (arguments))`, for the macros of `c/client.c`.
fn sweep_entry(function: &Function) -> String {
    let types: Vec<&str> = function.parameters.iter().map(c_type).collect();
    let argument = |(index, c_type): (usize, &&str)| match index {
        0 => format!("HANDLE({})", i32::from(function.route == Route::Platform)),
        _ if function.has_error_parameter && index == types.len() - 1 => format!("ERROR({index})"),
        _ => format!("ARG({c_type}, {}, {index})", function.slot),
    };
    let arguments: Vec<String> = types.iter().enumerate().map(argument).collect();
    let result = match function.result {
        "cl_int" => "CODE",
        "()" => "VOID",
        _ => "POINTER",
    };
    format!("CALL({result}, {}, {}, ({}), ({}))", function.name, types.len(), types.join(", "), arguments.join(", "))
}

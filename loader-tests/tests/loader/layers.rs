//! The layer chain.

use std::fs;

use clicd_loader_tests::{Machine, Target, assert_line, mock};

use crate::dispatch::assert_sweep;

#[test]
fn files_load_by_name_then_the_list_and_the_last_is_called_first() {
    let machine = Machine::with([("A", mock())]);
    let [w, x, y, z] = ["w", "x", "y", "z"].map(|name| machine.layer(name, &["-DNEW"]));
    fs::write(
        machine.layers.join("2.lay"),
        format!("\u{feff}# second\r\n\"{}\"\r\n", x.display()),
    )
    .unwrap();
    fs::write(machine.layers.join("1.lay"), "../lib/libw.so").unwrap();
    machine
        .client("flush")
        .env_list("OPENCL_LAYERS", [&y, &z, &y, &w])
        .expect("z y x w A.clFlush");
}

#[test]
fn old_and_new_layers_work_together() {
    let machine = Machine::with([("A", mock())]);
    let layers = [
        machine.layer("x", &["-DOLD"]),
        machine.layer("y", &["-DNEW"]),
        machine.layer("z", &["-DOLD", "-DNEW"]),
    ];
    let flush = || machine.client("flush").env_list("OPENCL_LAYERS", &layers);
    flush().expect("z y x(old) A.clFlush");
    flush()
        .env("OCL_ICD_FORCE_LEGACY_TERMINATION", "1")
        .expect("z(old) x(old) A.clFlush");
}

#[test]
fn short_tables_long_tables_and_empty_slots_fall_through() {
    let machine = Machine::with([("A", mock()), ("B", mock().icd2())]);
    let layers = [
        machine.layer("x", &["-DNEW"]),
        machine.layer("y", &["-DNEW", "-DLENGTH=200"]),
    ];
    assert_sweep(
        &machine,
        machine.client("").env_list("OPENCL_LAYERS", &layers),
        "A",
        1000,
    );
    assert_sweep(
        &machine,
        machine.client("").env_list("OPENCL_LAYERS", &layers),
        "B",
        2000,
    );
}

#[test]
fn a_layer_can_hook_the_functions_that_the_loader_implements() {
    let machine = Machine::new();
    let layer = machine.layer(
        "x",
        &[
            "-DNEW",
            "-DON_INIT=table[SLOT_UNLOAD_COMPILER] = (void *)refuse",
        ],
    );
    machine.client("unload-compiler").expect("CL_SUCCESS");
    machine
        .client("unload-compiler")
        .env("OPENCL_LAYERS", layer)
        .expect("CL_INVALID_OPERATION");
}

#[test]
fn unusable_layers_are_skipped_with_a_reason() {
    let machine = Machine::with([("A", mock())]);
    let unusable = [
        ("libgone.so".into(), "No such file or directory"),
        (
            machine.layer("future", &["-DNEW", "-DAPI_VERSION=200"]),
            "API version 200",
        ),
        (
            machine.layer("fails", &["-DNEW", "-DON_INIT=return -6"]),
            "CL_OUT_OF_HOST_MEMORY",
        ),
        (machine.layer("noinit", &[]), "no clInitLayer"),
        (
            machine.layer("notable", &["-DNEW", "-DON_INIT=*table_ret = NULL"]),
            "no dispatch table",
        ),
        (machine.library("B", mock()), "no clGetLayerInfo"),
    ];
    let good = machine.layer("good", &["-DNEW", "-DNAMELESS"]);
    let run = machine.client("flush").env_list(
        "OPENCL_LAYERS",
        unusable.iter().map(|it| &it.0).chain([&good]),
    );
    let log = run.log("warn", "good A.clFlush");
    unusable
        .iter()
        .for_each(|(path, reason)| assert_line(&log, &[path.to_str().unwrap(), reason]));
}

#[test]
fn a_starting_layer_sees_the_platforms_by_either_route() {
    let machine = Machine::with([("A", mock()), ("B", mock().gpu())]);
    for function in ["target[0]", "dlsym(RTLD_DEFAULT, \"clGetPlatformIDs\")"] {
        let call =
            format!("((int (*)(uint32_t, handle *, uint32_t *)){function})(1, &first, &count)");
        let init = format!(
            "-DON_INIT=handle first; uint32_t count = 0; {call}; printf(\"%u platforms\\n\", count)"
        );
        machine
            .client("list")
            .env("OPENCL_LAYERS", machine.layer("x", &["-DNEW", &init]))
            .expect("2 platforms|B A");
    }
}

#[test]
fn a_hook_with_the_standard_name_does_not_loop() {
    let machine = Machine::with([("A", mock())]);
    machine
        .client("flush")
        .env(
            "OPENCL_LAYERS",
            machine.layer("x", &["-DNEW", "-DINTERPOSED"]),
        )
        .expect("x A.clFlush");
}

#[test]
fn layers_end_in_reverse_order_and_may_call_down_meanwhile() {
    let machine = Machine::with([("A", mock())]);
    let layers = ["x", "y"].map(|name| machine.layer(name, &["-DOLD", "-DNEW", "-DDEINIT"]));
    let flush = || machine.client("flush").env_list("OPENCL_LAYERS", &layers);
    flush().expect("y x A.clFlush|end of y: x A.clFlush|end of x: A.clFlush");
    flush()
        .env("OCL_ICD_FORCE_LEGACY_TERMINATION", "1")
        .expect("y(old) x(old) A.clFlush");
}

#[test]
fn no_call_enters_a_layer_that_has_ended() {
    let machine = Machine::with([("A", mock())]);
    let ending = machine.layer("x", &["-DNEW", "-DDEINIT"]);
    for way_down in ["-DKEEPS_TARGET", "-DCOPIES_TARGET"] {
        let layers = [
            &ending,
            &machine.layer("y", &["-DOLD", "-DCALLS_LATE", way_down]),
        ];
        let run = machine.client("flush").env_list("OPENCL_LAYERS", layers);
        // musl runs the layer's destructor before ours.
        run.expect(match Target::current().has_musl() {
            true => "y(old) x A.clFlush|late y: x A.clFlush|end of x: A.clFlush",
            false => "y(old) x A.clFlush|end of x: A.clFlush|late y: A.clFlush",
        });
    }
}

#[test]
fn a_ninth_layer_ends_only_if_nothing_above_it_can_still_call_it() {
    let machine = Machine::with([("A", mock())]);
    let mut layers: Vec<_> = (1..=9)
        .map(|name| machine.layer(&format!("l{name}"), &["-DNEW", "-DDEINIT"]))
        .collect();
    let ended = |layers: &[std::path::PathBuf]| {
        let output = machine
            .client("flush")
            .env_list("OPENCL_LAYERS", layers)
            .succeed()
            .stdout;
        output
            .lines()
            .filter_map(|line| line.strip_prefix("end of ")?.split(':').next())
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(ended(&layers), "l9 l8 l7 l6 l5 l4 l3 l2 l1");
    layers.push(machine.layer("y", &["-DOLD"]));
    assert_eq!(ended(&layers), "l8 l7 l6 l5 l4 l3 l2 l1");
}

#[test]
#[ignore = "needs localedef and the locales' sources"]
fn files_are_ordered_as_the_programs_locale_orders_them() {
    let machine = Machine::with([("A", mock())]);
    machine
        .program("localedef")
        .args(["-i", "en_US", "-f", "UTF-8", "./en_US.UTF-8"])
        .succeed();
    for (file, name) in [("a.lay", "x"), ("B.lay", "y")] {
        fs::write(
            machine.layers.join(file),
            machine.layer(name, &["-DNEW"]).to_str().unwrap(),
        )
        .unwrap();
    }
    let set_locale = [
        "-D_GNU_SOURCE=",
        "-include",
        "locale.h",
        "-DON_LOAD=setlocale(LC_ALL, \"\")",
        "-DNO_LOOKUP",
    ];
    let preload = machine.c_library("driver.c", "locale", &set_locale);
    let flush = || {
        machine
            .client("flush")
            .env("LOCPATH", machine.root())
            .env("LC_ALL", "en_US.UTF-8")
    };
    flush().expect("x y A.clFlush");
    flush().env("LD_PRELOAD", preload).expect("y x A.clFlush");
}

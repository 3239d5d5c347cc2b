//! The layer chain.

use std::fs;

use clicd_loader_tests::{Machine, assert_line, mock};

use crate::dispatch::assert_sweep;

#[test]
fn files_load_by_name_then_the_list_and_the_last_is_called_first() {
    let machine = Machine::with([("A", mock())]);
    let [w, x, y, z] = ["w", "x", "y", "z"].map(|name| machine.layer(name, &["-DNEW"]));
    fs::write(machine.layers.join("2.lay"), format!("\u{feff}# second\r\n\"{}\"\r\n", x.display())).unwrap();
    fs::write(machine.layers.join("1.lay"), "../lib/libw.so").unwrap();
    machine.client("flush").env_list("OPENCL_LAYERS", [&y, &z, &y, &w]).expect("z y x w 1046");
}

#[test]
fn old_and_new_layers_work_together() {
    let machine = Machine::with([("A", mock())]);
    let layers =
        [machine.layer("x", &["-DOLD"]), machine.layer("y", &["-DNEW"]), machine.layer("z", &["-DOLD", "-DNEW"])];
    let flush = || machine.client("flush").env_list("OPENCL_LAYERS", &layers);
    flush().expect("z y x(old) 1046");
    flush().env("OCL_ICD_FORCE_LEGACY_TERMINATION", "1").expect("z(old) x(old) 1046");
}

#[test]
fn short_tables_long_tables_and_empty_slots_fall_through() {
    let machine = Machine::with([("A", mock()), ("B", mock().icd2())]);
    let layers = [machine.layer("x", &["-DNEW"]), machine.layer("y", &["-DNEW", "-DLENGTH=200"])];
    assert_sweep(&machine, machine.client("").env_list("OPENCL_LAYERS", &layers), "A", 1000);
    assert_sweep(&machine, machine.client("").env_list("OPENCL_LAYERS", &layers), "B", 2000);
}

#[test]
fn a_layer_can_hook_the_functions_that_the_loader_implements() {
    let machine = Machine::new();
    let layer = machine.layer("x", &["-DNEW", "-DON_INIT=table[31] = (void *)getpid", "-include", "unistd.h"]);
    assert_ne!(machine.client("unload-compiler").env("OPENCL_LAYERS", layer).succeed().joined(), "0");
}

#[test]
fn unusable_layers_are_skipped_with_a_reason() {
    let machine = Machine::with([("A", mock())]);
    let unusable = [
        ("libgone.so".into(), "cannot open shared object file"),
        (machine.layer("future", &["-DNEW", "-DAPI_VERSION=200"]), "API version 200"),
        (machine.layer("fails", &["-DNEW", "-DON_INIT=return -6"]), "CL_OUT_OF_HOST_MEMORY"),
        (machine.layer("noinit", &[]), "no clInitLayer"),
        (machine.layer("notable", &["-DNEW", "-DON_INIT=*table_ret = NULL"]), "no dispatch table"),
        (machine.library("B", mock()), "no clGetLayerInfo"),
    ];
    let good = machine.layer("good", &["-DNEW", "-DNAMELESS"]);
    let run = machine.client("flush").env_list("OPENCL_LAYERS", unusable.iter().map(|it| &it.0).chain([&good]));
    let log = run.log("warn", "good 1046");
    unusable.iter().for_each(|(path, reason)| assert_line(&log, &[path.to_str().unwrap(), reason]));
}

#[test]
fn a_starting_layer_sees_the_platforms_by_either_route() {
    let machine = Machine::with([("A", mock()), ("B", mock().gpu())]);
    for function in ["target[0]", "dlsym(RTLD_DEFAULT, \"clGetPlatformIDs\")"] {
        let call = format!("((int (*)(uint32_t, handle *, uint32_t *)){function})(1, &first, &count)");
        let init = format!("-DON_INIT=handle first; uint32_t count = 0; {call}; printf(\"%u\\n\", count)");
        machine.client("list").env("OPENCL_LAYERS", machine.layer("x", &["-DNEW", &init])).expect("2|B A");
    }
}

#[test]
fn a_hook_with_the_standard_name_does_not_loop() {
    let machine = Machine::with([("A", mock())]);
    machine.client("flush").env("OPENCL_LAYERS", machine.layer("x", &["-DNEW", "-DINTERPOSED"])).expect("x 1046");
}

#[test]
fn layers_end_in_reverse_order_and_may_call_down_meanwhile() {
    let machine = Machine::with([("A", mock())]);
    let layers = ["x", "y"].map(|name| machine.layer(name, &["-DOLD", "-DNEW", "-DDEINIT"]));
    let flush = || machine.client("flush").env_list("OPENCL_LAYERS", &layers);
    flush().expect("y x 1046|end of y: x 1046|end of x: 1046");
    flush().env("OCL_ICD_FORCE_LEGACY_TERMINATION", "1").expect("y(old) x(old) 1046");
}

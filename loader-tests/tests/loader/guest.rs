//! The loader is a guest in someone else's process.

use clicd_loader_tests::{Machine, Run, compile, mock, source};

pub fn guest(machine: &Machine, case: &str) -> Run {
    machine.target_program(&compile(&source("guest.c"), &["-pthread", "-fexceptions", "-lOpenCL", "-ldl"]), case)
}

#[test]
fn first_use_may_come_before_main_or_on_a_small_stack() {
    let machine = Machine::with([("A", mock())]);
    guest(&machine, "early").env("EARLY", "1").expect("1046");
    let machine = Machine::new();
    machine.c_driver("A", &[]);
    guest(&machine, "small-stack").log("debug", "46");
}

#[test]
fn many_threads_start_the_loader_once_and_agree() {
    let slow = mock().fault("clIcdGetPlatformIDsKHR", "delay_ms = 20");
    let machine = Machine::with([("A", slow.icd2()), ("B", mock().gpu().version("1.2"))]);
    guest(&machine, "threads").expect(&(32 * 2046).to_string());
    assert_eq!(machine.calls("A").matches("clIcdGetPlatformIDsKHR").count(), 2);
}

#[test]
fn unwinding_passes_through_every_path() {
    // By the open gate, the checked path, and a layer.
    for (version, has_layer) in [("3.0", false), ("1.0", false), ("3.0", true)] {
        let machine = Machine::new();
        machine.c_driver("A", &[&format!("-DVERSION=\"{version}\"")]);
        machine.c_driver("B", &[]);
        let layers = has_layer.then(|| machine.layer("x", &["-DNEW", "-DLENGTH=SLOTS"]));
        for case in ["leave-event", "leave-context"] {
            guest(&machine, case).env_list("OPENCL_LAYERS", &layers).expect("unwound 7");
        }
    }
}

#[test]
fn cancellation_waits_until_start_up_is_over() {
    let machine = Machine::with([("A", mock()), ("B", mock().gpu())]);
    guest(&machine, "cancel-start").log("debug", "2046");
}

#[test]
fn a_forked_child_can_call_even_if_start_up_was_under_way() {
    let machine = Machine::new();
    let wait_for_fork = "-DON_LIST=static int calls; \
        if (!calls++) { fclose(fopen(\"starting\", \"w\")); while (!access(\"starting\", F_OK)) usleep(1000); }";
    machine.c_driver("A", &[]);
    guest(&machine, "fork").expect("46");
    machine.c_driver("A", &[wait_for_fork]);
    guest(&machine, "fork-during-start").expect("46");
    // qemu cannot start a thread in the child of a process that has several.
    if clicd_loader_tests::Target::current().runner.is_empty() {
        guest(&machine, "fork-during-start").env("IN_THREAD", "1").expect("46");
    }
}

#[test]
fn start_up_leaves_no_thread_descriptor_handler_variable_or_linker_error() {
    let machine = Machine::new();
    machine.c_driver("A", &[]);
    machine.register("gone", "libgone.so");
    let layers = [machine.layer("x", &["-DOLD"]), "libgone.so".into()];
    guest(&machine, "traces").env_list("OPENCL_LAYERS", layers).env("CLICD_LOG_FILE", "log").expect("x(old) 1");
}

#[test]
fn a_log_that_cannot_be_written_harms_nobody() {
    guest(&Machine::with([("A", mock())]), "broken-stderr").env("CLICD_LOG", "debug").expect("1046");
}

#[test]
fn a_program_that_takes_a_functions_address_does_not_make_a_slot_loop() {
    let machine = Machine::new();
    machine.c_driver("A", &["-DINTERPOSED"]);
    let program = compile(&source("guest.c"), &["-pthread", "-fno-pic", "-no-pie", "-lOpenCL", "-ldl"]);
    machine.target_program(&program, "address-taken").expect("46");
}

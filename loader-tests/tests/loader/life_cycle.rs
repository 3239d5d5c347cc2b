//! Exit, unloading, and two loaders in one process.

use std::fs;

use clicd_loader_tests::{Machine, Mock, Run, Target, compile, mock, source};

fn host(machine: &Machine, steps: &str) -> Run {
    machine
        .target_program(&compile(&source("host.c"), &["-ldl"]), steps)
        .env("MALLOC_PERTURB_", "165")
}

fn unloadable() -> Mock {
    mock().driver("unloadable = true")
}

/// The same for `driver.c`, which unlike the mock allocates nothing.
const UNLOADABLE: &str = "-DEXTENSIONS=\"cl_khr_icd cl_khr_icd_unloadable\"";

const USE_AND_CLOSE: &str = "open0=libOpenCL.so.1 flush0 close0 loaded=libOpenCL.so.1";

#[test]
fn layers_see_the_calls_of_exit_handlers_and_end_after_them() {
    let machine = Machine::with([("A", unloadable().icd2())]);
    machine.guest("at-exit").expect("A.clFlush|A.clFlush");
    let layer = machine.layer("x", &["-DNEW", "-DDEINIT"]);
    machine
        .guest("at-exit")
        .env("OPENCL_LAYERS", layer)
        .expect("x A.clFlush|x A.clFlush|end of x: A.clFlush");
}

#[test]
fn destructors_after_ours_reach_the_driver_even_if_first_use_was_before_main() {
    let machine = Machine::with([("A", unloadable().icd2().gpu())]);
    // A driver's destructor runs after ours; this one calls through us into the other driver.
    let late_call = "-DON_UNLOAD=handle object = NULL; \
        ((int (*)(handle, uint64_t, uint32_t, handle *, void *))dlsym(RTLD_DEFAULT, \"clGetDeviceIDs\"))(NULL, 4, 1, &object, NULL); \
        printf(\"late %s\\n\", describe(((int (*)(handle))dlsym(RTLD_DEFAULT, \"clFlush\"))(object)))";
    machine.c_driver("B", &[late_call]);
    let early = machine.c_library("early.c", "early", &["-lOpenCL"]);
    let run = || machine.client("list").env("MALLOC_PERTURB_", "165");
    run()
        .env("OCL_ICD_PLATFORM_SORT", "none")
        .expect("A B|late A.clFlush");
    run()
        .env("OCL_ICD_PLATFORM_SORT", "none")
        .env("LD_PRELOAD", early)
        .expect(match Target::current().has_musl() {
            true => "A B|late A.clFlush|A.clFlush",
            false => "A B|A.clFlush|late A.clFlush",
        });
}

#[test]
fn closing_unloads_only_drivers_that_agree() {
    let machine = Machine::with([
        ("A", mock()),
        ("B", unloadable()),
        ("C", unloadable().icd2()),
    ]);
    let steps = format!("{USE_AND_CLOSE} loaded=libA.so loaded=libB.so loaded=libC.so");
    host(&machine, &steps).expect("A.clFlush|gone|loaded|gone|gone");
    for variable in [
        "OCL_ICD_DISABLE_DYNAMIC_LIBRARY_UNLOADING",
        "OCL_ICD_FORCE_LEGACY_TERMINATION",
    ] {
        host(&machine, &steps)
            .env(variable, "1")
            .expect("A.clFlush|loaded|loaded|loaded|loaded");
    }
}

#[test]
fn the_loader_stays_while_something_holds_its_table() {
    host(&Machine::with([("A", mock().icd2())]), USE_AND_CLOSE).expect("A.clFlush|loaded");
    let machine = Machine::with([("A", mock())]);
    host(&machine, USE_AND_CLOSE)
        .env("OPENCL_LAYERS", machine.layer("x", &["-DOLD"]))
        .expect("x(old) A.clFlush|loaded");
}

#[test]
fn closing_ends_and_unloads_layers() {
    let machine = Machine::with([("A", mock())]);
    let layer = machine.layer("x", &["-DNEW", "-DDEINIT"]);
    let run =
        || host(&machine, &format!("{USE_AND_CLOSE} loaded=libx.so")).env("OPENCL_LAYERS", &layer);
    run().expect("x A.clFlush|end of x: A.clFlush|gone|gone");
    run()
        .env("OCL_ICD_DISABLE_DYNAMIC_LIBRARY_UNLOADING", "1")
        .expect("x A.clFlush|end of x: A.clFlush|gone|loaded");
}

#[test]
fn a_file_that_names_the_loader_does_not_keep_it_loaded_but_a_log_does() {
    let machine = Machine::with([("A", mock())]);
    machine.register("self", "libOpenCL.so.1");
    host(&machine, USE_AND_CLOSE).expect("A.clFlush|gone");
    host(&machine, USE_AND_CLOSE).log("debug", "A.clFlush|loaded");
}

#[test]
fn opening_and_closing_in_a_loop_leaks_nothing() {
    for flags in [&[][..], &["-DICD2"], &[UNLOADABLE], &[UNLOADABLE, "-DICD2"]] {
        let machine = Machine::with([("B", mock().platforms(0))]);
        machine.c_driver("A", flags);
        machine.register("gone", "libgone.so");
        let run = host(&machine, "loop=40").env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0");
        run.expect("A.clFlush, no leak");
    }
}

#[test]
fn closing_is_noticed_through_a_wrapper_or_a_stub_for_dlclose() {
    let machine = Machine::with([("A", unloadable())]);
    let steps = format!("{USE_AND_CLOSE} loaded=libA.so");
    let wrapper = machine.c_library("wrap_dlclose.c", "wrapper", &["-ldl"]);
    host(&machine, &steps)
        .env("LD_PRELOAD", wrapper)
        .expect("A.clFlush|gone|gone");
    let not_position_independent = compile(&source("host.c"), &["-fno-pic", "-no-pie", "-ldl"]);
    machine
        .target_program(&not_position_independent, &steps)
        .expect("A.clFlush|gone|gone");
}

#[test]
fn two_loaders_share_a_driver_whichever_closes_first() {
    for driver in [mock(), unloadable(), mock().icd2(), unloadable().icd2()] {
        let machine = Machine::with([("A", driver)]);
        fs::copy(&Target::current().loader, machine.lib.join("libsecond.so")).unwrap();
        let both = "open0=libOpenCL.so.1 open1=libsecond.so flush0 flush1";
        host(&machine, &format!("{both} close0 flush1")).expect("A.clFlush|A.clFlush|A.clFlush");
        host(&machine, &format!("{both} close1 flush0")).expect("A.clFlush|A.clFlush|A.clFlush");
    }
}

#[test]
fn a_slot_that_points_at_another_loader_goes_to_the_driver() {
    let machine = Machine::new();
    machine.c_driver("A", &["-DINTERPOSED"]);
    fs::copy(&Target::current().loader, machine.lib.join("libsecond.so")).unwrap();
    let log = host(&machine, "open0=libsecond.so flush0")
        .env("LD_PRELOAD", machine.loader())
        .log("info", "A.clFlush");
    assert!(
        !log.contains("libOpenCL.so.1"),
        "the preloaded loader was started:\n{log}"
    );
}

#[test]
fn an_object_outlives_the_loader_whose_icd2_table_it_has() {
    let machine = Machine::new();
    let flags = ["-DICD2", UNLOADABLE];
    machine.c_driver("A", &flags);
    fs::copy(&Target::current().loader, machine.lib.join("libsecond.so")).unwrap();
    host(
        &machine,
        "open0=libOpenCL.so.1 open1=libsecond.so close0 flush1",
    )
    .expect("A.clFlush");
    // This one says that it can be unloaded, and stays.
    machine.c_driver("A", &[&flags[..], &["-Wl,-z,nodelete"]].concat());
    host(&machine, &format!("{USE_AND_CLOSE} {USE_AND_CLOSE}"))
        .expect("A.clFlush|gone|A.clFlush|loaded");
}

fn plugin(machine: &Machine, flag: &str) {
    machine.c_library("plugin.c", "plugin", &[flag, "-pthread", "-lOpenCL"]);
}

#[test]
fn first_use_may_come_from_the_destructor_of_a_plugin_that_is_being_closed() {
    let machine = Machine::with([("A", mock().icd2())]);
    plugin(&machine, "-DIN_DESTRUCTOR");
    host(&machine, "peer0=libplugin.so close0").expect("A.clFlush");
}

#[test]
fn a_plugins_constructor_does_not_deadlock_with_other_threads() {
    let machine = Machine::new();
    machine.c_driver("A", &["-DVERSION=\"1.2\""]);
    plugin(&machine, "-DWAITS_FOR_WORKER");
    host(&machine, "peer0=libplugin.so").expect("A.clCreateCommandQueueWithProperties");
    plugin(&machine, "-DRACES_START_UP");
    let run = host(&machine, "peer0=libplugin.so open1=libOpenCL.so.1 flush1");
    let printed = run.env("CLICD_LOG_FILE", "log").succeed().joined();
    if Target::current().has_musl() {
        // musl holds no lock during a constructor, so start-up can finish first.
        assert!(printed.ends_with("|A.clFlush") && !printed.contains("no device"));
        return;
    }
    assert_eq!(printed, "no device|A.clFlush");
    // The constructor called three times, and only its first call waited.
    let log = fs::read_to_string(machine.root().join("log")).unwrap();
    assert_eq!(
        log.matches("warn: a library's constructor or destructor waited 2 s")
            .count(),
        1,
        "{log}"
    );
}

#[test]
fn layers_end_after_the_destructors_of_libraries_that_use_opencl() {
    let machine = Machine::with([("A", mock())]);
    let early = machine.c_library("early.c", "early", &["-lOpenCL"]);
    let run = |layer| {
        machine
            .client("")
            .env("LD_PRELOAD", &early)
            .env("OPENCL_LAYERS", layer)
    };
    run(machine.layer("x", &["-DNEW", "-DDEINIT"])).expect("x A.clFlush|end of x: A.clFlush");
    run(machine.layer(
        "y",
        &["-DNEW", "-DDEINIT", "-Wl,--no-as-needed", "-lOpenCL"],
    ))
    .expect("y A.clFlush|end of y: A.clFlush");
}

#[test]
#[ignore = "needs valgrind"]
fn start_up_use_and_unloading_are_clean_under_valgrind() {
    let machine = Machine::new();
    machine.c_driver("A", &[UNLOADABLE, "-DVERSION=\"1.2\""]);
    machine.c_driver("B", &[UNLOADABLE, "-DICD2"]);
    machine.register("gone", "libgone.so");
    let valgrind =
        machine
            .program("valgrind")
            .args(["-q", "--error-exitcode=9", "--leak-check=full"]);
    let valgrind = valgrind.arg(format!(
        "--suppressions={}",
        source("linker.supp").display()
    ));
    let run = valgrind
        .arg(compile(&source("host.c"), &["-ldl"]))
        .args(USE_AND_CLOSE.split(' ').cycle().take(8));
    let run = run.env("OPENCL_LAYERS", machine.layer("x", &["-DNEW", "-DDEINIT"]));
    run.expect(&["x A.clFlush|end of x: A.clFlush|gone"; 2].join("|"));
}

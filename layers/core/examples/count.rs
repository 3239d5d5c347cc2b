//! A whole layer, which counts each kernel's launches. Try it on any OpenCL program:
//!
//! ```sh
//! cargo build -p clicd-layer --example count
//! OPENCL_LAYERS=$PWD/target/debug/examples/libcount.so cargo run -- run --mock small-gpu -- PROGRAM
//! ```
//!
//! A loader passes over a layer that it cannot load. With the same variable, `cargo run -- list`
//! shows the layer, or why it was skipped.

use std::collections::BTreeMap;
use std::ffi::CStr;

use clicd_abi::*;
use clicd_layer::{Call, Layer, Outcome, State, Tracking};

/// By the kernel's name.
type Launches = BTreeMap<Vec<u8>, u64>;

static STATE: State<(), Launches> = State::new(Launches::new());

struct Count;

impl Layer for Count {
    const NAME: &'static CStr = c"count";
    type ObjectData = ();
    type Data = Launches;
    type Note = ();

    fn state() -> &'static State<(), Launches> {
        &STATE
    }

    fn start() -> Option<Tracking> {
        Some(Tracking::Names)
    }

    fn before(_: &mut Call<'_>, _: &mut (), _: &mut ()) -> Outcome {
        Ok(())
    }

    fn after(call: &mut Call<'_>, _: &mut ()) {
        if call.is_launch() && call.has_succeeded() {
            STATE.with(|objects, launches| {
                let kernel = objects.get(call.handle(ObjectKind::Kernel)?)?;
                let name = kernel.details.kernel()?.name.clone();
                *launches.entry(name).or_default() += 1;
                Some(())
            });
        }
    }

    fn forked() {
        STATE.with(|_, launches| launches.clear());
    }

    fn end() {
        // At exit, the thread that holds the lock may never go on.
        let launches = STATE.try_with(|_, launches| launches.clone());
        for (name, count) in launches.unwrap_or_default() {
            clicd_os::say(&format!("{}: {count}", String::from_utf8_lossy(&name)));
        }
    }
}

clicd_layer::export_layer!(Count);

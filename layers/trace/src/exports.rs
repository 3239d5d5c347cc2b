//! How a loader starts the layer.

use std::sync::Once;

use clicd_layer::{Layer, export_layer};

use crate::{hooks, life_cycle};

static LAYER: Layer = Layer {
    name: c"clicd trace",
    table: &hooks::TABLE,
    start,
};

export_layer!(LAYER);

fn start() -> bool {
    static START: Once = Once::new();
    START.call_once(life_cycle::start);
    true
}

//! Start-up: settings, drivers, layers, and then the fast path.
//!
//! A driver's or a layer's exception, and a cancellation, unwind through here to the program. The
//! next call then loads the drivers afresh if they were not all loaded, and otherwise goes on with
//! the layer that was interrupted.

use std::sync::Mutex;

use clicd_abi::DispatchTable;
use clicd_config::Settings;
use clicd_config::settings::WARNINGS_LOG_TARGET;
use clicd_discovery::report::{self, Warning};
use clicd_discovery::{Drivers, Search, log_step};
use clicd_os::{QuietLinker, catch_panics_uncancellable};

use crate::layers::Chain;
use crate::loader::Loader;
use crate::once::Once;
use crate::{LOG_TARGET, exit, fast_path, logging, state, tear_down};

static START_UP: Once = Once::new("the loader's start-up");

/// The layers that had started when an unwinding came. Starting them again would initialise them
/// twice.
static INTERRUPTED_CHAIN: Mutex<Option<Chain>> = Mutex::new(None);

/// Starts the loader, unless that is done. A driver or layer that calls back meanwhile is let
/// through.
///
/// `bottom` is what the lowest layer is to call.
#[inline]
pub fn ensure(bottom: &'static DispatchTable) {
    START_UP.run(|| start_up(bottom));
}

#[cold]
fn start_up(bottom: &'static DispatchTable) {
    let _quiet = QuietLinker::begin();
    clicd_os::with_guard(Progress::default(), |progress| {
        if state::loader().is_none() {
            load_drivers();
        }
        if let Some(loader) = state::loader() {
            if loader.chain.get().is_none() {
                start_layers(loader, bottom, &mut progress.chain);
            }
            finish(loader);
        }
        progress.is_finished = true;
    });
}

/// Saves what must survive if start-up is left by unwinding.
#[derive(Default)]
struct Progress {
    chain: Option<Chain>,
    is_finished: bool,
}

impl Drop for Progress {
    fn drop(&mut self) {
        if !self.is_finished {
            // A driver or layer that has started may hold a table with functions of ours.
            clicd_os::pin_own_module();
            if let Ok(mut saved) = INTERRUPTED_CHAIN.try_lock() {
                *saved = self.chain.take();
            }
        }
    }
}

fn load_drivers() {
    let read_and_search = || {
        let settings = Settings::from_environment();
        logging::init(&settings);
        log_settings(&settings);
        let search = Search::for_drivers_of_this_process(&settings);
        for unmatched in &search.unmatched {
            log::warn!(target: WARNINGS_LOG_TARGET, "{unmatched}");
        }
        (search, settings)
    };
    if let Some((search, settings)) = catch_panics_uncancellable(read_and_search) {
        // SAFETY: the system or the user has registered these libraries to be loaded into OpenCL
        // programs.
        let drivers = unsafe { Drivers::load(search, &settings, log_step) };
        state::publish(Loader::new(settings, drivers));
    }
}

fn log_settings(settings: &Settings) {
    log::info!(target: LOG_TARGET, "{}", report::heading(settings));
    for file in settings.files.iter().filter(|it| it.problem().is_none()) {
        log::info!(target: LOG_TARGET, "{file}");
    }
    for path in &settings.program {
        log::info!(target: LOG_TARGET, "sections know this program as {}", clicd_os::text::escape(path));
    }
    for warning in Warning::about_files(settings) {
        log::warn!(target: WARNINGS_LOG_TARGET, "{}", warning.message);
    }
    for assignment in &settings.assignments {
        if assignment.problem.is_some() {
            log::warn!(target: WARNINGS_LOG_TARGET, "{assignment}");
        } else {
            log::info!(target: LOG_TARGET, "{assignment}");
        }
    }
}

fn start_layers(loader: &Loader, bottom: &'static DispatchTable, in_progress: &mut Option<Chain>) {
    let interrupted = INTERRUPTED_CHAIN
        .try_lock()
        .ok()
        .and_then(|mut saved| saved.take());
    let chain = in_progress.insert(interrupted.unwrap_or_else(|| {
        let search = catch_panics_uncancellable(|| Search::for_layers(&loader.settings));
        Chain::new(search.unwrap_or_default(), bottom)
    }));
    if chain.layers.has_pending() {
        let router = &loader.router;
        fast_path::enable(
            &fast_path::BELOW_LAYERS,
            router.fast_path_slots(),
            router.has_icd2_platform(),
        );
        // SAFETY: the system or the user has registered these libraries to be loaded into OpenCL
        // programs.
        unsafe { chain.start_pending(&loader.settings) };
    }
    if let Some(chain) = in_progress.take() {
        drop(loader.chain.set(chain));
    }
}

fn finish(loader: &Loader) {
    fast_path::enable(
        &fast_path::FOR_EXPORTS,
        loader.router.fast_path_slots(),
        loader.router.has_icd2_platform(),
    );
    if tear_down::must_stay_loaded(loader) {
        clicd_os::pin_own_module();
    }
    exit::watch();
    if loader.loaded_platforms().is_empty() {
        log::error!(target: LOG_TARGET, "{}", report::no_platform_line(&loader.drivers));
    }
    if loader.settings.eager_sort {
        loader.sorted_platforms();
    }
}

//! What start-up found, arranged for routing, and the order of the platforms.

use std::ptr::null_mut;
use std::sync::OnceLock;

use clicd_abi::*;
use clicd_discovery::order::{self, DeviceCounts};
use clicd_discovery::platform::{ManagedTable, SLOTS_OF_ANY_ICD2_TABLE};
use clicd_discovery::report::{self, Report};
use clicd_discovery::settings::{DefaultPlatform, OCL_ICD_DEFAULT_PLATFORM};
use clicd_discovery::slots::SlotSet;
use clicd_discovery::text::Shown;
use clicd_discovery::{Driver, Drivers, Layers, Level, Log, Platform, Settings, say};

use crate::exports::routed;
use crate::life::{self, Once};

pub struct Loader {
    pub settings: Settings,
    pub log: Log,
    pub drivers: Drivers,
    pub layers: OnceLock<Layers>,
    /// The slots that are plain in every driver.
    pub plain: SlotSet,
    /// In the order of discovery.
    platforms: Vec<Listed>,
    /// Sorted.
    handles: Vec<cl_platform_id>,
    /// Sorted by address.
    tables: Vec<KnownTable>,
    ordering: Once,
    ordered: OnceLock<Vec<Listed>>,
}

#[derive(Clone, Copy)]
pub struct Listed {
    pub handle: cl_platform_id,
    driver: usize,
    platform: usize,
}

/// The table of one or more platforms of a driver.
pub struct KnownTable {
    address: usize,
    pub driver: usize,
    pub plain: SlotSet,
    /// How many slots the platform's version requires.
    pub promised_slots: usize,
    pub managed: Option<ManagedTable>,
    pub earlier_data: usize,
}

impl KnownTable {
    /// The slots for which its objects need not take the checked path.
    pub fn unchecked_slots(&self) -> SlotSet {
        match self.managed {
            None => self.plain,
            // Only the checked path knows to avoid an earlier loader's table.
            Some(_) if self.earlier_data != 0 => SlotSet::NONE,
            // A later loader may replace our table with its own, shorter one.
            Some(_) => SlotSet::below(SLOTS_OF_ANY_ICD2_TABLE),
        }
    }
}

impl Loader {
    pub fn new(settings: Settings, log: Log, drivers: Drivers) -> Self {
        let mut platforms = Vec::new();
        for (driver, loaded) in drivers.loaded.iter().enumerate() {
            let listed = |(platform, it): (usize, &Platform)| Listed { handle: it.handle, driver, platform };
            platforms.extend(loaded.platforms.iter().enumerate().map(listed));
        }
        let platform = |index: usize| &drivers.loaded[platforms[index].driver].platforms[platforms[index].platform];
        let by_handle = order::sorted(platforms.len(), &|a, b| platforms[a].handle.cmp(&platforms[b].handle));
        let mut tables: Vec<KnownTable> = Vec::with_capacity(platforms.len());
        for index in order::sorted(platforms.len(), &|a, b| platform(a).table.cmp(&platform(b).table)) {
            let Platform { table, plain_slots, version, managed_table, earlier_data, .. } = *platform(index);
            match tables.last_mut().filter(|known| known.address == table) {
                Some(known) => known.plain = known.plain.intersection(plain_slots),
                None => tables.push(KnownTable {
                    address: table,
                    driver: platforms[index].driver,
                    plain: plain_slots,
                    promised_slots: slots_of_version(version),
                    managed: managed_table,
                    earlier_data,
                }),
            }
        }
        Self {
            plain: tables.iter().map(|known| known.plain).reduce(SlotSet::intersection).unwrap_or(SlotSet::NONE),
            handles: by_handle.into_iter().map(|index| platforms[index].handle).collect(),
            tables,
            platforms,
            settings,
            log,
            drivers,
            layers: OnceLock::new(),
            ordering: Once::new(),
            ordered: OnceLock::new(),
        }
    }

    pub fn lists(&self, platform: cl_platform_id) -> bool {
        self.handles.binary_search(&platform).is_ok()
    }

    #[inline]
    pub fn known_table(&self, address: usize) -> Option<&KnownTable> {
        self.tables.get(self.tables.binary_search_by_key(&address, |known| known.address).ok()?)
    }

    /// The slots whose gates can be opened.
    pub fn ungated_slots(&self) -> SlotSet {
        self.tables.iter().map(KnownTable::unchecked_slots).reduce(SlotSet::intersection).unwrap_or(SlotSet::NONE)
    }

    pub fn has_icd2_driver(&self) -> bool {
        self.tables.iter().any(|known| known.managed.is_some())
    }

    pub fn details(&self, listed: Listed) -> Option<(&Driver, &Platform)> {
        let driver = self.drivers.loaded.get(listed.driver)?;
        Some((driver, driver.platforms.get(listed.platform)?))
    }

    pub fn is_its_drivers_only_platform(&self, platform: cl_platform_id) -> bool {
        self.drivers.loaded.iter().any(|driver| matches!(&driver.platforms[..], [only] if only.handle == platform))
    }

    /// The platforms, for uses that do not depend on their order.
    pub fn unordered(&self) -> &[Listed] {
        &self.platforms
    }

    /// The platforms in their order, which is worked out at its first use because that may initialise devices.
    /// A driver that calls back meanwhile gets the order of discovery.
    pub fn ordered(&self) -> &[Listed] {
        self.ordering.run(&|| drop(self.ordered.set(self.work_out_order())));
        self.ordered.get().unwrap_or(&self.platforms)
    }

    fn work_out_order(&self) -> Vec<Listed> {
        let entry = |it: &Listed| order::Entry { rank: self.drivers.loaded[it.driver].rank, driver: it.driver };
        let entries: Vec<order::Entry> = self.platforms.iter().map(entry).collect();
        let count = |index: usize| self.count_devices(self.platforms[index]);
        let indices = order::platforms(&entries, if self.settings.sort_by_devices { Some(&count) } else { None });
        let ordered: Vec<Listed> = indices.into_iter().map(|index| self.platforms[index]).collect();
        if self.layers.get().is_some_and(|layers| !layers.loaded.is_empty()) {
            // Drivers that initialised their devices have registered exit handlers, and layers must end before those.
            life::watch_for_exit();
        }
        for (index, (_, platform)) in ordered.iter().filter_map(|listed| self.details(*listed)).enumerate() {
            say!(self.log, Level::Info, "{}", report::platform_line(index, platform));
        }
        if let DefaultPlatform::Index(index) = self.settings.default_platform
            && index >= ordered.len()
        {
            say!(self.log, Level::Warn, "{OCL_ICD_DEFAULT_PLATFORM}: there is no platform {index}");
        }
        ordered
    }

    fn count_devices(&self, listed: Listed) -> DeviceCounts {
        if let Some((driver, platform)) = self.details(listed) {
            let library = || driver.path().into_os_string().into_encoded_bytes();
            say!(
                self.log,
                Level::Info,
                "counting the devices of \"{}\" in {}",
                Shown(&platform.name),
                Shown(&library())
            );
        }
        let count = |kind: cl_device_type| device_count(listed.handle, kind).unwrap_or(0);
        DeviceCounts {
            gpus: count(CL_DEVICE_TYPE_GPU),
            cpus: count(CL_DEVICE_TYPE_CPU),
            all: count(CL_DEVICE_TYPE_ALL),
        }
    }

    /// What a NULL platform stands for.
    pub fn null_platform(&self) -> Option<cl_platform_id> {
        let index = match self.settings.default_platform {
            DefaultPlatform::First => 0,
            DefaultPlatform::Index(index) => index,
            DefaultPlatform::None | DefaultPlatform::Unusable => return None,
        };
        self.ordered().get(index).map(|listed| listed.handle)
    }

    /// The platform for `clCreateContextFromType` where the caller names none.
    pub fn platform_for(&self, kind: cl_device_type) -> Option<cl_platform_id> {
        if !matches!(self.settings.default_platform, DefaultPlatform::First | DefaultPlatform::None) {
            return self.null_platform();
        }
        let (first, others) = self.ordered().split_first()?;
        if !others.is_empty() && matches!(device_count(first.handle, kind), Ok(0) | Err(CL_DEVICE_NOT_FOUND)) {
            for other in others {
                if let Ok(1..) = device_count(other.handle, kind) {
                    return Some(other.handle);
                }
            }
        }
        Some(first.handle)
    }

    /// The story of start-up, as text or JSON.
    pub fn report(&self, as_json: bool) -> String {
        let detailed = |listed: &Listed| Some((listed.driver, self.details(*listed)?.1));
        let no_layers = Layers::default();
        let report = Report {
            settings: &self.settings,
            drivers: &self.drivers,
            layers: self.layers.get().unwrap_or(&no_layers),
            platforms: self.ordered().iter().filter_map(detailed).collect(),
        };
        if as_json { report.json().to_string() } else { report.text().to_string() }
    }
}

fn device_count(platform: cl_platform_id, kind: cl_device_type) -> Result<cl_uint, cl_int> {
    let mut count = 0;
    // SAFETY: the platform is listed, and only the count is asked for.
    let code = unsafe { routed::clGetDeviceIDs(platform, kind, 0, null_mut(), &mut count) };
    if code == CL_SUCCESS { Ok(count) } else { Err(code) }
}

//! The platform that the program sees.

use clicd_abi::*;
use clicd_api::Ref;
use clicd_profile::queries::OfPlatform;
use clicd_profile::{self as profile, Answers, DeviceType, Outcome};

use crate::compiler::Compiler;
use crate::device::{Device, report};
use crate::{binaries, lower, real, refusals};

/// How far up a sub-device's parents are followed.
const MAX_PARTITION_DEPTH: usize = 16;

pub struct Platform {
    pub real_platform: Ref<'static, cl_platform_id>,
    pub answers: Answers,
    pub real: Answers,
    pub version: Version,
    pub devices: Vec<Device>,
    /// By slot, the error of a function that needs something which the profile takes away.
    pub refusals: [Option<cl_int>; SLOTS],
    pub compiler: Compiler,
    /// What goes before each program binary, if anything.
    pub binary_header: Option<Vec<u8>>,
    /// Whether the driver does not report a kernel's `local` variables.
    pub omits_local_variables: bool,
}

impl Platform {
    /// `notes` gains a line for each claim of the profile that the real platform cannot meet.
    pub fn new(
        described: &profile::Platform,
        real: &real::Platform,
        notes: &mut Vec<String>,
    ) -> Self {
        let paired = described.devices.iter().take(real.devices.len());
        let claims: Vec<Answers> = paired.map(|it| it.stated_within(described)).collect();
        let device = |(index, stated)| Device::new(index, stated, real, notes);
        let devices: Vec<Device> = claims.iter().enumerate().map(device).collect();
        // NVIDIA's platform lists its devices' extensions, and PoCL's does not.
        let of_devices = devices
            .iter()
            .filter_map(|it| it.limits.answers.extensions());
        let of_devices: Vec<&str> = of_devices.flatten().collect();
        let mut changes = Vec::new();
        let mut stated = described.stated();
        for list in [CL_PLATFORM_EXTENSIONS, CL_PLATFORM_EXTENSIONS_WITH_VERSION] {
            // What a device's note has left out is not told a second time.
            let is_told = |name: &str| claims.iter().any(|it| it.has_extension(name));
            stated.retain_names(list, |name| {
                !is_told(name) || of_devices.contains(&name) || real.answers.has_extension(name)
            });
        }
        let mut answers =
            lower::emulate::<OfPlatform>(&stated, &real.answers, &of_devices, &mut changes);
        for list in [CL_PLATFORM_EXTENSIONS, CL_PLATFORM_EXTENSIONS_WITH_VERSION] {
            let is_taken_away = |name: &str| devices.iter().any(|it| it.has_lost_extension(name));
            answers.retain_names(list, |name| name == "cl_khr_icd" || !is_taken_away(name));
        }
        report(
            "platform",
            real.answers.text(CL_PLATFORM_NAME),
            changes,
            notes,
        );
        Self {
            real_platform: real.platform,
            version: answers.version().unwrap_or(newest_version()),
            refusals: refusals::by_slot(&answers, &real.answers, &devices),
            compiler: Compiler::new(&devices),
            binary_header: binaries::header(&devices),
            omits_local_variables: real.omits_local_variables(),
            answers,
            real: real.answers.clone(),
            devices,
        }
    }

    pub fn devices_of_type(
        &self,
        wanted: cl_device_type,
    ) -> Outcome<Vec<Ref<'static, cl_device_id>>> {
        DeviceType::check_request(wanted)?;
        let is_wanted = |device: &&Device| {
            let answers = [&device.limits.answers, &device.real];
            let bits = answers.iter().find_map(|it| it.number(CL_DEVICE_TYPE));
            DeviceType::is_wanted(wanted, device.index, bits.unwrap_or(0))
        };
        let found = self
            .devices
            .iter()
            .filter(is_wanted)
            .map(|it| it.real_device);
        Some(found.collect::<Vec<_>>())
            .filter(|found| !found.is_empty())
            .ok_or(CL_DEVICE_NOT_FOUND)
    }

    /// The emulated device that this one is, or is a part of.
    pub fn device(&self, mut device: Ref<'_, cl_device_id>) -> Option<&Device> {
        for _ in 0..MAX_PARTITION_DEPTH {
            let found = self
                .devices
                .iter()
                .find(|it| it.real_device.handle() == device.handle());
            if found.is_some() {
                return found;
            }
            device = device.parent().ok()?;
        }
        None
    }

    /// The emulated devices among these.
    pub fn devices_among(&self, devices: &[Ref<'_, cl_device_id>]) -> Vec<&Device> {
        devices.iter().filter_map(|it| self.device(*it)).collect()
    }
}

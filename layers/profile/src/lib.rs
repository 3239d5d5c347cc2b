//! The TOML profile that describes a machine, and the limits and faults that follow from it. The
//! mock and the emulation layer share them. `docs/profiles.md` is the reference.

mod answer;
mod answers;
pub mod availability;
mod base;
pub mod cache_key;
mod error;
mod fault;
mod features;
mod files;
mod injection;
mod language;
mod launch;
mod limits;
mod memory;
mod names;
pub mod overlay;
mod properties;
pub mod queries;
mod quirks;

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::PathBuf;

use clicd_abi::*;
use serde::{Deserialize, Serialize};

pub use answer::{Answer, name_with_version, pack_version};
pub use answers::{Answers, split_names};
pub use error::Error;
pub use fault::{Action, Fault, Site};
pub use files::{SHIPPED, Source};
pub use injection::{Injector, loaders_function};
pub use language::{Language, needs_uniform_groups, requested_language};
pub use launch::{Argument, KernelNeeds};
pub use limits::{Limits, reserve};
pub use memory::Reservation;
pub use names::{Code, Slot};
pub use properties::Properties;
use queries::{OfDevice, OfPlatform};
pub use quirks::{Kind, Quirks};

/// The variable that names the profile of a mock that has none beside it.
pub const PROFILE_VARIABLE: &str = "CLICD_MOCK_PROFILE";

/// The variable that names the profile of the emulation layer.
pub const EMULATION_VARIABLE: &str = "CLICD_EMULATE_PROFILE";

/// With the value 1, the emulation leaves the real driver's names as they are.
pub const KEEP_IDENTITY_VARIABLE: &str = "CLICD_EMULATE_KEEP_IDENTITY";

/// Names a file in which the mock records its calls.
pub const RECORD_VARIABLE: &str = "CLICD_MOCK_RECORD";

/// With the value 1, lets the profile name that file.
pub const ALLOW_RECORD_VARIABLE: &str = "CLICD_MOCK_ALLOW_RECORD";

/// The most platforms of a profile, and the most devices of all its platforms together.
const MAX_ENTRIES: usize = 4096;

/// A value, or an OpenCL error.
pub type Outcome<T = ()> = Result<T, cl_int>;

pub fn ensure(condition: bool, otherwise: cl_int) -> Outcome {
    if condition { Ok(()) } else { Err(otherwise) }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    pub format: Format,
    /// The profile that this one builds on. [`Profile::read`] merges the two, and leaves `None`.
    pub base: Option<PathBuf>,
    #[serde(skip_serializing_if = "is_default")]
    pub driver: Driver,
    #[serde(skip_serializing_if = "is_default")]
    pub quirks: Quirks,
    #[serde(rename = "platform", deserialize_with = "few_platforms")]
    pub platforms: Vec<Platform>,
    #[serde(rename = "fault", skip_serializing_if = "Vec::is_empty")]
    #[serde(deserialize_with = "fault::consistent_faults")]
    pub faults: Vec<Fault>,
    #[serde(rename = "kernel", skip_serializing_if = "Vec::is_empty")]
    pub kernels: Vec<KernelOutput>,
    /// By a kernel's name, the largest work-group that it can have.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub work_group_sizes: BTreeMap<String, NonZeroU64>,
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            format: Format,
            base: None,
            driver: Driver::default(),
            quirks: Quirks::default(),
            platforms: vec![Platform::default()],
            faults: Vec::new(),
            kernels: Vec::new(),
            work_group_sizes: BTreeMap::new(),
        }
    }
}

impl Profile {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let located = |cause: toml::de::Error| Error::in_text(text, cause.message(), cause.span());
        let table = toml::de::DeTable::parse(text).map_err(located)?;
        // A later format may have keys that this one lacks, and its number is the mistake worth
        // reporting.
        if let Some(format) = table.get_ref().get("format") {
            Format::deserialize(toml::de::ValueDeserializer::from(format.clone()))
                .map_err(|cause| Error::in_text(text, cause.message(), Some(format.span())))?;
        }
        Self::deserialize(toml::de::Deserializer::from(table)).map_err(located)
    }

    pub fn to_toml(&self) -> Result<String, Error> {
        toml::to_string_pretty(self).map_err(Error::without_line)
    }
}

/// The mock keeps some kilobytes of answers for each platform and device.
fn few_platforms<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Vec<Platform>, D::Error> {
    let platforms = Vec::<Platform>::deserialize(input)?;
    let devices: usize = platforms.iter().map(|it| it.devices.len()).sum();
    if platforms.len().max(devices) > MAX_ENTRIES {
        return Err(serde::de::Error::custom(format!(
            "{} platforms with {devices} devices; the limit is {MAX_ENTRIES} of each",
            platforms.len()
        )));
    }
    Ok(platforms)
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The format's version. There is one so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "i64", into = "i64")]
pub struct Format;

impl TryFrom<i64> for Format {
    type Error = String;

    fn try_from(number: i64) -> Result<Self, String> {
        if number == 1 {
            Ok(Self)
        } else {
            Err(format!(
                "this version of clicd reads format 1, not {number}"
            ))
        }
    }
}

impl From<Format> for i64 {
    fn from(_: Format) -> Self {
        1
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Driver {
    pub icd: Icd,
    pub unloadable: bool,
    /// A file that gains a line for each call, if [`ALLOW_RECORD_VARIABLE`] allows that.
    pub record: Option<PathBuf>,
    /// Makes functions return this number plus their slot, and do nothing else.
    pub echo: Option<u16>,
}

/// The version of `cl_khr_icd`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "i64", into = "i64")]
pub enum Icd {
    #[default]
    One = 1,
    Two = 2,
}

impl TryFrom<i64> for Icd {
    type Error = String;

    fn try_from(number: i64) -> Result<Self, String> {
        match number {
            1 => Ok(Self::One),
            2 => Ok(Self::Two),
            _ => Err(format!("expected 1 or 2, not {number}")),
        }
    }
}

impl From<Icd> for i64 {
    fn from(icd: Icd) -> Self {
        icd as Self
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Platform {
    pub name: Option<String>,
    pub version: Option<String>,
    pub suffix: Option<String>,
    pub extensions: Option<String>,
    /// With `false`, the mock has no built-in answer to a query that the profile leaves out.
    pub defaults: Option<bool>,
    #[serde(skip_serializing_if = "is_default")]
    pub properties: Properties<OfPlatform>,
    #[serde(rename = "device")]
    pub devices: Vec<Device>,
}

impl Default for Platform {
    fn default() -> Self {
        Self {
            name: None,
            version: None,
            suffix: None,
            extensions: None,
            defaults: None,
            properties: Properties::default(),
            devices: vec![Device::default()],
        }
    }
}

impl Platform {
    /// The answers that the profile itself gives.
    pub fn stated(&self) -> Answers {
        let mut answers = Answers::from(self.properties.answers.clone());
        for (query, text) in [
            (CL_PLATFORM_NAME, &self.name),
            (CL_PLATFORM_VERSION, &self.version),
            (CL_PLATFORM_ICD_SUFFIX_KHR, &self.suffix),
            (CL_PLATFORM_EXTENSIONS, &self.extensions),
        ] {
            if let Some(text) = text {
                answers.set_text(query, text);
            }
        }
        answers
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Device {
    pub name: Option<String>,
    #[serde(rename = "type")]
    pub device_type: Option<DeviceType>,
    /// With `false`, the mock has no built-in answer to a query that the profile leaves out.
    pub defaults: Option<bool>,
    #[serde(skip_serializing_if = "is_default")]
    pub properties: Properties<OfDevice>,
}

impl Device {
    /// The answers that the profile itself gives.
    pub fn stated(&self) -> Answers {
        let mut answers = Answers::from(self.properties.answers.clone());
        if let Some(name) = &self.name {
            answers.set_text(CL_DEVICE_NAME, name);
        }
        if let Some(device_type) = self.device_type {
            answers.fill(CL_DEVICE_TYPE, Answer::Ulong(device_type.bit()));
        }
        answers
    }

    /// The same, with the version that the profile gives its platform unless it has its own.
    pub fn stated_within(&self, platform: &Platform) -> Answers {
        let mut answers = self.stated();
        if let Some(version) = platform.stated().get(CL_PLATFORM_VERSION) {
            if matches!(version, Answer::Text(_)) {
                answers.fill(CL_DEVICE_VERSION, version.clone());
            }
        }
        answers
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DeviceType {
    Gpu,
    Cpu,
    Accelerator,
    Custom,
}

impl DeviceType {
    pub const ALL: [Self; 4] = [Self::Gpu, Self::Cpu, Self::Accelerator, Self::Custom];

    /// Whether a request for the types `wanted` finds a device of type `bits`, which is at `index`
    /// in its platform.
    pub fn is_wanted(wanted: cl_device_type, index: usize, bits: cl_device_type) -> bool {
        bits & wanted & !CL_DEVICE_TYPE_DEFAULT != 0
            || (index == 0 && wanted & CL_DEVICE_TYPE_DEFAULT != 0)
    }

    pub fn check_request(wanted: cl_device_type) -> Outcome {
        let known = CL_DEVICE_TYPE_CUSTOM * 2 - 1;
        ensure(wanted & known != 0, CL_INVALID_DEVICE_TYPE)
    }

    pub fn bit(self) -> cl_device_type {
        match self {
            Self::Gpu => CL_DEVICE_TYPE_GPU,
            Self::Cpu => CL_DEVICE_TYPE_CPU,
            Self::Accelerator => CL_DEVICE_TYPE_ACCELERATOR,
            Self::Custom => CL_DEVICE_TYPE_CUSTOM,
        }
    }
}

/// What a launch of the named kernel leaves in one of its buffers, in place of running.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct KernelOutput {
    pub name: String,
    pub argument: u32,
    /// Repeated to the end of the buffer.
    pub words: Vec<u32>,
}

//! The platforms and devices that the profile describes, and their answers to queries.

use clicd_abi::*;
use clicd_profile::availability::has_query;
use clicd_profile::queries::{OfDevice, OfPlatform, Subject};
use clicd_profile::{self as profile, Answer, Answers, DeviceType, Icd, Kind, Limits, Profile};
use clicd_profile::{cache_key, overlay, pack_version};

use crate::tables::{Head, Tables};

pub struct Platform {
    pub head: Head,
    /// A second handle for the same platform, for the quirk `unstable_handles`.
    pub alias: Head,
    pub answers: Answers,
    pub version: Version,
    pub devices: Vec<Device>,
}

pub struct Device {
    pub head: Head,
    /// An index into the driver's platforms.
    pub platform: usize,
    device_type: cl_device_type,
    pub limits: Limits,
}

impl Platform {
    pub fn new(index: usize, profile: &Profile, tables: &Tables) -> Self {
        let described = &profile.platforms[index];
        let answers = platform_answers(described, &profile.driver);
        let device = |device: &profile::Device| Device {
            head: tables.object_head(Kind::Device, 0, &profile.quirks),
            platform: index,
            device_type: type_of(device),
            limits: Limits::new(device_answers(device, answers.text(CL_PLATFORM_VERSION))),
        };
        let devices = described.devices.iter().map(device).collect();
        let head = || tables.platform_head(&profile.quirks);
        Self {
            head: head(),
            alias: head(),
            version: answers.version().unwrap_or(newest_version()),
            answers,
            devices,
        }
    }

    pub fn handle(&self) -> cl_platform_id {
        cl_platform_id(self.head.address())
    }

    pub fn devices_of(&self, wanted: cl_device_type) -> Vec<&Device> {
        let is_wanted = |(index, device): &(usize, &Device)| {
            DeviceType::is_wanted(wanted, *index, device.device_type)
        };
        self.devices
            .iter()
            .enumerate()
            .filter(is_wanted)
            .map(|(_, device)| device)
            .collect()
    }
}

impl Device {
    pub fn handle(&self) -> cl_device_id {
        cl_device_id(self.head.address())
    }
}

fn type_of(device: &profile::Device) -> cl_device_type {
    device.device_type.unwrap_or(DeviceType::Cpu).bit()
}

/// Fills in the built-in answers to the queries that its version has. Those that repeat a string in
/// another form follow that string.
fn complete<S: Subject>(
    answers: &mut Answers,
    stated: &Answers,
    [numeric_version, extensions_with_version]: [cl_uint; 2],
    icd: Icd,
) {
    let derived = [numeric_version, extensions_with_version];
    for query in S::QUERIES {
        if query.is_core && !derived.contains(&query.number) {
            answers.fill(query.number, query.usual.clone());
        }
    }
    let claimed = answers.version().unwrap_or(Version::OLDEST);
    answers.fill(numeric_version, Answer::numeric_version(claimed));
    let versioned = |name: &str| {
        let major = if name == "cl_khr_icd" { icd as u32 } else { 1 };
        (name.to_owned(), pack_version(major, 0, 0))
    };
    let extensions = answers.extensions().unwrap_or_default();
    let list = extensions.into_iter().map(versioned).collect();
    answers.fill(extensions_with_version, Answer::Versions(list));

    let whole = answers.clone();
    let is_kept = |query: cl_uint| stated.has(query) || has_query(&whole, query);
    answers.by_query.retain(|query, _| is_kept(*query));
}

fn platform_answers(platform: &profile::Platform, driver: &profile::Driver) -> Answers {
    let stated = platform.stated();
    let mut answers = stated.clone();
    if driver.unloadable {
        answers.fill(
            CL_PLATFORM_EXTENSIONS,
            Answer::Text("cl_khr_icd cl_khr_icd_unloadable".into()),
        );
        answers.fill(CL_PLATFORM_UNLOADABLE_KHR, Answer::Bool(true));
    }
    if platform.defaults != Some(false) {
        let derived = [
            CL_PLATFORM_NUMERIC_VERSION,
            CL_PLATFORM_EXTENSIONS_WITH_VERSION,
        ];
        complete::<OfPlatform>(&mut answers, &stated, derived, driver.icd);
    }
    answers
}

fn device_answers(device: &profile::Device, platform_version: Option<&str>) -> Answers {
    let mut stated = device.stated();
    stated.fill(CL_DEVICE_TYPE, Answer::Ulong(type_of(device)));
    // Only then could a program take it for a real device.
    if stated.has(CL_DEVICE_NAME) {
        cache_key::mark(&mut stated, CL_DRIVER_VERSION, "mock");
    }
    let mut answers = stated.clone();
    if device.defaults == Some(false) {
        return answers;
    }
    if let Some(version) = platform_version {
        answers.fill(CL_DEVICE_VERSION, Answer::Text(version.to_owned().into()));
    }
    let derived = [CL_DEVICE_NUMERIC_VERSION, CL_DEVICE_EXTENSIONS_WITH_VERSION];
    complete::<OfDevice>(&mut answers, &stated, derived, Icd::One);
    if !stated.has(CL_DEVICE_GLOBAL_MEM_SIZE) {
        let largest = answers.number(CL_DEVICE_MAX_MEM_ALLOC_SIZE).unwrap_or(0);
        let enough = |total: u64| total.max(largest.saturating_mul(4));
        answers.change_number(CL_DEVICE_GLOBAL_MEM_SIZE, enough);
    }
    overlay::follow_limits(&stated, &mut answers);
    if answers.has_extension("cl_khr_fp64") {
        // What the specification requires of a device with that extension.
        answers.change_number(CL_DEVICE_DOUBLE_FP_CONFIG, |_| 0b11_1111);
        answers.change_number(CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE, |_| 1);
        answers.change_number(CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE, |_| 1);
    }
    complete_language(&mut answers, &stated);
    answers.by_query.extend(stated.by_query);
    answers
}

/// Gives the device the OpenCL C that its version calls for, where the profile names none.
fn complete_language(answers: &mut Answers, stated: &Answers) {
    let device = answers.version().unwrap_or(Version::OLDEST);
    if let Some(usual) = answers.language_version() {
        let required = match device.major {
            1 => device,
            2 => Version::new(2, 0),
            _ => usual,
        };
        if !stated.has(CL_DEVICE_OPENCL_C_VERSION) {
            answers.change_version(CL_DEVICE_OPENCL_C_VERSION, usual, required);
        }
    }
    if device.major < 3 {
        return;
    }
    let named = answers.language_version().unwrap_or(Version::new(1, 2));
    let versions = [(1, 0), (1, 1), (1, 2), (2, 0), (3, 0)]
        .into_iter()
        .filter(|&(major, minor)| major == 3 || Version::new(major, minor) <= named)
        .map(|(major, minor)| {
            (
                "OpenCL C".into(),
                pack_version(major.into(), minor.into(), 0),
            )
        });
    let has_double = answers.has_extension("cl_khr_fp64");
    let has_images = answers.number(CL_DEVICE_IMAGE_SUPPORT) == Some(1);
    let features = [
        ("int64", true),
        ("fp64", has_double),
        ("images", has_images),
    ]
    .into_iter()
    .filter(|(_, is_present)| *is_present)
    .map(|(name, _)| (format!("__opencl_c_{name}"), pack_version(3, 0, 0)));
    for (query, list) in [
        (CL_DEVICE_OPENCL_C_ALL_VERSIONS, versions.collect()),
        (CL_DEVICE_OPENCL_C_FEATURES, features.collect()),
    ] {
        if !stated.has(query) {
            answers.set(query, Answer::Versions(list));
        }
    }
}

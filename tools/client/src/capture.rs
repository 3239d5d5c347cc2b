//! Recording a machine's platforms and devices as a profile.
#![forbid(unsafe_code)]

use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use clicd_abi::*;
use clicd_api::{Cause, Error};
use clicd_profile::queries::Subject;
use clicd_profile::{Answer, Code, Device, DeviceType, Platform, Profile, Properties, cache_key};

use crate::client::{self, Client};

const PLATFORM_QUERIES: &[RangeInclusive<cl_uint>] = &[
    0x0900..=0x0909,
    0x0920..=0x0921,
    0x2036..=0x2038,
    0x2044..=0x2044,
];

/// The core's device queries and those of registered extensions. Unknown numbers are not tried,
/// since nothing says what they would disclose; nor are queries whose answers are handles or
/// pointers.
#[rustfmt::skip]
const DEVICE_QUERIES: &[RangeInclusive<cl_uint>] = &[
    0x1000..=0x1030, 0x1032..=0x1041, 0x1043..=0x1075,
    // Khronos
    0x129A..=0x129A, 0x12A9..=0x12AB, 0x12B0..=0x12B0, 0x2031..=0x2031, 0x2035..=0x2035, 0x204C..=0x204F,
    0x2052..=0x2052, 0x40E0..=0x40E0, 0x410F..=0x410F,
    // Several vendors
    0x4032..=0x4032, 0x4055..=0x4058, 0x4230..=0x4233,
    // NVIDIA
    0x4000..=0x400A,
    // AMD
    0x4030..=0x4031, 0x4033..=0x4034, 0x4036..=0x4039, 0x4040..=0x404C,
    // Intel
    0x407E..=0x407E, 0x4104..=0x4105, 0x4108..=0x4108, 0x410B..=0x410D, 0x417E..=0x417F, 0x418B..=0x418B,
    0x4190..=0x4194, 0x4211..=0x4212, 0x4250..=0x4256,
    // Arm, Imagination and Qualcomm
    0x40A0..=0x40A1, 0x40B6..=0x40B6, 0x40BF..=0x40BF, 0x40D8..=0x40D8, 0x40DA..=0x40DC, 0x41E0..=0x41E0,
    0x41E4..=0x41E4, 0x41EA..=0x41EB, 0x41EE..=0x41EE, 0x4222..=0x4222,
];

/// What tells one machine from another: UUIDs, and PCI addresses in NVIDIA's, AMD's and Khronos's
/// forms.
const IDENTIFIERS: &[cl_uint] = &[
    CL_DEVICE_UUID,
    CL_DRIVER_UUID,
    CL_DEVICE_LUID,
    0x4008,
    0x4009,
    0x400A,
    0x4037,
    0x410F,
];

pub struct Capture<'a> {
    /// Otherwise UUIDs and PCI addresses become zeros.
    pub keep_identifiers: bool,
    /// Is told of what cannot be captured.
    pub warn: &'a dyn Fn(String),
}

impl Capture<'_> {
    pub fn run(&self, client: &Client) -> Result<Profile> {
        let platforms: Vec<Platform> = client
            .platforms()?
            .into_iter()
            .map(|it| self.platform(it))
            .collect();
        ensure!(
            !platforms.is_empty(),
            "there is no platform to capture; `clicd doctor` can tell why"
        );
        Ok(Profile {
            platforms,
            ..Profile::default()
        })
    }

    fn platform(&self, platform: client::Platform) -> Platform {
        let properties = self.properties(PLATFORM_QUERIES, |query| platform.0.bytes(query));
        let devices = platform.devices().unwrap_or_else(|error| {
            (self.warn)(format!(
                "{} is captured without devices: {error}",
                platform.text(CL_PLATFORM_NAME)
            ));
            Vec::new()
        });
        let devices = devices
            .into_iter()
            .map(|device| self.device(device))
            .collect();
        Platform {
            defaults: Some(false),
            properties,
            devices,
            ..Platform::default()
        }
    }

    fn device(&self, device: client::Device) -> Device {
        let mut properties = self.properties(DEVICE_QUERIES, |query| {
            let bytes = device.device.bytes(query)?;
            Ok(if IDENTIFIERS.contains(&query) && !self.keep_identifiers {
                vec![0; bytes.len()]
            } else {
                bytes
            })
        });
        for query in [CL_DRIVER_VERSION, CL_DEVICE_NAME] {
            if let Some(Answer::Text(text)) = properties.answers.get_mut(&query) {
                *text = cache_key::unmarked(text).to_owned().into();
            }
        }
        let bits = device.number(CL_DEVICE_TYPE).unwrap_or(0);
        let device_type = DeviceType::ALL
            .into_iter()
            .find(|known| bits & known.bit() != 0);
        Device {
            name: None,
            device_type: device_type.or(Some(DeviceType::Custom)),
            defaults: Some(false),
            properties,
        }
    }

    fn properties<S: Subject>(
        &self,
        queries: &[RangeInclusive<cl_uint>],
        ask: impl Fn(cl_uint) -> clicd_api::Result<Vec<u8>>,
    ) -> Properties<S> {
        let mut properties = Properties::default();
        for query in queries.iter().cloned().flatten() {
            match ask(query) {
                Ok(bytes) => properties.insert_bytes(query, bytes),
                // The mock's own answer to a query that the profile lacks.
                Err(Error {
                    cause: Cause::Code(CL_INVALID_VALUE),
                    ..
                }) => {}
                Err(Error {
                    cause: Cause::Code(code),
                    ..
                }) => drop(properties.answers.insert(query, Answer::Error(Code(code)))),
                Err(error) => (self.warn)(format!(
                    "leaving out the {} query {query:#06X}: {error}",
                    S::NOUN
                )),
            }
        }
        properties
    }
}

//! A device that the program sees.

use std::hash::{DefaultHasher, Hash, Hasher};

use clicd_abi::*;
use clicd_api::Ref;
use clicd_profile::queries::OfDevice;
use clicd_profile::{Answer, Answers, Language, Limits, cache_key};

use crate::{binaries, identity, lower, real};

pub struct Device {
    pub real_device: Ref<'static, cl_device_id>,
    /// Its position in the platform.
    pub index: usize,
    pub limits: Limits,
    pub real: Answers,
    /// Whether any answer is not the real one.
    pub differs: bool,
    /// Stands for all that a program binary depends on: the profile and the real compiler.
    pub fingerprint: String,
    /// Whether a work-group size of the driver's own choice could be too large.
    pub has_smaller_groups: bool,
    /// Whether it has memory of its own, and the real device shares the host's.
    pub copies_host_memory: bool,
}

impl Device {
    pub fn new(
        index: usize,
        stated: &Answers,
        platform: &real::Platform,
        notes: &mut Vec<String>,
    ) -> Self {
        let real = real::device_answers(platform.devices[index]);
        // Only the embedded profile has a name for what the full profile always has.
        let is_full = real.text(CL_DEVICE_PROFILE) == Some("FULL_PROFILE");
        let also_real: &[&str] = if is_full { &["cles_khr_int64"] } else { &[] };
        let mut changes = Vec::new();
        let mut answers = lower::emulate::<OfDevice>(stated, &real, also_real, &mut changes);
        let compute_units = |answers: &Answers| answers.number(CL_DEVICE_MAX_COMPUTE_UNITS);
        if compute_units(&answers) != compute_units(&real) && can_be_partitioned(&answers) {
            // The driver would divide its own compute units, not those that the program was told of.
            answers.set(
                CL_DEVICE_PARTITION_PROPERTIES,
                Answer::Sizes(vec![0].into()),
            );
            answers.change_number(CL_DEVICE_PARTITION_MAX_SUB_DEVICES, |_| 0);
            answers.change_number(CL_DEVICE_PARTITION_AFFINITY_DOMAIN, |_| 0);
            changes.extend(can_be_partitioned(stated).then(|| "left out sub-devices".into()));
        }
        let is_version_2 = answers.version().is_some_and(|it| it.major == 2);
        if is_version_2 && !Language::of(&real).supports(Version::new(2, 0)) {
            changes.push("left out OpenCL C 2.0, and what else of OpenCL 2 it lacks".into());
        }
        report("device", real.text(CL_DEVICE_NAME), changes, notes);

        let differs = answers != real;
        let fingerprint = fingerprint(stated, &real);
        if differs {
            cache_key::mark(&mut answers, CL_DRIVER_VERSION, &fingerprint);
        }
        if binaries::passes_for_the_real_one(&answers, &real) && !identity::is_kept() {
            cache_key::mark(&mut answers, CL_DEVICE_NAME, &fingerprint);
        }
        let group_limits = [CL_DEVICE_MAX_WORK_GROUP_SIZE, CL_DEVICE_MAX_WORK_ITEM_SIZES];
        Self {
            real_device: platform.devices[index],
            index,
            has_smaller_groups: group_limits
                .iter()
                .any(|it| answers.get(*it) != real.get(*it)),
            copies_host_memory: is_discrete(stated) && !is_a_discrete_gpu(&real),
            limits: Limits::new(answers),
            real,
            differs,
            fingerprint,
        }
    }

    pub fn has_lost_extension(&self, name: &str) -> bool {
        self.real.has_extension(name) && !self.limits.answers.has_extension(name)
    }
}

fn is_discrete(answers: &Answers) -> bool {
    answers.number(CL_DEVICE_HOST_UNIFIED_MEMORY) == Some(0)
}

/// Oclgrind claims memory of its own, but it is a CPU too, and uses the host's.
fn is_a_discrete_gpu(real: &Answers) -> bool {
    is_discrete(real) && real.number(CL_DEVICE_TYPE).unwrap_or(0) & CL_DEVICE_TYPE_CPU == 0
}

pub fn can_be_partitioned(answers: &Answers) -> bool {
    let ways = answers.sizes(CL_DEVICE_PARTITION_PROPERTIES);
    ways.is_some_and(|ways| ways.iter().any(|way| *way != 0))
        && answers.number(CL_DEVICE_PARTITION_MAX_SUB_DEVICES) != Some(0)
}

fn fingerprint(stated: &Answers, real: &Answers) -> String {
    let mut hasher = DefaultHasher::new();
    env!("CARGO_PKG_VERSION").hash(&mut hasher);
    for (query, answer) in &stated.by_query {
        (query, answer.bytes()).hash(&mut hasher);
    }
    for query in [CL_DEVICE_NAME, CL_DEVICE_VERSION, CL_DRIVER_VERSION] {
        real.text(query).hash(&mut hasher);
    }
    format!("{:08x}", hasher.finish() as u32)
}

pub fn report(kind: &str, real_name: Option<&str>, changes: Vec<String>, notes: &mut Vec<String>) {
    if !changes.is_empty() {
        let name = real_name.unwrap_or("no name");
        notes.push(format!(
            "the real {kind}, {name}, cannot do all that the profile says:"
        ));
        notes.extend(changes.iter().map(|change| format!("  {change}")));
    }
}

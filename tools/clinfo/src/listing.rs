//! The platforms and devices of one run of clinfo, put together from its answers in their order.

use clicd_abi::*;
use clicd_profile::queries::{OfPlatform, Subject};
use clicd_profile::{Answer, Answers};

/// The most platforms, and the most devices of each.
pub const MAX_ENTRIES: usize = 64;

/// Every form of every version of clinfo has these, so one that is missing is worth telling.
pub const LIMITS: [cl_uint; 10] = [
    CL_DEVICE_MAX_COMPUTE_UNITS,
    CL_DEVICE_MAX_WORK_ITEM_SIZES,
    CL_DEVICE_MAX_WORK_GROUP_SIZE,
    CL_DEVICE_GLOBAL_MEM_SIZE,
    CL_DEVICE_MAX_MEM_ALLOC_SIZE,
    CL_DEVICE_MEM_BASE_ADDR_ALIGN,
    CL_DEVICE_LOCAL_MEM_SIZE,
    CL_DEVICE_MAX_CONSTANT_ARGS,
    CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE,
    CL_DEVICE_MAX_PARAMETER_SIZE,
];

#[derive(Default)]
pub struct Device {
    pub answers: Answers,
    /// The queries that have a line with no usable value.
    pub unread: Vec<cl_uint>,
}

impl Device {
    pub fn has_limits(&self) -> bool {
        LIMITS.iter().any(|it| self.answers.has(*it))
    }

    fn has_seen(&self, query: cl_uint) -> bool {
        self.answers.has(query) || self.unread.contains(&query)
    }
}

#[derive(Default)]
pub struct Platform {
    pub answers: Answers,
    pub devices: Vec<Device>,
    /// How many devices the output announces.
    pub announced_devices: Option<usize>,
}

#[derive(Default)]
pub struct Listing {
    pub platforms: Vec<Platform>,
    pub announced_platforms: Option<usize>,
    /// The platform whose devices are being listed.
    open: Option<usize>,
}

impl Listing {
    /// `None` is a value that could not be read.
    pub fn add(&mut self, query: cl_uint, answer: Option<Answer>) {
        if self.is_too_large() {
            return;
        }
        if OfPlatform::numbered(query).is_some() {
            self.add_to_platform(query, answer);
        } else {
            self.add_to_device(query, answer);
        }
    }

    /// The tools differ in what they print first, so a query that comes again begins the next.
    fn add_to_platform(&mut self, query: cl_uint, answer: Option<Answer>) {
        let is_next = |it: &Platform| it.answers.has(query) || it.announced_devices.is_some();
        if self.open.take().is_some() || self.platforms.last().is_none_or(is_next) {
            self.platforms.push(Platform::default());
        }
        if let (Some(platform), Some(answer)) = (self.platforms.last_mut(), answer) {
            platform.answers.set(query, answer);
        }
    }

    fn add_to_device(&mut self, query: cl_uint, answer: Option<Answer>) {
        if self.open.is_none() {
            self.begin_devices(None);
        }
        let Some(platform) = self.open.and_then(|it| self.platforms.get_mut(it)) else {
            return;
        };
        let comes_once =
            [CL_DEVICE_NAME, CL_DEVICE_TYPE].contains(&query) || LIMITS.contains(&query);
        let is_next = |it: &Device| comes_once && it.has_seen(query);
        if platform.devices.last().is_none_or(is_next) {
            platform.devices.push(Device::default());
        }
        if let Some(device) = platform.devices.last_mut().filter(|it| !it.has_seen(query)) {
            match answer {
                Some(answer) => device.answers.set(query, answer),
                None => device.unread.push(query),
            }
        }
    }

    /// Text describes all platforms first. It then repeats each one's name above its devices.
    pub fn begin_devices(&mut self, announced: Option<usize>) {
        if self.is_too_large() {
            return;
        }
        if self.open.is_some() || self.platforms.is_empty() {
            self.platforms.push(Platform::default());
        }
        let mut open = self.platforms.len() - 1;
        let heading = &self.platforms[open].answers;
        let name = heading.text(CL_PLATFORM_NAME).unwrap_or_default();
        let find = |is_meant: &dyn Fn(&str) -> bool| {
            self.platforms[..open].iter().position(|it| {
                let has_no_devices_yet = it.announced_devices.is_none() && it.devices.is_empty();
                has_no_devices_yet && it.answers.text(CL_PLATFORM_NAME).is_some_and(is_meant)
            })
        };
        // A heading that was wrapped has only the start of the name.
        let described = find(&|it| it == name).or_else(|| find(&|it| it.starts_with(name)));
        if let Some(described) =
            described.filter(|_| heading.by_query.len() == 1 && !name.is_empty())
        {
            self.platforms.pop();
            open = described;
        }
        self.platforms[open].announced_devices = announced;
        self.open = Some(open);
    }

    /// JSON lists the devices by the position of their platform.
    pub fn begin_devices_at(&mut self, position: usize) {
        while self.platforms.len() <= position.min(MAX_ENTRIES + 1) {
            self.platforms.push(Platform::default());
        }
        self.open = Some(position);
    }

    pub fn forget_lists_with_versions(&mut self) {
        for platform in &mut self.platforms {
            let of_devices = platform.devices.iter_mut().map(|it| &mut it.answers);
            for answers in of_devices.chain([&mut platform.answers]) {
                answers
                    .by_query
                    .retain(|_, it| !matches!(it, Answer::Versions(_)));
            }
        }
    }

    fn devices(&self) -> impl Iterator<Item = &Device> {
        self.platforms.iter().flat_map(|it| &it.devices)
    }

    pub fn has_devices(&self) -> bool {
        self.devices().next().is_some()
    }

    pub fn has_limits(&self) -> bool {
        self.devices().any(Device::has_limits)
    }

    pub fn is_empty(&self) -> bool {
        self.platforms.is_empty() && self.announced_platforms.is_none()
    }

    pub fn is_too_large(&self) -> bool {
        // One more platform is the heading of a list of devices.
        self.platforms.len() > MAX_ENTRIES + 1
            || self
                .platforms
                .iter()
                .any(|it| it.devices.len() > MAX_ENTRIES)
    }

    /// Greater for a listing that says more.
    pub fn weight(&self) -> (bool, usize, bool) {
        let answers = self.devices().map(|it| it.answers.by_query.len()).sum();
        (self.has_limits(), answers, !self.is_empty())
    }
}

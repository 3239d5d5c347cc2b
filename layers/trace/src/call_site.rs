//! Where in the program an object was made.

use std::collections::BTreeMap;
use std::sync::Mutex;

use clicd_os::text::escape;
use clicd_os::{FunctionPtr, module_of, module_path, offset_in_module, own_function};

use crate::sync::{lock, lock_without_waiting_long};

/// Enough to get past the frames of the tracer and the loader.
const RECORDED_FRAMES: usize = 14;

/// One would often show only a binding's constructor.
const SHOWN_FRAMES: usize = 3;

const MAX_SITES: usize = 8192;

type Stack = [usize; RECORDED_FRAMES];

static SITES: Mutex<BTreeMap<Stack, CallSite>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallSite(u16);

impl CallSite {
    pub const UNKNOWN: Self = Self(0);

    /// Walks the stack, which takes a few microseconds.
    pub fn current() -> Self {
        let mut callers = [None; RECORDED_FRAMES];
        clicd_os::callers(&mut callers);
        let stack = callers.map(FunctionPtr::address_or_zero);
        let mut sites = lock(&SITES);
        match (sites.get(&stack), sites.len()) {
            (Some(site), _) => *site,
            (None, MAX_SITES..) => Self::UNKNOWN,
            (None, count) => *sites.entry(stack).or_insert(Self(count as u16 + 1)),
        }
    }
}

/// The frames of the wanted sites, as `file+0x1234`. Looking them up takes the dynamic linker's
/// lock, so it waits until the process ends.
pub fn take_frames(is_wanted: impl Fn(CallSite) -> bool) -> BTreeMap<CallSite, Vec<String>> {
    let sites = lock_without_waiting_long(&SITES).map(|mut sites| std::mem::take(&mut *sites));
    let wanted = sites
        .into_iter()
        .flatten()
        .filter(|(_, site)| is_wanted(*site));
    wanted.map(|(stack, site)| (site, frames(stack))).collect()
}

fn frames(stack: Stack) -> Vec<String> {
    let is_in = |code: FunctionPtr, prefix: &str| {
        let path = module_path(code).unwrap_or_default();
        let name = path.file_name().unwrap_or_default();
        name.as_encoded_bytes().starts_with(prefix.as_bytes())
    };
    let tracer = module_of(own_function());
    stack
        .into_iter()
        .filter_map(FunctionPtr::from_address)
        .skip_while(|code| module_of(*code) == tracer || is_in(*code, "libOpenCL"))
        .take_while(|code| !is_in(*code, "libc.so"))
        .take(SHOWN_FRAMES)
        .map(|code| match (module_path(code), offset_in_module(code)) {
            (Some(path), Some(offset)) => format!("{}+{offset:#x}", escape(&path)),
            _ => format!("{:#x}", code.address()),
        })
        .collect()
}

//! The mark that keeps a stand-in's program binaries apart from those of the real device.
//!
//! Programs put `CL_DRIVER_VERSION` or `CL_DEVICE_NAME` into the key of their caches. The mark goes
//! at the end, where programs that read a version's numbers do not look.

use clicd_abi::cl_uint;

use crate::Answers;

const OPENING: &str = " (clicd ";

pub fn mark(answers: &mut Answers, query: cl_uint, label: &str) {
    if let Some(text) = answers.text(query) {
        let marked = format!("{text}{OPENING}{label})");
        answers.set_text(query, &marked);
    }
}

pub fn unmarked(text: &str) -> &str {
    text.split_once(OPENING).map_or(text, |parts| parts.0)
}

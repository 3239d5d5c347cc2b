//! Lines that a mail program or a terminal has wrapped. The first line of a list would read as a
//! shorter list, and the device would silently lose features.

use clicd_abi::*;

use crate::lines::unquoted;
use crate::values;

pub const NOTE: &str = "its long lines were wrapped, so the lists with versions were not read, and \
                        a text may be cut short. Ask for the output as a file";

/// The list of extensions is the longest line, and the only one that has nothing but their names.
pub fn is_wrapped(text: &str) -> bool {
    text.lines().map(unquoted).any(|line| {
        let names = line.split(' ').filter(|it| starts_a_name(it));
        !line.starts_with("CL_") && has_only_names(&line) && names.count() >= 2
    })
}

/// For a line without a label that continues the value of `query`, what goes between the two.
///
/// `was_split` says that an earlier line of the value has ended within a word.
pub fn separator(query: cl_uint, line: &str, was_split: bool) -> Option<&'static str> {
    if ![CL_PLATFORM_EXTENSIONS, CL_DEVICE_EXTENSIONS].contains(&query) {
        let first = line.split([' ', ',']).find(|it| !it.is_empty())?;
        return values::is_a_word_of(query, first).then_some(" ");
    }
    if !has_only_names(line) {
        return None;
    }
    if starts_a_name(line) {
        return Some(" ");
    }
    // One plain word could be the message's own.
    let is_plain = line.chars().all(char::is_alphabetic);
    (was_split || !is_plain).then_some("")
}

/// The first word may be the end of a name, and the last may be its first letters.
fn has_only_names(line: &str) -> bool {
    let is_a_name = |word: &str| starts_a_name(word) || "cles_".starts_with(word);
    !line.is_empty()
        && line
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || " _".contains(c))
        && line.split(' ').skip(1).all(is_a_name)
}

fn starts_a_name(word: &str) -> bool {
    word.starts_with("cl_") || word.starts_with("cles_")
}

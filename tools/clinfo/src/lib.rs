//! Reads the output of `clinfo`, as people paste it into a report, and makes a profile of it.
//!
//! `lines` reads the plain and `--raw` forms and that of AMD's tool, and `json` reads `--json`.
//! Both fill a `Listing`, which `profile` turns into a profile. A value that cannot be read is left
//! out and named, and is never guessed.
#![forbid(unsafe_code)]

mod json;
mod labels;
mod lines;
mod listing;
mod profile;
#[cfg(test)]
mod tests;
mod values;
mod wrapping;

use clicd_profile::Profile;

#[derive(Debug, PartialEq)]
pub struct Paste {
    pub profile: Profile,
    /// What could not be read. The text may hold control characters.
    pub notes: Vec<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Error {
    /// Nothing in the text is known from clinfo.
    NotClinfo,
    NoDevice,
    OnlyNames,
    TooMany,
}

impl std::fmt::Display for Error {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::NotClinfo => out.write_str("this is not the output of clinfo"),
            Self::NoDevice => out.write_str(
                "this output of clinfo shows no device. Either it is cut short, or that machine \
                 has none, and `clicd doctor` tells why when it is run there",
            ),
            Self::OnlyNames => out.write_str(
                "this output of clinfo names devices, but gives none of their limits. Ask for the \
                 whole output of `clinfo`, without `-l`",
            ),
            Self::TooMany => write!(
                out,
                "this output of clinfo has more than {} platforms or devices",
                listing::MAX_ENTRIES
            ),
        }
    }
}

impl std::error::Error for Error {}

pub fn read(text: &str) -> Result<Paste, Error> {
    // A prompt or `grep` may have coloured it.
    let text = &anstream::adapter::strip_str(text).to_string();
    let mut listings = lines::read(text);
    listings.push(json::read(text));
    // A message may quote a few lines beside the whole output, or hold the outputs of two runs.
    let with_limits = listings.iter().filter(|it| it.has_limits()).count();
    let is_short_list = text.contains("Platform #0: ");
    let most_complete = listings.into_iter().rev().max_by_key(|it| it.weight());
    let mut listing = most_complete.unwrap_or_default();
    if listing.is_too_large() {
        return Err(Error::TooMany);
    }
    if !listing.has_limits() {
        return Err(if listing.has_devices() || text.contains("-- Device #0") {
            Error::OnlyNames
        } else if is_short_list || !listing.is_empty() {
            Error::NoDevice
        } else {
            Error::NotClinfo
        });
    }
    let is_wrapped = wrapping::is_wrapped(text);
    if is_wrapped {
        listing.forget_lists_with_versions();
    }
    let mut paste = profile::of(listing);
    if is_wrapped {
        paste.notes.insert(0, wrapping::NOTE.into());
    }
    if with_limits > 1 {
        let note = "it holds several outputs of clinfo, and the most complete one was read";
        paste.notes.insert(0, note.into());
    }
    Ok(paste)
}

//! The forms that have a label and a value on each line: plain, `--raw` and that of AMD's tool.

use clicd_abi::*;
use clicd_profile::Answer;

use crate::labels::{self, Row};
use crate::listing::{Listing, MAX_ENTRIES};
use crate::values::{self, NOTHING};
use crate::wrapping;

/// A value that takes several lines. It counts only once another label shows that it is whole.
enum Pending {
    Bits { query: cl_uint, bits: Option<u64> },
    Versions(cl_uint, Vec<(String, u32)>),
    Axes(Vec<Option<u64>>),
}

#[derive(Default)]
struct Reader {
    finished: Vec<Listing>,
    listing: Listing,
    pending: Option<Pending>,
    has_ended: bool,
}

/// A listing for each run of clinfo in the text.
pub fn read(text: &str) -> Vec<Listing> {
    let mut reader = Reader::default();
    let lines = whole_lines(text);
    for (index, line) in lines.iter().enumerate() {
        let may_be_cut = index + 1 == lines.len() && !text.ends_with(['\n', '\r']);
        reader.read_line(line, may_be_cut);
    }
    reader.finished.push(reader.listing);
    reader.finished
}

/// Each without its marks, and joined with the lines that continue its value.
fn whole_lines(text: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    let (mut open_query, mut was_split) = (None, false);
    for line in text.lines().flat_map(|it| it.split('\r')).map(unquoted) {
        // `--raw` and `--prop` put the platform and the device before each line.
        let tagged = line.strip_prefix('[').and_then(|it| it.split_once("] "));
        let line = tagged.map_or(&*line, |(_, rest)| rest);
        let row = split(line).map(|(row, _)| row);
        let continued = open_query.filter(|_| row.is_none());
        let separator = continued.and_then(|query| wrapping::separator(query, line, was_split));
        if let (Some(separator), Some(last)) = (separator, lines.last_mut()) {
            last.extend([separator, line]);
            was_split |= separator.is_empty();
            continue;
        }
        open_query = match row {
            Some(Row::Value(query)) => Some(query),
            _ => None,
        };
        was_split = false;
        lines.push(line.into());
    }
    lines
}

fn split(line: &str) -> Option<(Row, &str)> {
    split_raw(line).or_else(|| labels::split(line))
}

/// Without the marks of a mail or of Markdown around it, and with single spaces.
pub fn unquoted(line: &str) -> String {
    let is_mark = |c: char| c.is_whitespace() || ">|`*'\u{feff}".contains(c);
    let words: Vec<&str> = line.trim_matches(is_mark).split_whitespace().collect();
    words.join(" ")
}

/// A line of `--raw`, such as `[NV/0] CL_DEVICE_NAME ...`.
fn split_raw(line: &str) -> Option<(Row, &str)> {
    let (name, value) = line.split_once(' ').unwrap_or((line, ""));
    // With `=` it is a line of a profile, whose own mistake must be told.
    (name.starts_with("CL_") && !value.starts_with('=')).then_some(())?;
    Some((Row::Value(values::query_named(name)?.number), value))
}

/// Whether the value is really the rest of a longer label, as in `Local memory size per CU (AMD)`.
fn continues_the_label(row: Row, value: &str) -> bool {
    let takes_a_number = match row {
        Row::Value(query) => values::takes_a_number(query),
        Row::Bits(_) | Row::Versions(_) | Row::ByteOrder | Row::End => false,
        _ => true,
    };
    takes_a_number && value.starts_with(|c: char| c.is_alphabetic() || c == '(')
}

impl Reader {
    fn read_line(&mut self, line: &str, may_be_cut: bool) {
        if self.extend_pending(line).is_some() {
            return;
        }
        let Some((row, value)) = split(line) else {
            return;
        };
        if continues_the_label(row, value) {
            return;
        }
        self.finish_pending(row);
        match row {
            Row::PlatformCount => self.begin_listing(value),
            _ if self.has_ended => {}
            // Half of a number or a list would read as a smaller one.
            Row::Value(query) if may_be_cut && !value.ends_with(')') => {
                self.listing.add(query, None)
            }
            _ if may_be_cut && !matches!(row, Row::Value(_)) => {}
            _ => self.read_row(row, value),
        }
    }

    fn begin_listing(&mut self, count: &str) {
        let listing = std::mem::take(&mut self.listing);
        if !listing.is_empty() && self.finished.len() < MAX_ENTRIES {
            self.finished.push(listing);
        }
        self.listing.announced_platforms = values::number(count).map(|it| it as usize);
        self.has_ended = false;
    }

    fn read_row(&mut self, row: Row, value: &str) {
        let listing = &mut self.listing;
        match row {
            Row::Value(query) => listing.add(query, values::answer(query, value)),
            Row::Numbers(queries) => {
                let numbers = values::numbers(&value.replace('.', " "));
                let numbers = numbers.filter(|it| it.len() == queries.len());
                for (position, &query) in queries.iter().enumerate() {
                    let number = numbers.as_ref().map(|it| it[position]);
                    listing.add(query, number.and_then(|it| values::from_number(query, it)));
                }
            }
            Row::Bits(query) if value == NOTHING => listing.add(query, Some(Answer::Ulong(0))),
            Row::Bits(query) => self.pending = Some(Pending::Bits { query, bits: None }),
            Row::Versions(query) => match values::versions(value) {
                Some(first) => self.pending = Some(Pending::Versions(query, first)),
                None => listing.add(query, None),
            },
            Row::Axis => match self.pending.get_or_insert(Pending::Axes(Vec::new())) {
                Pending::Axes(sizes) => sizes.push(values::number(value)),
                other => *other = Pending::Axes(vec![values::number(value)]),
            },
            Row::AddressBitsAndByteOrder => {
                self.read_row(Row::Value(CL_DEVICE_ADDRESS_BITS), value);
                if let Some((_, order)) = value.split_once(", ") {
                    self.read_row(Row::ByteOrder, order);
                }
            }
            Row::ByteOrder => {
                let is_little = value.starts_with("Little");
                let is_known = is_little || value.starts_with("Big");
                listing.add(
                    CL_DEVICE_ENDIAN_LITTLE,
                    is_known.then_some(Answer::Bool(is_little)),
                );
            }
            Row::DeviceCount => listing.begin_devices(values::number(value).map(|it| it as usize)),
            Row::End => self.has_ended = true,
            Row::PlatformCount => {}
        }
    }

    fn extend_pending(&mut self, line: &str) -> Option<()> {
        match self.pending.as_mut()? {
            Pending::Bits { query, bits } => {
                let (name, truth) = line.rsplit_once(' ')?;
                let bit = values::named(*query, name.trim_end_matches([' ', ':']))?;
                *bits.get_or_insert(0) |= if values::truth(truth)? { bit } else { 0 };
            }
            Pending::Versions(_, entries) => {
                labels::split(line).is_none().then_some(())?;
                let more = values::versions(line).filter(|it| it.len() == 1)?;
                // Other lines end in a version too, but their labels are not one word.
                let is_a_name = !more[0].0.contains(' ') || more[0].0 == "OpenCL C";
                is_a_name.then(|| entries.extend(more))?;
            }
            Pending::Axes(_) => return None,
        }
        Some(())
    }

    fn finish_pending(&mut self, next: Row) {
        if matches!(next, Row::Axis) {
            return;
        }
        let (query, answer) = match self.pending.take() {
            None => return,
            Some(Pending::Bits { query, bits }) => (query, bits.map(Answer::Ulong)),
            Some(Pending::Versions(query, entries)) => (query, Some(Answer::Versions(entries))),
            Some(Pending::Axes(sizes)) => {
                let sizes = sizes.into_iter().collect::<Option<Vec<u64>>>();
                let sizes = sizes.filter(|it| it.len() == 3);
                (
                    CL_DEVICE_MAX_WORK_ITEM_SIZES,
                    sizes.map(|it| Answer::Sizes(it.into())),
                )
            }
        };
        self.listing.add(query, answer);
    }
}

//! The output of `clinfo --json`.
//!
//! Each value is parsed by itself where its key stands. The whole is often no JSON, because it is
//! cut short or a driver has printed into it.

use clicd_profile::Answer;
use clicd_profile::queries::Query;
use serde_json::{Deserializer, Value};

use crate::lines::unquoted;
use crate::listing::Listing;
use crate::values;

/// A value that is longer is not read. This bounds the work on a text with many broken ones.
const MAX_VALUE_BYTES: usize = 32 << 10;

pub fn read(text: &str) -> Listing {
    let text = text.lines().map(unquoted).collect::<Vec<_>>().join(" ");
    let (mut listing, mut lists_of_devices) = (Listing::default(), 0);
    let mut rest = text.as_str();
    while let Some((_, after_quote)) = rest.split_once('"') {
        rest = after_quote;
        let Some((key, value)) = key_and_value(rest) else {
            continue;
        };
        if key == "online" {
            listing.begin_devices_at(lists_of_devices);
            lists_of_devices += 1;
        } else if let Some(query) = key
            .starts_with("CL_")
            .then(|| values::query_named(key))
            .flatten()
        {
            let (answer, length) = read_value(query, value);
            listing.add(query.number, answer);
            rest = &value[length..];
        }
    }
    listing
}

fn key_and_value(text: &str) -> Option<(&str, &str)> {
    let (key, rest) = text.split_once('"')?;
    Some((key, rest.trim_start().strip_prefix(':')?))
}

/// The answer, and how many bytes were looked at for it.
fn read_value(query: &Query, text: &str) -> (Option<Answer>, usize) {
    let bytes = &text.as_bytes()[..text.len().min(MAX_VALUE_BYTES)];
    let mut stream = Deserializer::from_slice(bytes).into_iter::<Value>();
    let Some(Ok(value)) = stream.next() else {
        return (None, 0);
    };
    let length = stream.byte_offset();
    let is_followed_by_a_mark = text[length..].trim_start().starts_with([',', '}']);
    let answer = match query.usual {
        // A number that is cut short or wrapped has lost digits.
        _ if value.is_number() && !is_followed_by_a_mark => None,
        Answer::Versions(_) if value.is_object() => versions(&text[..length]),
        _ => as_raw(&value).and_then(|it| values::answer(query.number, it.trim())),
    };
    (answer, length)
}

/// As `--raw` would print it.
fn as_raw(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Array(items) => Some(
            items
                .iter()
                .map(as_raw)
                .collect::<Option<Vec<_>>>()?
                .join(" "),
        ),
        // Some versions have spaces in this key.
        Value::Object(fields) => as_raw(fields.iter().find(|(key, _)| key.trim() == "raw")?.1),
        Value::Null => None,
        other => Some(other.to_string()),
    }
}

/// An object in which a key comes several times, as `OpenCL C` does, so no map can hold it.
fn versions(object: &str) -> Option<Answer> {
    let entry = |text: &str| {
        let (name, version) = key_and_value(text.split_once('"')?.1)?;
        let version = as_raw(&serde_json::from_str(version).ok()?)?;
        values::name_version(name, values::number(&version)?)
    };
    let entries = object.split_inclusive('}').filter(|it| it.contains('"'));
    entries
        .map(entry)
        .collect::<Option<_>>()
        .map(Answer::Versions)
}

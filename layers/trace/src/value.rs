//! An argument or a result, ready to be shown in a line or as JSON.

use std::fmt::{self, Display, Formatter};

use clicd_abi::ConstantType;
use clicd_os::text::{Escaped, JsonString, display_fn};

pub type Fields = Vec<(String, Value)>;

pub enum Value {
    Null,
    Number(u64),
    Signed(i64),
    /// A number of unknown type, and what else its bits may mean.
    Untyped(u64, String),
    /// A constant, an object or an address. It is safe to print.
    Name(String),
    Text {
        bytes: Vec<u8>,
        is_cut: bool,
    },
    List {
        items: Vec<Value>,
        is_cut: bool,
    },
    Structure(Fields),
    Properties(Fields),
}

impl Value {
    pub fn name(name: impl Display) -> Self {
        Self::Name(name.to_string())
    }

    pub fn address(address: u64) -> Self {
        match address {
            0 => Self::Null,
            _ => Self::Name(format!("{address:#x}")),
        }
    }

    pub fn text(bytes: &[u8], limit: usize) -> Self {
        Self::Text {
            bytes: bytes[..bytes.len().min(limit)].into(),
            is_cut: bytes.len() > limit,
        }
    }

    /// Takes no more than `limit` items.
    pub fn list(items: impl ExactSizeIterator<Item = Self>, limit: usize) -> Self {
        Self::List {
            is_cut: items.len() > limit,
            items: items.take(limit).collect(),
        }
    }

    pub fn structure<'a>(fields: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        Self::Structure(named_fields(fields))
    }

    /// A negative value is given sign-extended.
    pub fn constant(kind: ConstantType, value: u64) -> Self {
        match kind.name_of(value) {
            Some(name) => Self::name(name),
            None if (value as i64) < 0x100 => Self::Signed(value as i64),
            None => Self::address(value),
        }
    }

    pub fn flags(kind: ConstantType, value: u64) -> Self {
        if value == 0 || kind.name_of(value).is_some() {
            return Self::constant(kind, value);
        }
        let (mut names, mut unknown) = (Vec::new(), 0);
        for bit in (0..u64::BITS)
            .map(|at| value & (1 << at))
            .filter(|bit| *bit != 0)
        {
            match kind.name_of(bit) {
                Some(name) => names.push(name.to_owned()),
                None => unknown |= bit,
            }
        }
        names.extend((unknown != 0).then(|| format!("{unknown:#x}")));
        Self::Name(names.join("|"))
    }

    pub fn json(&self) -> impl Display {
        display_fn(move |out| self.write_json(out))
    }

    fn write_json(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => out.write_str("null"),
            Self::Number(number) | Self::Untyped(number, _) => number.fmt(out),
            Self::Signed(number) => number.fmt(out),
            Self::Name(name) => JsonString(name.as_bytes()).fmt(out),
            Self::Text { bytes, is_cut } => {
                let dots: &[u8] = if *is_cut { b"..." } else { b"" };
                JsonString(&[bytes, dots].concat()).fmt(out)
            }
            Self::List { items, is_cut } => {
                let dots = is_cut.then(|| Self::name("..."));
                let items = items.iter().chain(&dots).map(Self::json);
                write!(out, "[{}]", joined(items, ","))
            }
            Self::Structure(fields) | Self::Properties(fields) => {
                write!(out, "{{{}}}", json_members(fields))
            }
        }
    }
}

impl Display for Value {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => out.write_str("NULL"),
            Self::Number(number) => number.fmt(out),
            Self::Signed(number) => number.fmt(out),
            Self::Untyped(number, other) => write!(out, "{number}({other})"),
            Self::Name(name) => out.write_str(name),
            Self::Text { bytes, is_cut } => {
                write!(
                    out,
                    "\"{}\"{}",
                    quoted(bytes),
                    if *is_cut { "..." } else { "" }
                )
            }
            Self::List { items, is_cut } => {
                let dots = if *is_cut { ", ..." } else { "" };
                write!(out, "[{}{dots}]", joined(items.iter(), ", "))
            }
            Self::Structure(fields) => write!(out, "{{{}}}", assignments(fields)),
            Self::Properties(fields) => write!(out, "[{}]", assignments(fields)),
        }
    }
}

pub fn named_fields<'a>(fields: impl IntoIterator<Item = (&'a str, Value)>) -> Fields {
    let owned = |(name, value): (&str, Value)| (name.to_owned(), value);
    fields.into_iter().map(owned).collect()
}

/// `a=1, b=2`
pub fn assignments(fields: &Fields) -> String {
    joined(
        fields.iter().map(|(name, value)| format!("{name}={value}")),
        ", ",
    )
}

/// `"a":1,"b":2`
pub fn json_members(fields: &Fields) -> String {
    let member = |(name, value): &(String, Value)| {
        format!("{}:{}", JsonString(name.as_bytes()), value.json())
    };
    joined(fields.iter().map(member), ",")
}

pub fn joined(items: impl Iterator<Item = impl Display>, separator: &str) -> String {
    let items: Vec<String> = items.map(|item| item.to_string()).collect();
    items.join(separator)
}

/// What stands between the quotes.
fn quoted(text: &[u8]) -> impl Display {
    display_fn(move |out| {
        text.split_inclusive(|byte| b"\"\\\n".contains(byte))
            .try_for_each(|piece| match piece {
                [plain @ .., b'\n'] => write!(out, "{}\\n", Escaped(plain)),
                [plain @ .., special @ (b'"' | b'\\')] => {
                    write!(out, "{}\\{}", Escaped(plain), char::from(*special))
                }
                plain => Escaped(plain).fmt(out),
            })
    })
}

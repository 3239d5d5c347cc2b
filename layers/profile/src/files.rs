//! Finding a profile by its file or its name, and reading it with its bases.

use std::fs;
use std::path::{Path, PathBuf};

use clicd_os::encoding::to_utf8;

use crate::{Error, Profile};

/// The largest file that is read.
const MAX_PROFILE_BYTES: u64 = 4 << 20;

/// The longest chain of bases.
const MAX_BASES: usize = 16;

macro_rules! shipped {
    ($($name:literal),*) => {
        &[("default", ""), $(($name, include_str!(concat!("../../../mock-icd/profiles/", $name, ".toml")))),*]
    };
}

/// The name and the text of each profile that comes with clicd.
pub const SHIPPED: &[(&str, &str)] = shipped![
    "small-gpu",
    "minimum-1.2",
    "minimum-3.0",
    "minimum-3.1",
    "embedded-3.0",
    "nvidia-h200",
    "intel-iris-xe",
    "intel-arc",
    "amd-radeon",
    "arm-mali",
    "apple-m1"
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// With links resolved, so that its base is looked for beside the file itself.
    File(PathBuf),
    Shipped {
        name: &'static str,
        text: &'static str,
    },
}

impl Source {
    /// A file in `folder` comes before a shipped profile of the same name.
    pub fn find(name: &Path, folder: Option<&Path>) -> Result<Self, Error> {
        let path = folder.map(|folder| folder.join(name));
        if let Some(path) = path.filter(|path| path.is_file()) {
            // A file that was deleted while open has no such path, and Wine gives none that is long.
            return Ok(Self::File(path.canonicalize().unwrap_or(path)));
        }
        let shipped = SHIPPED.iter().find(|(known, _)| name == Path::new(known));
        let Some(&(name, text)) = shipped else {
            let names: Vec<&str> = SHIPPED.iter().map(|(name, _)| *name).collect();
            return Err(Error::without_line(format!(
                "{} is not a regular file, nor a built-in profile ({})",
                folder.unwrap_or(Path::new("")).join(name).display(),
                names.join(", ")
            )));
        };
        Ok(Self::Shipped { name, text })
    }

    /// As a command or a variable names it.
    pub fn named(name: &Path) -> Result<Self, Error> {
        Self::find(name, Some(Path::new("")))
    }

    fn label(&self) -> &Path {
        match self {
            Self::File(path) => path,
            Self::Shipped { name, .. } => Path::new(name),
        }
    }

    /// Where its base is looked for.
    fn folder(&self) -> Option<&Path> {
        match self {
            Self::File(path) => path.parent(),
            Self::Shipped { .. } => None,
        }
    }

    pub fn text(&self) -> Result<String, Error> {
        match self {
            Self::File(path) => read_text(path).map_err(|error| error.in_file(path)),
            Self::Shipped { text, .. } => Ok(text.to_string()),
        }
    }

    fn parse(&self) -> Result<Profile, Error> {
        Profile::parse(&self.text()?).map_err(|error| error.in_file(self.label()))
    }

    /// `above` holds the profiles that build on this one.
    fn read(&self, above: &[&Self]) -> Result<Profile, Error> {
        let profile = self.parse()?;
        let Some(name) = &profile.base else {
            return Ok(profile);
        };
        let mistake = |message: String| Error {
            key: Some("base".into()),
            ..Error::without_line(message).in_file(self.label())
        };
        let base = Self::find(name, self.folder()).map_err(|error| mistake(error.message))?;
        let chain = [above, &[self]].concat();
        if chain.contains(&&base) {
            let name = base.label().display();
            return Err(mistake(format!("{name} would build on itself")));
        }
        if chain.len() > MAX_BASES {
            return Err(mistake(format!("more than {MAX_BASES} bases in a row")));
        }
        Ok(profile.on_top_of(base.read(&chain)?))
    }
}

fn read_text(path: &Path) -> Result<String, Error> {
    if fs::metadata(path).map_err(Error::without_line)?.len() > MAX_PROFILE_BYTES {
        return Err(Error::without_line(format!(
            "not a regular file of at most {MAX_PROFILE_BYTES} bytes"
        )));
    }
    let bytes = fs::read(path).map_err(Error::without_line)?;
    let text = to_utf8(&bytes).map_err(Error::without_line)?;
    String::from_utf8(text.into_owned())
        .map_err(|_| Error::without_line("this is not UTF-8 text; save it as UTF-8"))
}

impl Profile {
    /// Reads a file, or else the shipped profile of that name.
    pub fn read(name: &Path) -> Result<Self, Error> {
        Source::named(name)?.read(&[])
    }

    /// Even where a file has that name.
    pub fn shipped(name: &str) -> Result<Self, Error> {
        Source::find(name.as_ref(), None)?.read(&[])
    }
}

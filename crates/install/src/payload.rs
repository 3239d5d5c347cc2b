//! What is installed.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use clicd_config::defaults;
use clicd_dispatch::loaders::LOADER_SONAME;
use clicd_launch::{Component, LibrarySource};

use crate::manifest::Content;
use crate::tree::Tree;

const HEADERS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/headers.rs"));

/// The name that ocl-icd and the Khronos loader give the file.
pub const LOADER_FILE: &str = "libOpenCL.so.1.0.0";

/// The command's own folder, inside the folder for libraries.
pub const PRIVATE_FOLDER: &str = "clicd";

pub const RELEASE: &str = concat!("clicd ", env!("CARGO_PKG_VERSION"));

pub enum Body {
    File(Vec<u8>),
    Program(Vec<u8>),
    Link(PathBuf),
    /// The path must be free.
    Nothing,
}

impl Body {
    pub fn content(&self) -> Content {
        match self {
            Self::File(bytes) | Self::Program(bytes) => Content::of(bytes),
            Self::Link(target) => Content::Link(target.into()),
            Self::Nothing => Content::Nothing,
        }
    }
}

/// Paths in the manifest's form, with `manuals` among them. A link comes after its target.
pub fn everything(tree: &Tree, manuals: Vec<(PathBuf, Vec<u8>)>) -> Result<Vec<(PathBuf, Body)>> {
    let file = |path: PathBuf, bytes: &[u8]| (path, Body::File(bytes.to_vec()));
    let mut items = libraries(&tree.libdir)?;
    items.push(file(
        tree.libdir.join("pkgconfig/OpenCL.pc"),
        pkg_config(tree).as_bytes(),
    ));
    items.extend(
        HEADERS
            .iter()
            .map(|(name, text)| file(Path::new("include").join(name), text.as_bytes())),
    );
    let ourselves = env::current_exe()
        .and_then(fs::read)
        .context("cannot read this command's own file")?;
    items.push(("bin/clicd".into(), Body::Program(ourselves)));
    items.push(file(
        "share/man/man7/clicd-loader.7".into(),
        library_page().as_bytes(),
    ));
    items.extend(
        manuals
            .into_iter()
            .map(|(path, bytes)| (path, Body::File(bytes))),
    );
    Ok(items)
}

fn libraries(libdir: &Path) -> Result<Vec<(PathBuf, Body)>> {
    let source = LibrarySource::find_for_installing()?;
    let unversioned = Component::Loader.file_name();
    let has_soname = !cfg!(target_vendor = "apple");
    let loader_file = if has_soname {
        LOADER_FILE
    } else {
        &unversioned
    };
    let mut items = vec![(
        libdir.join(loader_file),
        Body::File(source.read(Component::Loader)?.into()),
    )];
    if has_soname {
        items.push((libdir.join(LOADER_SONAME), Body::Link(LOADER_FILE.into())));
        items.push((libdir.join(&unversioned), Body::Link(LOADER_SONAME.into())));
    }

    // `clicd run` puts this folder on a program's search path, so it holds nothing but our
    // libraries.
    let private = libdir.join(PRIVATE_FOLDER);
    for component in Component::ALL
        .into_iter()
        .filter(|it| *it != Component::Loader)
    {
        items.push((
            private.join(component.file_name()),
            Body::File(source.read(component)?.into()),
        ));
    }
    items.push((
        private.join(&unversioned),
        Body::Link(Path::new("..").join(loader_file)),
    ));
    if has_soname {
        items.push((private.join(LOADER_SONAME), Body::Link(unversioned.into())));
    }
    if !matches!(libdir.to_str(), Some("lib" | "libexec")) {
        // The command looks only in these two. Joining leaves an absolute folder as it is.
        items.push((
            Path::new("libexec").join(PRIVATE_FOLDER),
            Body::Link(Path::new("..").join(private)),
        ));
    }
    Ok(items)
}

fn pkg_config(tree: &Tree) -> String {
    let escaped = |path: &Path| -> String {
        let with_backslash = |c: char| " \\'\"#".contains(c).then_some('\\').into_iter().chain([c]);
        path.to_string_lossy()
            .chars()
            .flat_map(with_backslash)
            .collect()
    };
    let base = if tree.libdir.is_absolute() {
        ""
    } else {
        "${prefix}/"
    };
    // As in other loaders' files, the version is the API's.
    let version = clicd_abi::FUNCTIONS
        .iter()
        .map(|function| function.version)
        .max()
        .expect("a function");
    format!(
        "prefix={}\nlibdir={base}{}\nincludedir=${{prefix}}/include\n\n\
         Name: OpenCL\nDescription: The OpenCL ICD loader of {RELEASE}\nVersion: {version}\n\
         Libs: -L${{libdir}} -lOpenCL\nCflags: -I${{includedir}}\n",
        escaped(&tree.prefix),
        escaped(&tree.libdir),
    )
}

/// It states the defaults of this build, which a packager may have changed.
fn library_page() -> String {
    let as_roff = |text: &str| {
        format!(
            "\\&{}",
            text.replace('\\', "\\e")
                .replace('-', "\\-")
                .replace('\n', " ")
        )
    };
    include_str!("../man/clicd-loader.7")
        .replace("@RELEASE@", RELEASE)
        .replace(
            "@SORT@",
            if defaults::SORT_BY_DEVICES {
                "devices"
            } else {
                "none"
            },
        )
        .replace("@VENDOR_FOLDERS@", &as_roff(defaults::VENDOR_FOLDERS))
        .replace("@LAYER_FOLDERS@", &as_roff(defaults::LAYER_FOLDERS))
}

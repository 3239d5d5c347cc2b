//! The defaults that a packager can set when building.

use std::path::{Path, PathBuf};

use clicd_os::paths::split_paths;

/// At the start of a default folder, it stands for the folder that holds the library.
const ORIGIN: &str = "$ORIGIN";

/// The variables that the build reads.
pub const BUILD_VARIABLES: [&str; 3] = [
    "CLICD_DEFAULT_VENDOR_PATH",
    "CLICD_DEFAULT_LAYER_PATH",
    "CLICD_DEFAULT_PLATFORM_SORT",
];

/// The folders of `.icd` files, as a list. Windows registers nothing in folders.
pub const VENDOR_FOLDERS: &str = match option_env!("CLICD_DEFAULT_VENDOR_PATH") {
    Some(folders) => folders,
    None if cfg!(windows) => "",
    None if cfg!(target_os = "android") => "/system/vendor/Khronos/OpenCL/vendors",
    None => "/etc/OpenCL/vendors",
};

/// The folders of `.lay` files, as a list.
pub const LAYER_FOLDERS: &str = match option_env!("CLICD_DEFAULT_LAYER_PATH") {
    Some(folders) => folders,
    None if cfg!(windows) => "",
    None if cfg!(target_os = "android") => "/system/vendor/Khronos/OpenCL/layers",
    None => "/etc/OpenCL/layers",
};

/// The folders of one of those lists that do not depend on where the library is.
pub fn fixed_folders(list: &str) -> Vec<PathBuf> {
    let mut folders = split_paths(list.as_ref());
    folders.retain(|folder| !folder.starts_with(ORIGIN));
    folders
}

/// The other folders, for a library in the folder that `origin` gives.
pub fn relative_folders(list: &str, origin: impl Fn() -> Option<PathBuf>) -> Vec<PathBuf> {
    let locate = |folder: &Path| {
        let rest = folder.strip_prefix(ORIGIN).ok()?;
        let folder = origin()?.join(rest);
        Some(folder.canonicalize().unwrap_or(folder))
    };
    let folders = split_paths(list.as_ref());
    folders.iter().filter_map(|it| locate(it)).collect()
}

/// The system's settings file, except on Windows.
pub const SETTINGS_FILE: &str = "/etc/OpenCL/clicd.conf";

pub const SORT_BY_DEVICES: bool = match option_env!("CLICD_DEFAULT_PLATFORM_SORT") {
    None => !cfg!(windows),
    Some(text) if is_word(text, "devices") => true,
    Some(text) if is_word(text, "none") => false,
    Some(_) => panic!("CLICD_DEFAULT_PLATFORM_SORT must be `devices` or `none`"),
};

/// `eq_ignore_ascii_case`, which older compilers cannot evaluate in a constant.
const fn is_word(text: &str, word: &str) -> bool {
    let (text, word) = (text.trim_ascii().as_bytes(), word.as_bytes());
    let mut matching = 0;
    while matching < text.len()
        && matching < word.len()
        && text[matching].eq_ignore_ascii_case(&word[matching])
    {
        matching += 1;
    }
    matching == text.len() && matching == word.len()
}

//! The names by which a section of a settings file knows a program.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::origin::Rule;
use crate::pattern::Pattern;

/// Programs whose first argument is what the user thinks of as the program.
const INTERPRETERS: [&str; 10] = [
    "python", "pypy", "perl", "ruby", "node", "julia", "lua", "mono", "dotnet", "java",
];

pub fn paths_of_this_process(privileged: bool) -> Vec<PathBuf> {
    let executable = env::current_exe().ok();
    if privileged {
        // Its user can make a link or an argument of any name.
        return Vec::from_iter(executable);
    }
    let script = executable
        .as_deref()
        .and_then(|it| script_of(it, clicd_os::arguments().into_iter().skip(1)));
    let all = [script, clicd_os::started_as(), executable];
    all.into_iter().flatten().collect()
}

/// `arguments` are those after the program's name.
pub fn script_of(
    executable: &Path,
    mut arguments: impl Iterator<Item = OsString>,
) -> Option<PathBuf> {
    let name = executable.file_name()?.to_str()?;
    let without_version = name.split(|c: char| !c.is_ascii_alphabetic()).next()?;
    if !INTERPRETERS.contains(&without_version) {
        return None;
    }
    let is_option = |argument: &OsString| argument.as_encoded_bytes().starts_with(b"-");
    arguments.find(|it| !is_option(it)).map(PathBuf::from)
}

pub fn is_named_by(section: &str, program: &[PathBuf]) -> bool {
    Rule::split(section).map(Pattern::new).any(|pattern| {
        program.iter().any(|path| {
            if cfg!(windows) {
                pattern.matches_file_or_stem(path)
            } else {
                pattern.matches_file(path)
            }
        })
    })
}

#[test]
fn only_an_interpreter_has_a_script() {
    let script = |executable: &str, arguments: &str| {
        script_of(executable.as_ref(), arguments.split(' ').map(Into::into))
    };
    assert_eq!(script("/bin/python3.11", "-u a.py b"), Some("a.py".into()));
    assert_eq!(script("java.exe", "-jar b.jar"), Some("b.jar".into()));
    assert_eq!(script("/bin/monopoly", "a.py"), None);
}

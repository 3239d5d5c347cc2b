//! Writing files so that no reader sees a part of one.
#![forbid(unsafe_code)]

use std::io;
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Existing {
    Replace,
    Keep,
}

/// Writes a file that everyone can read. No reader ever sees a part of it, and one that has the old
/// file keeps it.
pub fn write_atomically(path: &Path, bytes: &[u8], existing: Existing) -> Result<()> {
    let write = || -> io::Result<()> {
        let file = write_beside(path, bytes)?;
        if existing == Existing::Replace {
            file.persist(path)
        } else {
            file.persist_noclobber(path)
        }?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// The same for a person's own file, which keeps its permissions.
pub fn replace_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let file = write_beside(path, bytes)?;
    if let Ok(old) = path.metadata() {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.persist(path)?;
    Ok(())
}

fn write_beside(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let file = tempfile::Builder::new()
        .prefix(".clicd-")
        .tempfile_in(path.parent().unwrap_or(path))?;
    // Under `ulimit -f`, this gives an error where a plain write would raise a signal.
    clicd_os::append(file.path(), bytes)?;
    // On Windows a new file inherits the rights of its folder.
    #[cfg(unix)]
    file.as_file()
        .set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644))?;
    file.as_file().sync_all()?;
    Ok(file)
}

/// Makes a symbolic link, replacing whatever has that name.
#[cfg(unix)]
pub fn link_atomically(target: &Path, link: &Path) -> io::Result<()> {
    let make = |path: &Path| std::os::unix::fs::symlink(target, path);
    Ok(tempfile::Builder::new()
        .prefix(".clicd-")
        .make_in(link.parent().unwrap_or(link), make)?
        .persist(link)?)
}

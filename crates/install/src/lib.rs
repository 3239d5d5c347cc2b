//! Installs and removes clicd, and registers drivers.
#![forbid(unsafe_code)]

#[cfg(unix)]
mod build_files;
#[cfg(unix)]
mod install;
#[cfg(unix)]
mod manifest;
#[cfg(unix)]
mod payload;
pub mod register;
#[cfg(unix)]
mod staging;
#[cfg(unix)]
mod tree;

#[cfg(unix)]
pub use {
    install::{Summary, install, uninstall},
    manifest::Manifest,
    payload::{Parts, RELEASE},
    tree::Destination,
};

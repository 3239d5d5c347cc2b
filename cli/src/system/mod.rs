//! What the command does differently on each system. Each system's modules give the same names.

#[cfg(unix)]
mod unix;
#[cfg(unix)]
mod unix_child;
#[cfg(unix)]
pub use {unix::*, unix_child::*};

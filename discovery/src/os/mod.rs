//! All that differs between systems. Each system's module gives the same names.

#[cfg(unix)]
mod unix;
#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
mod windows;
#[cfg(windows)]
pub use windows::*;

/// No system maps anything below this, so a smaller handle or function is a mistake.
pub const LOWEST_ADDRESS: usize = 4096;

/// Every system's page size is a multiple of this.
const PAGE: usize = 4096;

/// Where an address of code lies.
#[derive(Clone, Copy, Debug)]
pub struct Code {
    /// The same number for all the code of one library.
    pub module: usize,
    /// False where the address may be of constants that share a segment with the code.
    pub is_certain: bool,
}

/// An address in the library, or program, that this crate is linked into.
pub fn an_address_of_ours() -> usize {
    an_address_of_ours as fn() -> usize as usize
}

/// One of our own exports, whatever else in the process has that name.
pub fn our_symbol(name: &std::ffi::CStr) -> Option<usize> {
    let ourselves = Library::containing(an_address_of_ours())?;
    let symbol = ourselves.symbol(name);
    ourselves.release_duplicate();
    symbol
}

/// Reads a word of foreign memory, if it can be read.
pub fn read_word(address: usize) -> Option<usize> {
    // SAFETY: the word is aligned, so it lies in one page, and that page is readable.
    holds_a_word(address).then(|| unsafe { (address as *const usize).read_volatile() })
}

/// Reads up to `count` words of foreign memory, stopping where it cannot be read.
pub fn read_words(start: usize, count: usize) -> Vec<usize> {
    let mut words = Vec::with_capacity(count);
    for address in (0..count).map(|index| start.wrapping_add(index * size_of::<usize>())) {
        if (address == start || address.is_multiple_of(PAGE)) && !holds_a_word(address) {
            break;
        }
        // SAFETY: the word is aligned, and its page was found readable.
        words.push(unsafe { (address as *const usize).read_volatile() });
    }
    words
}

fn holds_a_word(address: usize) -> bool {
    address >= LOWEST_ADDRESS && address.is_multiple_of(align_of::<usize>()) && is_readable(address)
}

//! Reading the program's memory. Arguments travel as 64-bit words.

use std::ops::{Index, IndexMut};

use clicd_abi::Position;

/// A call's arguments.
#[repr(transparent)]
pub struct Words(pub [u64]);

impl Words {
    pub fn of(words: &mut [u64]) -> &mut Self {
        // SAFETY: the type is a transparent wrapper of the slice.
        unsafe { &mut *(std::ptr::from_mut(words) as *mut Self) }
    }
}

impl Index<Position> for Words {
    type Output = u64;

    fn index(&self, position: Position) -> &u64 {
        &self.0[usize::from(position)]
    }
}

impl IndexMut<Position> for Words {
    fn index_mut(&mut self, position: Position) -> &mut u64 {
        &mut self.0[usize::from(position)]
    }
}

/// # Safety
/// The address is that of more than `index` values.
pub unsafe fn read<T>(address: u64, index: usize) -> T {
    // SAFETY: the value at `index` is readable, and the read does not rely on its alignment.
    unsafe { (address as *const T).add(index).read_unaligned() }
}

/// A handle, a pointer or a `size_t`.
///
/// # Safety
/// As for [`read`].
pub unsafe fn read_word(address: u64, index: usize) -> u64 {
    // SAFETY: the caller promises what `read` requires.
    unsafe { read::<usize>(address, index) as u64 }
}

/// The handles, pointers or sizes of an array, which has none if it is null. Each is read only when
/// the iterator reaches it.
///
/// # Safety
/// The address is null, or that of as many words as are taken.
pub unsafe fn array(address: u64, count: u64) -> impl ExactSizeIterator<Item = u64> {
    let count = if address == 0 { 0 } else { count as usize };
    // SAFETY: the address is not null, and the caller takes no more than it has.
    (0..count).map(move |index| unsafe { read_word(address, index) })
}

/// # Safety
/// The address is null, or readable for `size` bytes.
pub unsafe fn bytes<'a>(address: u64, size: u64) -> &'a [u8] {
    if address == 0 {
        return &[];
    }
    // SAFETY: the address is not null, so it is readable that far.
    unsafe { std::slice::from_raw_parts(address as *const u8, size as usize) }
}

/// A string up to its terminator or `limit`, whichever comes first. Nothing past either is read.
///
/// # Safety
/// The address is null, or readable that far.
pub unsafe fn c_text<'a>(address: u64, limit: usize) -> &'a [u8] {
    // SAFETY: bytes are read only if the address is not null, and only up to the terminator or the
    // limit.
    unsafe {
        let length = (0..limit)
            .take_while(|index| address != 0 && read::<u8>(address, *index) != 0)
            .count();
        bytes(address, length as u64)
    }
}

/// One piece of a program's source, up to `limit` bytes.
///
/// # Safety
/// `strings` and `lengths` are as `clCreateProgramWithSource` requires, with more than `index`
/// pieces.
pub unsafe fn source_piece<'a>(strings: u64, lengths: u64, index: usize, limit: usize) -> &'a [u8] {
    // SAFETY: a piece has its stated length, or is terminated if it has none.
    unsafe {
        let text = read_word(strings, index);
        match if lengths == 0 {
            0
        } else {
            read::<usize>(lengths, index)
        } {
            0 => c_text(text, limit),
            length => c_text(text, length.min(limit)),
        }
    }
}

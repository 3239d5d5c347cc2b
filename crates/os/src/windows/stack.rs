//! Windows does not tell what its DLL loader is doing, so every answer is no. Callers are not
//! named either.

use crate::FunctionPtr;

pub fn callers(_: &mut [Option<FunctionPtr>]) {}

pub fn offset_in_module(_: FunctionPtr) -> Option<usize> {
    None
}

pub fn is_inside_dlclose() -> bool {
    false
}

pub fn holds_linker_lock() -> bool {
    false
}

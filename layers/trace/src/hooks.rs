//! The layer's function for each slot.

use std::mem::transmute_copy;

use clicd_abi::*;
use clicd_layer::function_below;

/// The way back from [`Word::word`].
///
/// # Safety
/// `word` stands for a `T`.
#[inline(always)]
pub unsafe fn from_word<T: Word>(word: u64) -> T {
    // SAFETY: every parameter and result is nothing, or a number, pointer or optional function of 4
    // or 8 bytes.
    unsafe {
        if size_of::<T>() == 4 {
            transmute_copy(&(word as u32))
        } else {
            transmute_copy(&word)
        }
    }
}

/// Traces a call of the function with this index, which goes on to `$function`. It is as unsafe as
/// that call.
macro_rules! trace_call {
    ($index:expr, $function:expr, $($arg:ident),*) => {{
        let (function, given) = ($function, [$($arg.word()),*]);
        let mut passed = given;
        let down = |passed: &$crate::memory::Words| {
            let [$($arg),*] = passed.0.try_into().unwrap_or(given);
            function($($crate::hooks::from_word($arg)),*).word()
        };
        $crate::hooks::from_word($crate::call::trace($index, &mut { given }, &mut passed, &down))
    }};
}

pub(crate) use trace_call;

macro_rules! generate {
    ($($slot:literal $name:ident [$($facts:tt)*]
        ($($arg:ident: $type:ty),*) -> $result:ty $(=> $error:ident)?;)*) => {
        pub static TABLE: DispatchTable = DispatchTable {$(
            $name: {
                unsafe extern "system-unwind" fn $name($($arg: $type),*) -> $result {
                    // SAFETY: OpenCL requires valid arguments of the program, and the function
                    // below has this slot's signature.
                    unsafe {
                        trace_call!($slot, function_below::<signature::$name>($slot), $($arg),*)
                    }
                }
                Some($name)
            },
        )*};
    };
}

for_each_function!(generate);

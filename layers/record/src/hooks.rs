//! The layer's function for each slot.

use clicd_abi::*;
use clicd_layer::below;

use crate::{objects, pending};

/// Makes a command that waits for a launch also wait for our reads of that launch's results. It
/// takes each parameter twice: once to match its name, and once to use it.
macro_rules! lengthen_wait_list {
    (num_events_in_wait_list $count:ident event_wait_list $list:ident $($rest:ident)*) => {
        let longer = pending::LongerWaitList::of($count, $list);
        let ($count, $list) = longer.as_ref().map_or(($count, $list), |it| it.parts());
    };
    ($name:ident $same:ident $($rest:ident)*) => { lengthen_wait_list!($($rest)*) };
    () => {};
}

macro_rules! generate {
    ($($slot:literal $name:ident [$($facts:tt)*]
        ($($arg:ident: $type:ty),*) -> $result:ty $(=> $error:ident)?;)*) => {
        pub static TABLE: DispatchTable = DispatchTable {$(
            $name: {
                #[allow(dead_code, clippy::too_many_arguments, clippy::let_unit_value)]
                unsafe fn $name($($arg: $type),*) -> $result {
                    // SAFETY: the arguments are the program's own, but for a longer wait list.
                    let result = unsafe { below!($name($($arg),*)) };
                    objects::note_result(stringify!($result), result.word());
                    result
                }

                #[allow(unused_imports, clippy::let_unit_value)]
                unsafe extern "system-unwind" fn hook($($arg: $type),*) -> $result {
                    // A function of `api`, being in the inner scope, hides the one above.
                    use crate::api::*;
                    pending::collect();
                    objects::count_references($slot, &[$($arg.word()),*]);
                    // SAFETY: OpenCL requires valid arguments of the program, and nothing here
                    // requires more.
                    let result = unsafe {
                        lengthen_wait_list!($($arg $arg)*);
                        $name($($arg),*)
                    };
                    pending::collect();
                    result
                }
                Some(hook)
            },
        )*};
    };
}

for_each_function!(generate);

//! The exported functions, and the table below the layers, both generated from the API declaration.
//!
//! Each function has three parts: the export, which may divert to a layer; `routed`, where the lowest layer's calls
//! arrive; and `checked`, which both fall back on.
//!
//! The exports and their `.symver` lines must stay in this one module, so that they share an object file.

use std::mem::transmute;
use std::sync::atomic::Ordering::Acquire;

use clicd_abi::refusal::fail;
use clicd_abi::*;
use clicd_discovery::os::LOWEST_ADDRESS;

use crate::gates::{Gate, INNER, OUTER, PASSES, Passes};
use crate::{custom, life, route};

macro_rules! first {
    ($first:ident $(, $rest:ident)*) => {
        $first
    };
}

/// A function that jumps straight into the driver while its gate is open.
///
/// It is assembly because the compiler needs a seventh instruction to also test the slot for null, and that test is
/// what survives an object whose table we have never seen.
#[cfg(all(target_arch = "x86_64", target_os = "linux", target_pointer_width = "64"))]
macro_rules! gated {
    ($(#[$attribute:meta])* $gates:ident $slot:literal $name:ident ($($arg:ident: $type:ty),*) -> $result:ty) => {
        $(#[$attribute])*
        #[unsafe(naked)]
        pub unsafe extern "system-unwind" fn $name($($arg: $type),*) -> $result {
            // Only rax and r11 are written, which carry no argument, and the stack is left as it is.
            std::arch::naked_asm!(
                ".p2align 5",
                ".cfi_startproc",
                "cmp rdi, [rip + {gates} + {gate} + {icd1}]",
                "jbe 3f",
                "mov rax, [rdi]",
                "2: cmp qword ptr [rax + {entry}], 0",
                "je 5f",
                "jmp [rax + {entry}]",

                "3: cmp rdi, [rip + {gates} + {gate} + {icd2}]",
                "jbe 4f",
                "mov rax, [rdi]",
                "6: mov r11, {tag}",
                "cmp [rax], r11",
                "jne 2b",
                "mov rax, [rdi + 8]",
                "test rax, rax",
                "jz 5f",
                "jmp [rax + {entry}]",

                "4: mov rax, [rip + {gates} + {gate} + {layer}]",
                "test rax, rax",
                "jz 7f",
                "jmp rax",

                "7: cmp rdi, {lowest}",
                "jb 5f",
                "mov rax, [rdi]",
                "cmp rax, [rip + {passes} + {pass}]",
                "je 6b",
                "cmp rax, [rip + {passes} + {pass} + 8]",
                "je 6b",

                "5: jmp {checked}",
                ".cfi_endproc",
                gates = sym $gates,
                gate = const $slot * size_of::<Gate>(),
                icd1 = const std::mem::offset_of!(Gate, icd1),
                icd2 = const std::mem::offset_of!(Gate, icd2),
                layer = const std::mem::offset_of!(Gate, layer),
                lowest = const LOWEST_ADDRESS,
                passes = sym PASSES,
                pass = const $slot * size_of::<Passes>(),
                entry = const $slot * size_of::<usize>(),
                tag = const CL_ICD2_TAG_KHR,
                checked = sym checked::$name,
            )
        }
    };
}

/// A function that jumps straight into the driver while its gate is open.
#[cfg(not(all(target_arch = "x86_64", target_os = "linux", target_pointer_width = "64")))]
macro_rules! gated {
    ($(#[$attribute:meta])* $gates:ident $slot:literal $name:ident ($($arg:ident: $type:ty),*) -> $result:ty) => {
        $(#[$attribute])*
        pub unsafe extern "system-unwind" fn $name($($arg: $type),*) -> $result {
            // SAFETY: the caller passes what OpenCL asks for, and each address is a function for this slot.
            // There is a single call, at the end, so that it becomes a jump.
            unsafe {
                let function = match through(&$gates[$slot], $slot, first!($($arg),*).head()) {
                    0 => {
                        std::hint::cold_path();
                        checked::$name as signature::$name
                    }
                    address => transmute::<usize, signature::$name>(address),
                };
                function($($arg),*)
            }
        }
    };
}

/// The function to call without further checks, or 0.
///
/// # Safety
/// `object` is a driver's object, NULL or a small integer.
#[cfg(not(all(target_arch = "x86_64", target_os = "linux", target_pointer_width = "64")))]
#[inline(always)]
unsafe fn through(gate: &Gate, slot: usize, object: *mut ObjectHead) -> usize {
    use std::sync::atomic::Ordering::Relaxed;
    // SAFETY: the handle is an address, and an open gate or a pass says that its table has this slot.
    unsafe {
        if object.addr() > gate.icd1.load(Relaxed) {
            return *(*object).table.add(slot);
        }
        std::hint::cold_path();
        if object.addr() <= gate.icd2.load(Relaxed) {
            let layer = gate.layer.load(Acquire);
            let passes: &Passes = &PASSES[slot];
            let has_pass = || passes.iter().any(|pass| pass.load(Relaxed) == (*object).table.addr());
            if layer != 0 || object.addr() < LOWEST_ADDRESS || !has_pass() {
                return layer;
            }
        }
        let table = if *(*object).table == CL_ICD2_TAG_KHR { (*object).dispatch_data } else { (*object).table };
        if table.is_null() { 0 } else { *table.add(slot) }
    }
}

macro_rules! outer {
    (object $(#[$attribute:meta])* $slot:literal $name:ident $($signature:tt)*) => {
        // These never start the loader: whoever has an object has started it, or got the object from another loader.
        gated!($(#[$attribute])* OUTER $slot $name $($signature)*);
    };
    ($route:ident $(#[$attribute:meta])* $slot:literal $name:ident ($($arg:ident: $type:ty),*) -> $result:ty) => {
        $(#[$attribute])*
        pub unsafe extern "system-unwind" fn $name($($arg: $type),*) -> $result {
            life::start();
            // SAFETY: the caller passes what OpenCL asks for, and a gate's layer is a function for its slot.
            unsafe {
                let layer = transmute::<usize, Option<signature::$name>>(OUTER[$slot].layer.load(Acquire));
                layer.unwrap_or(checked::$name)($($arg),*)
            }
        }
    };
}

macro_rules! export {
    (nowhere $version:literal $route:ident $slot:literal $($function:tt)*) => {
        outer!($route $slot $($function)*);
    };
    (everywhere $version:literal $route:ident $slot:literal $name:ident $($signature:tt)*) => {
        outer!($route #[unsafe(no_mangle)] $slot $name $($signature)*);
        export!(@version $version $name);
    };
    (unix $version:literal $route:ident $slot:literal $name:ident $($signature:tt)*) => {
        outer!($route #[cfg_attr(unix, unsafe(no_mangle))] $slot $name $($signature)*);
        export!(@version $version $name);
    };
    (@version $version:literal $name:ident) => {
        #[cfg(symbol_versions)]
        std::arch::global_asm!(concat!(".symver ", stringify!($name), ",", stringify!($name), "@@@OPENCL_", $version));
    };
}

macro_rules! routed {
    (object $slot:literal $name:ident $($signature:tt)*) => {
        gated!(INNER $slot $name $($signature)*);
    };
    ($route:ident $slot:literal $name:ident $($signature:tt)*) => {
        pub use super::checked::$name;
    };
}

macro_rules! checked {
    (custom $slot:literal $name:ident $($signature:tt)*) => {
        pub use custom::$name;
    };
    ($route:ident $slot:literal $name:ident ($($arg:ident: $type:ty),*) -> $result:ty $(=> $error:ident)?) => {
        #[inline(never)]
        pub unsafe extern "system-unwind" fn $name($(#[allow(unused_mut)] mut $arg: $type),*) -> $result {
            // SAFETY: the caller passes what OpenCL asks for, and routing gives a function for this slot.
            unsafe {
                match checked!(@$route $slot, first!($($arg),*)) {
                    Ok(function) => transmute::<usize, signature::$name>(function)($($arg),*),
                    Err(code) => fail(code, error_parameter!($($error)?)),
                }
            }
        }
    };
    (@object $slot:literal, $handle:expr) => {
        route::by_object($slot, $handle)
    };
    (@platform $slot:literal, $handle:expr) => {
        route::by_platform($slot, &mut $handle)
    };
}

macro_rules! if_extension {
    (core $name:ident) => {
        None
    };
    (deprecated $name:ident) => {
        None
    };
    ($extension:ident $name:ident) => {
        Some($name)
    };
}

macro_rules! generate {
    ($($slot:literal $name:ident [$origin:ident $version:literal $exported:ident $route:ident]
        ($($arg:ident: $type:ty),*) -> $result:ty $(=> $error:ident)?;)*) => {
        $(export!($exported $version $route $slot $name ($($arg: $type),*) -> $result);)*

        pub mod routed {
            use super::*;
            $(routed!($route $slot $name ($($arg: $type),*) -> $result);)*
        }

        mod checked {
            use super::*;
            $(checked!($route $slot $name ($($arg: $type),*) -> $result $(=> $error)?);)*
        }

        /// What the lowest layer calls.
        pub static ROUTED: Table = Table { $($name: Some(routed::$name),)* };

        /// Our entries for the extensions that have a slot.
        pub static EXTENSIONS: Table = Table { $($name: if_extension!($origin $name),)* };
    };
}

for_each_function!(generate);

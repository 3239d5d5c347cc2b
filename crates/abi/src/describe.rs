//! The API declaration as data, for build scripts, tools and tests.

use crate::*;

#[derive(Clone, Copy, Debug)]
pub struct Function {
    pub slot: usize,
    pub name: &'static str,
    pub origin: Origin,
    /// When a core function arrived; for an export, also its ELF version node.
    pub version: Version,
    pub exported: Exported,
    pub route: Route,
    pub parameters: &'static [Parameter],
    /// The result's type as declared, such as `cl_mem` or `()`.
    pub result: &'static str,
    pub result_role: ResultRole,
    /// Whether the last parameter receives the error code.
    pub has_error_parameter: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    pub name: &'static str,
    /// The type as declared, such as `cl_mem_flags` or `*const cl_event`.
    pub type_name: &'static str,
    /// The width, where it is not that of a pointer.
    pub fixed_bits: Option<u32>,
    pub role: Role,
}

/// A function that has no dispatch slot.
#[derive(Clone, Copy, Debug)]
pub struct ExtensionFunction {
    pub name: &'static str,
    pub extension: &'static str,
    pub revisions: Revisions,
    pub parameters: &'static [Parameter],
    pub result_role: ResultRole,
}

/// The revisions of an extension, by major, minor and patch number, in which a signature holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Revisions {
    Any,
    Before(u32, u32, u32),
    Since(u32, u32, u32),
}

impl Revisions {
    /// `revision` is a `cl_version`, where the driver gives one.
    pub fn include(self, revision: Option<u32>) -> bool {
        let packed = |major: u32, minor: u32, patch: u32| (major << 22) | (minor << 12) | patch;
        match (self, revision) {
            (Self::Any, _) => true,
            (_, None) => false,
            (Self::Before(major, minor, patch), Some(it)) => it < packed(major, minor, patch),
            (Self::Since(major, minor, patch), Some(it)) => it >= packed(major, minor, patch),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Core,
    Deprecated,
    Extension(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exported {
    Everywhere,
    Unix,
    Nowhere,
}

/// What picks the driver for a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// The first argument, an object.
    Object,
    /// The first argument, a platform.
    Platform,
    /// Code of its own in the loader.
    Custom,
}

#[rustfmt::skip]
macro_rules! field {
    (core) => { Origin::Core };
    (deprecated) => { Origin::Deprecated };
    (everywhere) => { Exported::Everywhere };
    (unix) => { Exported::Unix };
    (nowhere) => { Exported::Nowhere };
    (object) => { Route::Object };
    (platform) => { Route::Platform };
    (devices) => { Route::Platform };
    (custom) => { Route::Custom };
    ($extension:ident) => { Origin::Extension(stringify!($extension)) };
}

/// Evaluates a role, in which each parameter's name stands for its position.
macro_rules! with_positions {
    ([$($arg:ident)*] $value:expr) => {{
        #[allow(unused_imports)]
        use crate::{ConstantType::*, ObjectKind::*, ResultRole::*, Role::*};
        #[allow(dead_code)]
        enum Position { $($arg),* }
        $(#[allow(dead_code)] const $arg: u8 = Position::$arg as u8;)*
        $value
    }};
}

macro_rules! parameters {
    ($($arg:ident: $type:ty = $role:expr),*) => {
        with_positions!([$($arg)*] &[$(Parameter {
            name: stringify!($arg),
            type_name: stringify!($type),
            fixed_bits: <$type as Word>::FIXED_BITS,
            role: $role,
        }),*])
    };
}

macro_rules! generate {
    ($($slot:literal $name:ident [$origin:ident $version:literal $exported:ident $route:ident]
        ($($arg:ident: $type:ty = $role:expr),*)
        -> $result:ty = $result_role:expr $(=> $error:ident)?;)*) => {
        /// Every function, indexed by slot.
        pub static FUNCTIONS: [Function; SLOTS] = [$(Function {
            slot: $slot,
            name: stringify!($name),
            origin: field!($origin),
            version: Version::declared($version),
            exported: field!($exported),
            route: field!($route),
            parameters: parameters!($($arg: $type = $role),*),
            result: stringify!($result),
            result_role: with_positions!([$($arg)*] $result_role),
            has_error_parameter: !concat!($(stringify!($error))?).is_empty(),
        },)*];
    };
}

for_each_function_with_roles!(generate);

macro_rules! generate_extensions {
    ($($name:ident [$extension:ident $revisions:expr] ($($arg:ident: $type:ty = $role:expr),*)
        -> $result:ty = $result_role:expr $(=> $error:ident)?;)*) => {
        pub const EXTENSION_FUNCTION_COUNT: usize = [$(stringify!($name)),*].len();

        pub static EXTENSION_FUNCTIONS: [ExtensionFunction; EXTENSION_FUNCTION_COUNT] = [$(
            ExtensionFunction {
                name: stringify!($name),
                extension: stringify!($extension),
                revisions: { use Revisions::*; $revisions },
                parameters: parameters!($($arg: $type = $role),*),
                result_role: with_positions!([$($arg)*] $result_role),
            },
        )*];
    };
}

for_each_extension_function!(generate_extensions);

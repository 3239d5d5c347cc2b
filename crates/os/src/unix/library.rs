//! The dynamic linker.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;

use libloading::os::unix as dl;

use super::files::inspect_library_file;
use super::process::act_on_pending_cancellation;
use crate::paths::is_bare;
use crate::{FunctionPtr, LoadError, ModuleId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpenMode {
    /// Binding is lazy, because real libraries have undefined symbols that they never call. The
    /// library's symbols stay local, so that they do not replace another's.
    Plugin,
    /// Fails if any symbol that the library refers to is undefined.
    BindNow,
    /// As if the program had linked it.
    Global,
}

/// An open library. Dropping it does not close it, because most plug-ins do not survive being
/// unloaded.
#[derive(Debug)]
pub struct Library {
    handle: ManuallyDrop<dl::Library>,
    id: ModuleId,
}

impl Library {
    /// Checks the file if it is named by path, and opens it. An exception from a constructor passes
    /// through.
    ///
    /// # Safety
    /// This runs the library's constructors, so the library must be one that the process may trust.
    pub unsafe fn open(name: &Path, mode: OpenMode) -> Result<Self, LoadError> {
        if !is_bare(name) {
            inspect_library_file(name)?;
        }
        let terminated =
            CString::new(name.as_os_str().as_bytes()).map_err(|_| LoadError::InvalidName)?;
        let flags = match mode {
            OpenMode::Plugin => dl::RTLD_LAZY | dl::RTLD_LOCAL,
            OpenMode::BindNow => dl::RTLD_NOW | dl::RTLD_LOCAL,
            OpenMode::Global => dl::RTLD_LAZY | dl::RTLD_GLOBAL,
        };
        // Left pending, a cancellation could strike in a constructor, and the linker would stay
        // locked for ever.
        act_on_pending_cancellation();
        // SAFETY: the name is terminated, and the caller trusts the constructors.
        let handle = unsafe { dlopen_that_may_unwind()(terminated.as_ptr(), flags) };
        if handle.is_null() {
            return Err(classify(name, take_linker_error()));
        }
        // SAFETY: the handle is a new reference from `dlopen`, which nothing else owns.
        let library = unsafe { dl::Library::from_raw(handle) };
        Ok(Self {
            handle: ManuallyDrop::new(library),
            id: ModuleId(handle.addr()),
        })
    }

    /// The same for every reference to one library.
    pub fn id(&self) -> ModuleId {
        self.id
    }

    /// A symbol of the library or of one of its dependencies.
    pub fn symbol(&self, name: &CStr) -> Option<FunctionPtr> {
        symbol(&self.handle, name)
    }

    /// Whether a function is in the library itself, and not in a dependency.
    pub fn contains(&self, function: FunctionPtr) -> bool {
        LoadedModule::containing(function).is_some_and(|module| module.id == self.id)
    }

    /// # Safety
    /// Unless another reference keeps the library loaded, its destructors may run now, and none of
    /// its code or data is used again.
    pub unsafe fn close(self) {
        drop(ManuallyDrop::into_inner(self.handle));
    }
}

type Dlopen = unsafe extern "C-unwind" fn(*const c_char, c_int) -> *mut c_void;

/// `libloading` and `libc` declare `dlopen` as never unwinding, so a constructor's exception would
/// abort in them.
fn dlopen_that_may_unwind() -> Dlopen {
    let dlopen = libc::dlopen as unsafe extern "C" fn(*const c_char, c_int) -> *mut c_void;
    // SAFETY: the two ABIs differ only in whether the callee may unwind. `black_box` keeps the
    // optimiser from seeing which function is called, and so from applying its declaration.
    unsafe { std::mem::transmute::<*const (), Dlopen>(std::hint::black_box(dlopen as *const ())) }
}

/// Tells a library that is absent from one that cannot be loaded, such as one whose dependency is
/// absent.
fn classify(name: &Path, message: Vec<u8>) -> LoadError {
    // The message begins with the name of the file that could not be opened; musl's has these words
    // before it.
    let from_name = message
        .strip_prefix(b"Error loading shared library ")
        .unwrap_or(&message);
    let reason = from_name
        .strip_prefix(name.as_os_str().as_bytes())
        .and_then(|rest| rest.strip_prefix(b":"));
    // The linker speaks the language that the program has set, as `strerror` does.
    // SAFETY: for a known error number the text is terminated and constant.
    let no_such_file = unsafe { CStr::from_ptr(libc::strerror(libc::ENOENT)) }.to_bytes();
    let is_absent = match reason {
        None => false,
        Some(reason) if is_bare(name) => reason.ends_with(no_such_file),
        Some(_) => name.try_exists().is_ok_and(|exists| !exists),
    };
    if is_absent {
        LoadError::NotFound(message)
    } else {
        LoadError::Failed(message)
    }
}

/// A reference to a module that was loaded already.
///
/// Making one runs the module's constructors if they are still to come, as they may be before
/// `main`. Make one only for a module whose code is running or about to be called.
pub struct LoadedModule {
    handle: dl::Library,
    id: ModuleId,
}

impl LoadedModule {
    pub fn containing(function: FunctionPtr) -> Option<Self> {
        Self::named(&module_path(function)?)
    }

    /// By its path or its SONAME. The empty name is the program's.
    pub fn named(name: &Path) -> Option<Self> {
        let name = Some(name).filter(|name| !name.as_os_str().is_empty());
        // SAFETY: with `RTLD_NOLOAD` nothing is loaded, so the only constructors that can run are
        // those that the process has already agreed to run.
        let raw = unsafe { dl::Library::open(name, dl::RTLD_LAZY | libc::RTLD_NOLOAD) }
            .ok()?
            .into_raw();
        // SAFETY: `into_raw` has just given up this reference.
        let handle = unsafe { dl::Library::from_raw(raw) };
        Some(Self {
            handle,
            id: ModuleId(raw.addr()),
        })
    }

    /// A symbol of the module or of one of its dependencies, whatever else in the process has that
    /// name.
    pub fn symbol(&self, name: &CStr) -> Option<FunctionPtr> {
        symbol(&self.handle, name)
    }
}

fn symbol(library: &dl::Library, name: &CStr) -> Option<FunctionPtr> {
    // SAFETY: any address is a valid raw pointer, and it is not read here.
    let symbol = unsafe { library.get::<*mut c_void>(name.to_bytes_with_nul()) }.ok()?;
    FunctionPtr::from_ptr(symbol.into_raw())
}

/// What a library gets when it refers to `name` and does not insist on its own.
pub fn global_symbol(name: &CStr) -> Option<FunctionPtr> {
    // SAFETY: `RTLD_DEFAULT` is a handle that `dlsym` accepts, and `ManuallyDrop` keeps it from
    // being closed.
    let global_scope = ManuallyDrop::new(unsafe { dl::Library::from_raw(libc::RTLD_DEFAULT) });
    symbol(&global_scope, name)
}

/// Keeps the program from finding a failure of ours in its own next `dlerror`.
pub fn clear_linker_error() {
    take_linker_error();
}

fn take_linker_error() -> Vec<u8> {
    // SAFETY: the message is null or terminated, and lasts until this thread's next call to the
    // linker.
    unsafe {
        NonNull::new(libc::dlerror()).map_or(Vec::new(), |text| {
            CStr::from_ptr(text.as_ptr()).to_bytes().into()
        })
    }
}

pub(super) fn module_info(function: FunctionPtr) -> Option<libc::Dl_info> {
    // SAFETY: all zeros is a valid `Dl_info`, and `dladdr` only compares the address.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(function.as_ptr(), &mut info) != 0).then_some(info)
    }
}

/// The module that holds a function.
pub fn module_of(function: FunctionPtr) -> Option<ModuleId> {
    module_info(function).map(|info| ModuleId(info.dli_fbase.addr()))
}

/// The file of the module that holds a function.
pub fn module_path(function: FunctionPtr) -> Option<PathBuf> {
    let name = NonNull::new(module_info(function)?.dli_fname.cast_mut())?;
    // SAFETY: a name that `dladdr` gives is terminated, and lasts while its module is loaded.
    let name = unsafe { CStr::from_ptr(name.as_ptr()) };
    Some(OsStr::from_bytes(name.to_bytes()).into())
}

/// Makes `dlclose` leave this library loaded, by a reference that is never given up.
///
/// `RTLD_NODELETE` would do the same, but glibc aborts on it if the library is already being
/// unloaded.
pub fn pin_own_module() {
    std::mem::forget(LoadedModule::containing(crate::own_function()));
}

#[test]
fn an_absent_library_is_told_from_an_absent_dependency_in_glibcs_and_musls_words() {
    let is_absent = |message: &str| {
        matches!(
            classify("liba.so".as_ref(), message.into()),
            LoadError::NotFound(_)
        )
    };
    assert!(is_absent(
        "liba.so: cannot open shared object file: No such file or directory"
    ));
    assert!(is_absent(
        "Error loading shared library liba.so: No such file or directory"
    ));
    assert!(!is_absent(
        "liba.so.2: cannot open shared object file: No such file or directory"
    ));
    assert!(!is_absent(
        "Error loading shared library libb.so: No such file or directory (needed by /liba.so)"
    ));
}

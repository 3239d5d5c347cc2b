//! What differs between operating systems: the constructor, the library's own path, the process's symbols.

#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

#[cfg(unix)]
mod unix {
    use std::ffi::{CStr, OsStr};
    use std::os::unix::ffi::OsStrExt;
    use std::path::PathBuf;

    use crate::driver;

    #[used]
    #[unsafe(link_section = ".init_array")]
    static CONSTRUCTOR: extern "C" fn() = driver::load;

    #[used]
    #[unsafe(link_section = ".fini_array")]
    static DESTRUCTOR: extern "C" fn() = driver::unload;

    fn own_name() -> Option<&'static CStr> {
        // SAFETY: zeroes are a valid `Dl_info`, and the name that `dladdr` gives lives as long as this library.
        unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            let found = libc::dladdr((&raw const CONSTRUCTOR).cast(), &mut info) != 0 && !info.dli_fname.is_null();
            found.then(|| CStr::from_ptr(info.dli_fname))
        }
    }

    pub fn own_path() -> Option<PathBuf> {
        own_name().map(|name| OsStr::from_bytes(name.to_bytes()).into())
    }

    /// What the dynamic linker would bind this name to.
    pub fn global_symbol(name: &CStr) -> Option<usize> {
        // SAFETY: a lookup by a terminated name.
        Some(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) } as usize).filter(|address| *address != 0)
    }

    pub fn stay_loaded() {
        if let Some(name) = own_name() {
            // SAFETY: only counts one more user of this library.
            unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        }
    }

    pub fn install_signal_handler() {
        extern "C" fn ignore(_: libc::c_int) {}
        // SAFETY: the handler does nothing.
        unsafe { libc::signal(libc::SIGUSR2, ignore as *const () as libc::sighandler_t) };
    }

    pub fn crash() -> ! {
        // SAFETY: plain system calls. The second signal is for a process whose handler returned.
        unsafe {
            libc::raise(libc::SIGSEGV);
            libc::signal(libc::SIGSEGV, libc::SIG_DFL);
            libc::raise(libc::SIGSEGV);
        }
        std::process::abort()
    }
}

#[cfg(windows)]
mod windows {
    use std::ffi::{CStr, OsString, c_void};
    use std::os::windows::ffi::OsStringExt;
    use std::path::PathBuf;
    use std::ptr::null_mut;

    use windows_sys::Win32::Foundation::HMODULE;
    use windows_sys::Win32::System::LibraryLoader::*;

    use crate::driver;

    #[unsafe(no_mangle)]
    extern "system" fn DllMain(_: HMODULE, reason: u32, _: *mut c_void) -> i32 {
        const PROCESS_DETACH: u32 = 0;
        const PROCESS_ATTACH: u32 = 1;
        match reason {
            PROCESS_ATTACH => driver::load(),
            PROCESS_DETACH => driver::unload(),
            _ => {}
        }
        1
    }

    fn own_module(flags: u32) -> HMODULE {
        let mut module = null_mut();
        let inside = (own_module as *const ()).cast();
        // SAFETY: with this flag the name is an address, which is not read.
        unsafe { GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | flags, inside, &mut module) };
        module
    }

    pub fn own_path() -> Option<PathBuf> {
        let module = own_module(GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT);
        let mut path = vec![0_u16; 32768];
        // SAFETY: the buffer has the stated length.
        let length = unsafe { GetModuleFileNameW(module, path.as_mut_ptr(), path.len() as u32) };
        (length > 0).then(|| OsString::from_wide(&path[..length as usize]).into())
    }

    /// Windows has no global scope; an import of this name would come from `OpenCL.dll`.
    pub fn global_symbol(name: &CStr) -> Option<usize> {
        // SAFETY: lookups by terminated names.
        unsafe {
            let loader = GetModuleHandleA(c"OpenCL.dll".as_ptr().cast());
            if loader.is_null() { None } else { GetProcAddress(loader, name.as_ptr().cast()).map(|f| f as usize) }
        }
    }

    pub fn stay_loaded() {
        own_module(GET_MODULE_HANDLE_EX_FLAG_PIN);
    }

    pub fn install_signal_handler() {}

    pub fn crash() -> ! {
        // SAFETY: none; the profile asked for an access violation.
        unsafe { std::ptr::without_provenance_mut::<u8>(1).write_volatile(0) };
        std::process::abort()
    }
}

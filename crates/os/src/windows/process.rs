//! The host's privileges, threads and error dialogs.

use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::PathBuf;
use std::ptr::null_mut;

use windows_sys::Win32::Security::{
    GetSidSubAuthority, GetSidSubAuthorityCount, GetTokenInformation, PSID, SECURITY_MAX_SID_SIZE,
    SID_AND_ATTRIBUTES, TOKEN_INFORMATION_CLASS, TOKEN_QUERY, TokenIntegrityLevel,
};
use windows_sys::Win32::System::Diagnostics::Debug::{
    GetThreadErrorMode, SEM_FAILCRITICALERRORS, SEM_NOOPENFILEERRORBOX, SetThreadErrorMode,
};
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, GetCurrentThreadId, IsWow64Process, OpenProcessToken,
};

/// `SECURITY_MANDATORY_MEDIUM_RID`: the level of a user's ordinary programs, any of which may set
/// variables.
const MEDIUM_INTEGRITY: u32 = 0x2000;

/// Whether the environment may come from someone with fewer rights than the process has.
pub fn is_privileged() -> bool {
    integrity_level().is_none_or(|level| level > MEDIUM_INTEGRITY)
}

/// Windows starts only executable files, which `current_exe` names.
pub fn started_as() -> Option<PathBuf> {
    None
}

fn integrity_level() -> Option<u32> {
    // SAFETY: the identifier is valid, so it has the number of parts that it says. Its last part is
    // the level.
    with_token_identifier(TokenIntegrityLevel, |identifier| unsafe {
        let last = GetSidSubAuthorityCount(identifier).read().checked_sub(1)?;
        Some(GetSidSubAuthority(identifier, last.into()).read())
    })?
}

/// Lends `read` the valid security identifier of the process's `TokenUser` or
/// `TokenIntegrityLevel`.
pub(super) fn with_token_identifier<T>(
    class: TOKEN_INFORMATION_CLASS,
    read: impl FnOnce(PSID) -> T,
) -> Option<T> {
    /// The answer for either class, and room for the identifier that it points at.
    #[repr(C)]
    struct Answer(SID_AND_ATTRIBUTES, [u8; SECURITY_MAX_SID_SIZE as usize]);

    let mut token = null_mut();
    // SAFETY: the handle is ours to close once the call has succeeded.
    let token = unsafe {
        (OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token) != 0)
            .then(|| OwnedHandle::from_raw_handle(token))?
    };
    let mut answer = Answer(
        SID_AND_ATTRIBUTES::default(),
        [0; SECURITY_MAX_SID_SIZE as usize],
    );
    let (place, capacity) = ((&raw mut answer).cast(), size_of::<Answer>() as u32);
    // SAFETY: the token is open, and the answer is writable for the length that is passed.
    let succeeded =
        unsafe { GetTokenInformation(token.as_raw_handle(), class, place, capacity, &mut 0) } != 0;
    succeeded.then(|| read(answer.0.Sid))
}

/// Not 0, and different for each running thread. It needs no thread-local storage.
pub fn thread_id() -> usize {
    // SAFETY: the call has no precondition.
    unsafe { GetCurrentThreadId() as usize }
}

/// Whether the process is detaching its DLLs in order to end. Its other threads are then gone,
/// whatever they held.
pub fn is_exiting() -> bool {
    #[link(name = "ntdll")]
    unsafe extern "system" {
        safe fn RtlDllShutdownInProgress() -> u8;
    }
    RtlDllShutdownInProgress() != 0
}

/// While this lives, a damaged DLL or an empty drive gives this thread an error code, not a dialog.
pub struct NoErrorDialogs(u32);

impl NoErrorDialogs {
    pub fn begin() -> Self {
        // SAFETY: only this thread's mode changes, and dropping restores it.
        unsafe {
            let before = GetThreadErrorMode();
            SetThreadErrorMode(
                before | SEM_FAILCRITICALERRORS | SEM_NOOPENFILEERRORBOX,
                null_mut(),
            );
            Self(before)
        }
    }
}

impl Drop for NoErrorDialogs {
    fn drop(&mut self) {
        // SAFETY: only this thread's mode changes, back to what `begin` read. The second argument
        // may be null.
        unsafe { SetThreadErrorMode(self.0, null_mut()) };
    }
}

/// Windows has no thread cancellation.
pub struct NoCancellation;

impl NoCancellation {
    pub fn begin() -> Self {
        Self
    }
}

pub fn is_32_bit_on_64() -> bool {
    let mut answer = 0;
    // SAFETY: the handle of the current process is always valid, and `answer` is writable.
    usize::BITS == 32
        && unsafe { IsWow64Process(GetCurrentProcess(), &mut answer) } != 0
        && answer != 0
}

/// The program's arguments, with its name first.
pub fn arguments() -> Vec<std::ffi::OsString> {
    std::env::args_os().collect()
}

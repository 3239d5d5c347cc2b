//! `--dump`: saving what each program is made from, and what each build makes of it.
//!
//! A folder is named after a hash of what went in, so a name is the same in every run. Inputs are
//! saved before the call, because a compiler that crashes is one reason to want them.
//!
//! Every `unsafe fn` here takes a function's arguments, which must keep OpenCL's rules.

use std::fs;
use std::hash::Hasher;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use clicd_abi::*;
use clicd_os::NoCancellation;
use clicd_os::text::{Escaped, escape};

use crate::hash::{AddressMap, address_map};
use crate::memory::{Words, array, bytes, c_text, source_piece};
use crate::output::warn;
use crate::plan::Plan;
use crate::state::options;
use crate::sync::lock;
use crate::{below, flight};

/// A program's folder, or that of one of its builds.
#[derive(Clone, Copy)]
pub struct Saved {
    program: u64,
    build: Option<u64>,
}

impl Saved {
    fn relative_path(self) -> String {
        let build = self.build.map(|build| format!("/build-{build:016x}"));
        format!("{:016x}{}", self.program, build.unwrap_or_default())
    }

    pub fn path(self) -> Option<PathBuf> {
        Some(options().dump.as_ref()?.join(self.relative_path()))
    }
}

#[derive(Clone, Copy)]
struct Program {
    /// Its latest build, if it has one.
    saved: Saved,
    /// Whether that build went on in the background, so that its results are still to be saved.
    is_building: bool,
}

static PROGRAMS: Mutex<AddressMap<u64, Program>> = Mutex::new(address_map());

type Files = Vec<(String, Vec<u8>)>;

fn hash<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> u64 {
    let mut hasher = fnv::FnvHasher::default();
    for piece in pieces {
        hasher.write(&(piece.len() as u64).to_le_bytes());
        hasher.write(piece);
    }
    hasher.finish()
}

fn hash_of_files(files: &Files) -> u64 {
    hash(
        files
            .iter()
            .flat_map(|(name, contents)| [name.as_bytes(), contents]),
    )
}

fn save(saved: Saved, files: &Files) {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    let Some(folder) = saved.path() else { return };
    let _no_cancellation = NoCancellation::begin();
    let outcome = fs::create_dir_all(&folder).and_then(|()| {
        files
            .iter()
            .try_for_each(|(name, contents)| replace(&folder, name, contents))
    });
    if let Err(cause) = outcome {
        if !HAS_WARNED.swap(true, Relaxed) {
            warn(format_args!(
                "files are missing from {}: {cause}",
                escape(&folder)
            ));
        }
    }
}

/// Other threads and processes may be saving the same file, so it is put in place whole.
fn replace(folder: &Path, name: &str, contents: &[u8]) -> std::io::Result<()> {
    let partial = folder.join(format!(".{}.{}", std::process::id(), flight::thread()));
    drop(fs::remove_file(&partial));
    clicd_os::append(&partial, contents)
        .and_then(|()| fs::rename(&partial, folder.join(name)))
        .inspect_err(|_| drop(fs::remove_file(&partial)))
}

fn saved_as(program: u64) -> Option<Saved> {
    lock(&PROGRAMS).get(&program).map(|program| program.saved)
}

/// The files that hold a call's inputs, other than its options.
unsafe fn input_files(plan: &Plan, words: &Words) -> Files {
    let mut files = Files::new();
    for (at, role) in plan.roles().filter(|(at, _)| words[*at] != 0) {
        let word = words[at];
        // SAFETY: the role says what the argument points at, and nothing is read through null.
        unsafe {
            match role {
                Role::Sources(count, lengths) => {
                    let piece = |index| source_piece(word, words[lengths], index, usize::MAX);
                    let pieces: Vec<&[u8]> = (0..words[count] as usize).map(piece).collect();
                    files.push(("source.cl".into(), pieces.concat()));
                }
                Role::Il(length) => {
                    files.push(("source.spv".into(), bytes(word, words[length]).into()))
                }
                Role::Binaries(count, lengths) => {
                    let binaries =
                        array(word, words[count]).zip(array(words[lengths], words[count]));
                    for (index, (binary, size)) in binaries.enumerate() {
                        files.push((format!("given-{index}.bin"), bytes(binary, size).into()));
                    }
                }
                Role::Text => files.push((
                    "built-in-kernels.txt".into(),
                    c_text(word, usize::MAX).into(),
                )),
                Role::Objects(ObjectKind::Program, count) => {
                    let line =
                        |program| saved_as(program).map_or("?".into(), Saved::relative_path) + "\n";
                    let lines: String = array(word, words[count]).map(line).collect();
                    files.push((format!("{}.txt", plan.name_at(at)), lines.into()));
                }
                Role::Texts(count) => {
                    let line = |name| format!("{}\n", Escaped(c_text(name, usize::MAX)));
                    let lines: String = array(word, words[count]).map(line).collect();
                    files.push((format!("{}.txt", plan.name_at(at)), lines.into()));
                }
                _ => {}
            }
        }
    }
    files
}

/// Saves the inputs of a call that makes or builds a program, and gives their folder.
#[inline(never)]
pub unsafe fn before_call(plan: &Plan, words: &Words) -> Option<Saved> {
    let makes_a_program = plan.result == ResultRole::New(ObjectKind::Program);
    let build_options = plan.position(Role::Options);
    // SAFETY: `words` are valid arguments of the plan's function.
    unsafe {
        finish_builds_used_by(plan, words);
        if !makes_a_program && build_options.is_none() {
            return None;
        }
        let mut files = input_files(plan, words);
        let mut saved = if makes_a_program {
            let saved = Saved {
                program: hash_of_files(&files),
                build: None,
            };
            save(saved, &std::mem::take(&mut files));
            saved
        } else {
            saved_as(words[0])?
        };
        if let Some(at) = build_options {
            files.push(("options.txt".into(), c_text(words[at], usize::MAX).into()));
            // Compiling gives another binary than building does.
            saved.build = Some(hash([
                plan.name.as_bytes(),
                &hash_of_files(&files).to_le_bytes(),
            ]));
            save(saved, &files);
        }
        Some(saved)
    }
}

/// A build in the background is over by the time that the program can make use of it.
unsafe fn finish_builds_used_by(plan: &Plan, words: &Words) {
    for (at, role) in plan.roles() {
        // SAFETY: the list is null or has that many programs. One that is in the table has not been
        // released.
        unsafe {
            match role {
                Role::Object(ObjectKind::Program) | Role::Released(ObjectKind::Program) => {
                    finish_build(words[at])
                }
                Role::Objects(ObjectKind::Program, count) => {
                    array(words[at], words[count]).for_each(|program| finish_build(program));
                }
                _ => {}
            }
        }
    }
}

/// `before_call` gave `saved` for this call, which has now returned.
#[inline(never)]
pub unsafe fn after_call(plan: &Plan, words: &Words, result: u64, code: cl_int, saved: Saved) {
    let (program, is_known) = match plan.result {
        ResultRole::New(_) => (result, result != 0),
        // With other errors nothing was built, and the previous build still stands.
        _ => (words[0], code == CL_SUCCESS || has_build_log(code)),
    };
    if is_known {
        let is_building = saved.build.is_some();
        lock(&PROGRAMS).insert(program, Program { saved, is_building });
        // SAFETY: the driver has just given or accepted the program.
        unsafe { finish_build(program) };
    }
}

/// Whether a build that gave this error got as far as the compiler.
pub fn has_build_log(code: cl_int) -> bool {
    matches!(
        code,
        CL_BUILD_PROGRAM_FAILURE
            | CL_COMPILE_PROGRAM_FAILURE
            | CL_LINK_PROGRAM_FAILURE
            | CL_INVALID_BUILD_OPTIONS
            | CL_INVALID_COMPILER_OPTIONS
            | CL_INVALID_LINKER_OPTIONS
    )
}

pub fn forget(program: u64) {
    lock(&PROGRAMS).remove(&program);
}

/// Saves each device's log and binary, unless that is done or the build is still going on.
unsafe fn finish_build(handle: u64) {
    let known = lock(&PROGRAMS).get(&handle).copied();
    let Some(Program {
        saved,
        is_building: true,
    }) = known
    else {
        return;
    };
    let program = cl_program(handle as _);
    // SAFETY: a program is in the table only while it is alive, and so are its devices.
    unsafe {
        let devices = below::program_devices(program);
        let states: Vec<_> = devices
            .iter()
            .map(|it| below::build_status(program, *it))
            .collect();
        if states.contains(&Some(CL_BUILD_IN_PROGRESS)) {
            return;
        }
        lock(&PROGRAMS)
            .entry(handle)
            .and_modify(|program| program.is_building = false);
        let is_built = states.contains(&Some(CL_BUILD_SUCCESS));
        let mut binaries = if is_built {
            below::binaries(program)
        } else {
            Vec::new()
        }
        .into_iter();
        let mut files = Files::new();
        for (device, state) in devices.into_iter().zip(states) {
            let binary = binaries.next().filter(|binary| !binary.is_empty());
            if state != Some(CL_BUILD_NONE) {
                let name = file_name_of(device);
                files.push((format!("{name}.log"), below::build_log(program, device)));
                files.extend(binary.map(|binary| (format!("{name}.bin"), binary)));
            }
        }
        save(saved, &files);
    }
}

/// The hash tells apart two drivers, or two versions of one, that give a device the same name.
unsafe fn file_name_of(device: cl_device_id) -> String {
    // SAFETY: the device is alive.
    let [name, driver] =
        [CL_DEVICE_NAME, CL_DRIVER_VERSION].map(|it| unsafe { below::device_text(device, it) });
    let text = String::from_utf8_lossy(&name);
    let words: Vec<&str> = text
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|it| !it.is_empty())
        .collect();
    let words = if words.is_empty() {
        "device".into()
    } else {
        words.join("-")
    };
    format!("{words:.48}-{:08x}", hash([&*name, &driver]) as u32)
}

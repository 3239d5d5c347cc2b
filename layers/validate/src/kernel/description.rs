//! What a kernel is, whichever `cl_kernel` stands for it, and whether it may be run a second time.

use std::ffi::CString;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use clicd_abi::*;
use clicd_api::Ref;
use clicd_layer::{Code, Program};
use clicd_opencl_c::{Definitions, KernelCode};
use clicd_os::text::Escaped;
use clicd_profile::requested_language;
use clicd_rules::parameters::{self, Parameter};
use clicd_rules::sources::Sources;
use memchr::memmem;
use rustc_hash::{FxBuildHasher, FxHasher};

/// A program as it was built.
pub struct Built {
    pub program: Program,
    /// The same for each build of the same code with the same options.
    pub key: u64,
}

fn hash_program(program: &Program, hasher: &mut FxHasher) {
    (&program.options, &program.constants).hash(hasher);
    match program.code.as_deref() {
        Some(Code::Source(bytes) | Code::Il(bytes) | Code::BuiltInKernels(bytes)) => {
            bytes.hash(hasher)
        }
        Some(Code::Binaries(binaries)) => binaries.hash(hasher),
        Some(Code::Linked(inputs)) => inputs.iter().for_each(|it| hash_program(it, hasher)),
        None => {}
    }
}

impl Built {
    pub fn new(program: Program) -> Self {
        let mut hasher = FxHasher::default();
        hash_program(&program, &mut hasher);
        Self {
            program,
            key: hasher.finish(),
        }
    }

    pub fn key_of_kernel(&self, name: &[u8]) -> u64 {
        FxBuildHasher.hash_one((self.key, name))
    }
}

/// How a kernel can run again, on copies of its memory, without the program noticing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rerun {
    AsItIs,
    /// From a second build of its source.
    WithoutPrintf,
    /// With the reason.
    Never(&'static str),
}

pub struct Kernel {
    pub key: u64,
    /// Escaped, and as the driver takes it.
    pub name: String,
    pub raw_name: CString,
    pub parameters: Vec<Parameter>,
    pub built: Arc<Built>,
    pub rerun: Rerun,
    /// As far as we can read its source.
    pub calls_printf: bool,
    /// Also where its code is not known.
    pub has_atomics: bool,
    /// A bit for each of the first arguments that it has been seen to write through.
    pub written_arguments: AtomicU64,
}

/// What is worked out once for all kernels of a program.
pub struct Reading {
    pub key: u64,
    definitions: Definitions,
    may_print: bool,
    may_queue_kernels: bool,
}

impl Reading {
    pub fn of(built: &Built, device: Ref<'_, cl_device_id>) -> Self {
        let sources = Sources::of(&built.program);
        Self {
            key: built.key,
            definitions: sources.definitions(device),
            may_print: sources.may_contain("printf") || code_may_print(&built.program),
            may_queue_kernels: sources.may_contain("enqueue_kernel"),
        }
    }
}

impl Kernel {
    pub fn describe(
        kernel: Ref<'_, cl_kernel>,
        device: Ref<'_, cl_device_id>,
        name: &[u8],
        built: Arc<Built>,
        reading: &Reading,
    ) -> Self {
        let code = reading.definitions.kernel(&String::from_utf8_lossy(name));
        let is_atomic = |word: &String| word.starts_with("atomic_") || word.starts_with("atom_");
        let variables = kernel
            .program()
            .and_then(|it| it.on(device).bytes_of_variables());
        Self {
            key: built.key_of_kernel(name),
            name: Escaped(name).to_string(),
            raw_name: CString::new(name).unwrap_or_default(),
            parameters: parameters::describe(kernel, code.as_ref(), &reading.definitions),
            rerun: rerun(
                &built.program,
                reading,
                code.as_ref(),
                variables.unwrap_or(0),
            ),
            calls_printf: code
                .as_ref()
                .is_some_and(|it| it.words.iter().any(|word| word == "printf")),
            has_atomics: code.is_none_or(|it| it.words.iter().any(is_atomic)),
            written_arguments: AtomicU64::new(0),
            built,
        }
    }

    /// For a finding about one of its arguments.
    pub fn subject(&self, argument: usize) -> String {
        match self
            .parameters
            .get(argument)
            .filter(|it| !it.name.is_empty())
        {
            Some(parameter) => format!("{} {}", self.name, parameter.name),
            None => format!("{} {argument}", self.name),
        }
    }
}

fn rerun(
    program: &Program,
    reading: &Reading,
    code: Option<&KernelCode>,
    bytes_of_variables: usize,
) -> Rerun {
    let may_keep_state = match code {
        Some(code) if code.program_variable.is_some() => true,
        None if bytes_of_variables > 0 => true,
        _ if !is_version_2(program) => false,
        Some(code) => {
            reading.may_queue_kernels || bytes_of_variables > 0 || has_static_variable(&code.words)
        }
        None => true,
    };
    match program.code.as_deref() {
        _ if may_keep_state => Rerun::Never("they may keep variables from one launch to the next"),
        _ if !reading.may_print => Rerun::AsItIs,
        Some(Code::Source(_)) => Rerun::WithoutPrintf,
        _ => Rerun::Never("they may print, and have no single source"),
    }
}

fn has_static_variable(words: &[String]) -> bool {
    // A function's name is followed by a parenthesis before anything else.
    let is_variable = |rest: &[String]| {
        rest.iter()
            .find(|it| matches!(it.as_str(), "(" | "=" | ";"))
            .is_some_and(|it| it != "(")
    };
    words
        .split(|word| word == "static")
        .skip(1)
        .any(is_variable)
}

/// Whether it may have variables outside any kernel, which OpenCL C 1 has not.
fn is_version_2(program: &Program) -> bool {
    let options = program.options.as_deref().unwrap_or_default();
    match program.code.as_deref() {
        Some(Code::Linked(inputs)) => inputs.iter().any(is_version_2),
        Some(Code::Il(module)) => instructions(module)
            .any(|it| it[0] & 0xffff == OP_VARIABLE && it.get(3) == Some(&CROSS_WORKGROUP)),
        _ => {
            memmem::find(options, b"-cl-std=").is_some()
                && requested_language(options).is_none_or(|it| it.major > 1)
        }
    }
}

const SPIRV: [u8; 4] = 0x0723_0203_u32.to_ne_bytes();

/// SPIR-V's numbers for an instruction of a library, OpenCL's `printf` among those, a variable, and
/// global memory.
const OP_EXT_INST: u32 = 12;
const PRINTF: u32 = 184;
const OP_VARIABLE: u32 = 59;
const CROSS_WORKGROUP: u32 = 5;

/// The words of each instruction of a SPIR-V module.
fn instructions(module: &[u8]) -> impl Iterator<Item = Vec<u32>> {
    let words = module
        .chunks_exact(4)
        .filter_map(|it| Some(u32::from_ne_bytes(it.try_into().ok()?)));
    let mut words = words.skip(5);
    std::iter::from_fn(move || {
        let first = words.next()?;
        let operands = words
            .by_ref()
            .take((first as usize >> 16).saturating_sub(1));
        Some([first].into_iter().chain(operands).collect())
    })
}

fn module_may_print(module: &[u8]) -> bool {
    instructions(module).any(|it| it[0] & 0xffff == OP_EXT_INST && it.get(4) == Some(&PRINTF))
}

/// Only some drivers' formats show whether their code prints.
fn binary_may_print(binary: &[u8]) -> bool {
    let binary = clicd_layer::binary_header::skip(binary);
    let mut names = memmem::find_iter(binary, b"printf").map(|at| &binary[at..]);
    let has = |mark: &[u8]| memmem::find(binary, mark);
    if binary.starts_with(b"poclbin") {
        // Each of PoCL's has these two.
        return names
            .any(|it| !it.starts_with(b"printf_buffer") && !it.starts_with(b"printf_float_libc"));
    }
    // LLVM's bitcode, NVIDIA's PTX and AMD's code objects name it. Intel's and Mesa's hold SPIR-V.
    let has_names = binary.starts_with(b"BC\xc0\xde")
        || has(b"\n.version ").is_some()
        || has(b"amdhsa.").is_some();
    names.next().is_some() || has(&SPIRV).map_or(!has_names, |at| module_may_print(&binary[at..]))
}

/// For code that is not source.
fn code_may_print(program: &Program) -> bool {
    match program.code.as_deref() {
        Some(Code::Source(_)) => false,
        Some(Code::Linked(inputs)) => inputs.iter().any(code_may_print),
        Some(Code::Binaries(all)) => all.iter().any(|it| binary_may_print(it)),
        Some(Code::Il(module)) => !module.starts_with(&SPIRV) || module_may_print(module),
        Some(Code::BuiltInKernels(_)) | None => true,
    }
}

#[test]
fn a_kernel_runs_again_only_if_nobody_can_tell() {
    let of = |code: Code, options: &str| {
        let mut definitions = Definitions::default();
        if let Code::Source(source) = &code {
            definitions.read(&String::from_utf8_lossy(source), "", &[], "");
        }
        let program = Program {
            code: Some(code.into()),
            options: Some(options.into()),
            ..Program::default()
        };
        let may_print = Sources::of(&program).may_contain("printf") || code_may_print(&program);
        let reading = Reading {
            key: 0,
            definitions,
            may_print,
            may_queue_kernels: false,
        };
        match rerun(
            &program,
            &reading,
            reading.definitions.kernel("k").as_ref(),
            0,
        ) {
            Rerun::Never(_) => None,
            other => Some(other),
        }
    };
    let source = |text: &str| Code::Source(text.into());
    let module = |words: &[u32]| {
        Code::Il(
            [&[0x0723_0203, 0, 0, 0, 0], words]
                .concat()
                .iter()
                .flat_map(|it| it.to_ne_bytes())
                .collect(),
        )
    };
    assert_eq!(
        of(
            source("static int f() {} kernel void k() { f(); }"),
            "-cl-std=CL2.0"
        ),
        Some(Rerun::AsItIs)
    );
    assert_eq!(
        of(source("kernel void k() { printf(\"x\"); }"), ""),
        Some(Rerun::WithoutPrintf)
    );
    assert_eq!(
        of(source("global int n; kernel void k() { n++; }"), ""),
        None
    );
    assert_eq!(
        of(
            source("kernel void k() { static global int n; }"),
            "-cl-std=CL3.0"
        ),
        None
    );
    assert_eq!(
        of(Code::Binaries(vec![b"poclbin _printf_buffer".into()]), ""),
        Some(Rerun::AsItIs)
    );
    assert_eq!(
        of(Code::Binaries(vec![b"\n.version 8 vprintf".into()]), ""),
        None
    );
    assert_eq!(of(Code::Binaries(vec![b"\x7fELF".into()]), ""), None);
    assert_eq!(
        of(module(&[5 << 16 | 12, 1, 2, 3, 61]), ""),
        Some(Rerun::AsItIs)
    );
    assert_eq!(of(module(&[5 << 16 | 12, 1, 2, 3, 184]), ""), None);
    assert_eq!(of(module(&[4 << 16 | 59, 1, 2, 5]), ""), None);
}

//! Making the real compiler act as the profile's: a prelude goes before each program's source, and
//! options select its parts at each build.
//!
//! A refusal is thus the compiler's own error, with its status, its log and its callback.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use clicd_abi::*;
use clicd_os::say;
use clicd_profile::{Answers, Language, requested_language};
use memchr::memmem;

use crate::device::Device;
use crate::directives::{DOUBLE_CONSTANTS, directives};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// All that follows this in a program's options is ours.
const OUR_OPTIONS: &str = " -DCLICD_EMULATED";

/// A compiler allows `half` values once this extension is enabled, so pragmas get another name.
const HALF_EXTENSION: &[u8] = b"cl_khr_fp16";
const HALF_EXTENSION_RENAMED: &[u8] = b"cl_khr_fp16_is_absent";

pub struct Compiler {
    /// Empty where every device is as the real one.
    prelude: String,
    hides_half: bool,
    /// Oclgrind quotes a kernel's line by counting the source's lines, whatever `#line` says.
    quotes_lines: bool,
}

impl Compiler {
    pub fn new(devices: &[Device]) -> Self {
        let mut prelude = String::new();
        for device in devices {
            let (emulated, real) = (&device.limits.language, Language::of(&device.real));
            if device.differs {
                prelude += &format!(
                    "#ifdef CLICD_DEVICE_{0}\n{1}#endif\n\
                     #ifdef CLICD_LANGUAGE_REFUSED_{0}\n#error \"{2}\"\n#endif\n",
                    device.index,
                    directives(emulated, &real),
                    emulated.refusal()
                );
            }
        }
        if !prelude.is_empty() {
            // A header that is passed as a program has the prelude too. After `#line`, a build log
            // gives the program's own line numbers.
            prelude =
                format!("#ifndef CLICD_PRELUDE\n#define CLICD_PRELUDE\n{prelude}#endif\n#line 1\n");
        }
        Self {
            prelude,
            hides_half: !devices.iter().any(|it| it.limits.language.has_half),
            quotes_lines: devices
                .iter()
                .any(|it| it.real.text(CL_DEVICE_NAME) == Some("Oclgrind Simulator")),
        }
    }

    pub fn changes_nothing(&self) -> bool {
        self.prelude.is_empty()
    }

    pub fn source_for_driver(&self, source: &[u8]) -> Vec<u8> {
        let (mark, rest) = split_byte_order_mark(source);
        let quoted = if self.quotes_lines {
            as_a_comment(rest)
        } else {
            Vec::new()
        };
        let mut changed = [mark, &quoted, self.prelude.as_bytes()].concat();
        for line in rest.split_inclusive(|byte| *byte == b'\n') {
            if self.hides_half && memmem::find(line, b"EXTENSION").is_some() {
                changed.extend(replace(line, HALF_EXTENSION, HALF_EXTENSION_RENAMED));
            } else {
                changed.extend(line);
            }
        }
        changed
    }

    /// The way back from [`Self::source_for_driver`].
    pub fn source_for_program(&self, source: &[u8]) -> Vec<u8> {
        let (mark, rest) = split_byte_order_mark(source);
        let start = memmem::find(rest, self.prelude.as_bytes());
        let rest = &rest[start.map_or(0, |it| it + self.prelude.len())..];
        [mark, &replace(rest, HALF_EXTENSION_RENAMED, HALF_EXTENSION)].concat()
    }

    /// One build has one set of options, so a build for several devices gets what all of them have.
    pub fn options_for_driver(
        &self,
        source: &[u8],
        options: &[u8],
        devices: &[&Device],
    ) -> Vec<u8> {
        warn_if_unlike(devices);
        let requested = requested_language(options);
        let mut ours = OUR_OPTIONS.to_owned();
        if !devices
            .iter()
            .any(|it| fails_to_describe_parameters(&it.real, &it.limits.language, source, options))
        {
            // The kinds of a kernel's parameters are needed to check its launches.
            ours += " -cl-kernel-arg-info";
        }
        if devices
            .iter()
            .any(|it| loses_image_functions(it, requested))
        {
            ours += " -D__opencl_c_images=1";
        }
        for device in devices {
            ours += &format!(" -DCLICD_DEVICE_{}", device.index);
            if requested.is_some_and(|version| !device.limits.language.supports(version)) {
                ours += &format!(" -DCLICD_LANGUAGE_REFUSED_{}", device.index);
            }
        }
        let defaults = devices
            .iter()
            .map(|it| it.limits.language.default_version());
        if let (Some(version), None) = (defaults.min(), memmem::find(options, b"-cl-std=")) {
            // Some drivers would choose their newest. No option asks for 1.0.
            ours += &format!(" -cl-std=CL{}", version.max(Version::new(1, 1)));
        }
        if devices
            .iter()
            .any(|device| !device.limits.language.has_double)
        {
            // A compiler without double precision takes `1.0` for a float.
            ours += " -cl-single-precision-constant";
        }
        for name in defined_by(options) {
            ours += &format!(" -DCLICD_{name}_IS_AN_OPTION");
        }
        let takes_hints = |device: &&Device| device.real.has_extension("cl_nv_compiler_options");
        if devices.iter().all(takes_hints) {
            [options, ours.as_bytes()].concat()
        } else {
            [without_nvidias_hints(options), ours.into()].concat()
        }
    }

    /// The way back from [`Self::options_for_driver`].
    pub fn options_for_program(options: &[u8]) -> &[u8] {
        // A driver may have trimmed them.
        match memmem::find(options, OUR_OPTIONS.trim_start().as_bytes()) {
            Some(start) => &options[..start.saturating_sub(1)],
            None => options,
        }
    }
}

/// Asked to describe a kernel that has no parameters, NVIDIA's compiler writes invalid PTX.
fn fails_to_describe_parameters(
    real: &Answers,
    language: &Language,
    source: &[u8],
    options: &[u8],
) -> bool {
    if !real.has_extension("cl_nv_compiler_options") {
        return false;
    }
    let (source, options) = (
        String::from_utf8_lossy(source),
        String::from_utf8_lossy(options),
    );
    // It reads the files that the source includes.
    let _no_cancellation = clicd_os::NoCancellation::begin();
    let outline = clicd_opencl_c::compile(&source, &options, &[], language);
    outline
        .kernels
        .iter()
        .any(|it| it.parameters.as_ref().is_some_and(Vec::is_empty))
}

/// PoCL 7 declares them only under a macro of OpenCL C 3.0.
fn loses_image_functions(device: &Device, requested: Option<Version>) -> bool {
    let real = |query| device.real.text(query).unwrap_or_default();
    let version = requested.unwrap_or(device.limits.language.default_version());
    real(CL_DEVICE_VERSION).contains("PoCL")
        && real(CL_DRIVER_VERSION).starts_with("7.")
        && version.major < 2
        && device.limits.answers.number(CL_DEVICE_IMAGE_SUPPORT) == Some(1)
}

fn warn_if_unlike(devices: &[&Device]) {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    let differ = |pair: &[&Device]| pair[0].limits.language != pair[1].limits.language;
    if devices.windows(2).any(differ) && !HAS_WARNED.swap(true, Relaxed) {
        say(
            "clicd --as: one build is for devices with different features, and its kernels see only \
             what all of them have; a build for one device sees that device's",
        );
    }
}

/// Which of the names that go with double precision the options define themselves.
fn defined_by(options: &[u8]) -> Vec<&'static str> {
    let options = String::from_utf8_lossy(options);
    let definitions = options.split("-D").skip(1).map(str::trim_start);
    let names: Vec<&str> = definitions
        .filter_map(|it| it.split(['=', ' ']).next())
        .collect();
    let of_double = DOUBLE_CONSTANTS.split(' ').chain(["double"]);
    of_double.filter(|name| names.contains(name)).collect()
}

/// Programs pass these when they see NVIDIA's name, and other compilers refuse them.
fn without_nvidias_hints(options: &[u8]) -> Vec<u8> {
    let words = options.split_inclusive(u8::is_ascii_whitespace);
    let kept = words.filter(|word| !word.starts_with(b"-cl-nv-"));
    kept.flatten().copied().collect()
}

/// A copy that puts each line at its own number. Nothing in it may end the comment or begin another.
fn as_a_comment(source: &[u8]) -> Vec<u8> {
    let text = replace(source, b"*/", b"* /");
    let text = replace(&text, b"/*", b"/ *");
    // A backslash could join the star to a slash on the next line.
    let text = replace(&text, b"*\\", b"* \\");
    [b"/* ", &text[..], b"\n\n*/\n"].concat()
}

/// A compiler takes the mark only at the very start.
fn split_byte_order_mark(source: &[u8]) -> (&[u8], &[u8]) {
    match source.strip_prefix(BYTE_ORDER_MARK) {
        Some(rest) => (BYTE_ORDER_MARK, rest),
        None => (&[], source),
    }
}

fn replace(text: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let (mut replaced, mut done) = (Vec::new(), 0);
    for start in memmem::find_iter(text, old) {
        replaced.extend([&text[done..start], new].concat());
        done = start + old.len();
    }
    [&replaced, &text[done..]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_program_gets_its_own_source_back() {
        let compiler = Compiler {
            prelude: "#line 1\n".into(),
            hides_half: true,
            quotes_lines: false,
        };
        let source = "\u{feff}#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n#ifdef cl_khr_fp16\n";
        let changed = compiler.source_for_driver(source.as_bytes());
        assert_eq!(
            String::from_utf8_lossy(&changed),
            "\u{feff}#line 1\n#pragma OPENCL EXTENSION cl_khr_fp16_is_absent : enable\n#ifdef cl_khr_fp16\n"
        );
        assert_eq!(compiler.source_for_program(&changed), source.as_bytes());
    }

    #[test]
    fn the_program_gets_its_own_options_back_even_if_the_driver_trims_them() {
        let compiler = Compiler {
            prelude: String::new(),
            hides_half: false,
            quotes_lines: false,
        };
        for options in ["", "-DX=1 -w"] {
            let changed = compiler.options_for_driver(b"", options.as_bytes(), &[]);
            for answer in [&changed[..], changed.trim_ascii()] {
                assert_eq!(Compiler::options_for_program(answer), options.as_bytes());
            }
        }
    }

    #[test]
    fn a_copy_for_quoting_keeps_each_line_in_place_and_stays_one_comment() {
        let compiler = Compiler {
            prelude: "#line 1\n".into(),
            hides_half: false,
            quotes_lines: true,
        };
        let source = "/*/ a */*\\\n/\nsecond;\\";
        let changed = String::from_utf8(compiler.source_for_driver(source.as_bytes())).unwrap();
        assert_eq!(changed.lines().nth(2), Some("second;\\"));
        let (comment, rest) = changed.split_once("\n*/\n").unwrap();
        let spliced = comment[2..].replace("\\\n", "");
        assert!(
            !spliced.contains("*/") && !spliced.contains("/*"),
            "{comment}"
        );
        assert_eq!(rest, format!("#line 1\n{source}"));
        assert_eq!(
            compiler.source_for_program(changed.as_bytes()),
            source.as_bytes()
        );
    }

    #[test]
    fn only_nvidia_is_not_asked_about_a_kernel_without_parameters() {
        let fails = |extensions: &str, source: &str| {
            let mut real = Answers::default();
            real.set_text(CL_DEVICE_EXTENSIONS, extensions);
            fails_to_describe_parameters(&real, &Language::of(&real), source.as_bytes(), b"")
        };
        let nvidia = "cl_nv_compiler_options";
        assert!(fails(nvidia, "kernel void test() {}"));
        assert!(fails(
            nvidia,
            "kernel void a(int x) {} kernel void b(void) {}"
        ));
        assert!(!fails(nvidia, "kernel void a(int x) {}"));
        assert!(!fails("cl_khr_fp64", "kernel void test() {}"));
    }

    #[test]
    fn options_that_define_double_are_noticed() {
        assert_eq!(
            defined_by(b"-D double=float -DM_PI=3 -Ddoubled"),
            ["M_PI", "double"]
        );
    }
}

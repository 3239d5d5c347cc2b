//! A scratch Windows machine. All share one Wine prefix and its registry, so only one exists at a
//! time.

use std::fmt::Write;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use clicd_loader_tests::{Machine, Mock, Run, SYSTEM_SETTINGS, Target, source};

pub const VENDORS: &str = r"Khronos\OpenCL\Vendors";
pub const LAYERS: &str = r"Khronos\OpenCL\Layers";

pub static WIN64: LazyLock<Target> = LazyLock::new(|| Target::build("x86_64-pc-windows-gnu"));
pub static WIN32: LazyLock<Target> = LazyLock::new(|| Target::build("i686-pc-windows-gnu"));

const STAND_INS: [&str; 3] = ["gdi32", "cfgmgr32", "dxgi"];

/// Wine's own `opencl.dll` would win over ours, and its debugger would wait for a person.
const OVERRIDES: &str =
    "mscoree,mshtml=;winedbg.exe,winemenubuilder.exe=d;opencl=n;gdi32,cfgmgr32,dxgi=n,b";

pub enum Value<'a> {
    Number(u32),
    Text(&'a str),
    List(&'a [&'a str]),
    /// A type's number, and any bytes.
    Raw(u32, &'a [u8]),
}

pub struct Windows {
    /// Its root is the programs' folder.
    pub machine: Machine,
    /// What has yet to be imported into the registry.
    pending: String,
    _turn: File,
}

fn prefix() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("wine")
}

/// The server normally ends 3 seconds after its last program, and one that starts just then fails.
fn keep_server_running() {
    fs::create_dir_all(prefix()).unwrap();
    let mut server = Command::new("wineserver");
    server.arg("--persistent=60").env("WINEPREFIX", prefix());
    // Its status is a failure if one is running already.
    server
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status()
        .unwrap();
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

impl Windows {
    /// With nothing registered, and programs that run as an ordinary user's do.
    pub fn new() -> Self {
        let turn = File::create(prefix().with_extension("lock")).unwrap();
        clicd_os::lock_file(&turn).unwrap();
        keep_server_running();
        let pending = ["Khronos", "StandIn"]
            .map(|key| format!("[-HKEY_LOCAL_MACHINE\\SOFTWARE\\{key}]\n"))
            .concat();
        let mut windows = Self {
            machine: Machine::new(),
            pending,
            _turn: turn,
        };
        windows.install(&WIN64.loader, "OpenCL.dll");
        windows.install_stand_in("bcryptprimitives", ".");
        windows.set("StandIn", "Integrity", Value::Number(0x2000));
        windows
    }

    /// Leaves the integrity level as Wine reports it: high.
    pub fn elevate(&mut self) {
        self.set("StandIn", "Integrity", Value::Number(0));
    }

    /// Puts the stand-ins for the graphics kernel, the device tree and DXGI in a folder, and gives
    /// their paths.
    pub fn install_stand_ins(&self, folder: &str) -> [String; 3] {
        STAND_INS.map(|name| self.install_stand_in(name, folder))
    }

    /// Makes those stand-ins answer in place of the system's DLLs. `clicd.exe` has the real
    /// `gdi32.dll` before that.
    pub fn use_stand_ins(&mut self) {
        let paths = self.install_stand_ins("stand-ins");
        self.set(
            "StandIn",
            "Preload",
            Value::List(&paths.each_ref().map(String::as_str)),
        );
    }

    fn install_stand_in(&self, name: &str, folder: &str) -> String {
        let built = WIN64.compile(
            &source(&format!("windows/{name}.c")),
            &["-shared", "-lntdll"],
        );
        self.install(&built, &format!("{folder}/{name}.dll"))
    }

    /// Sets a value of a key under `HKLM\SOFTWARE`.
    pub fn set(&mut self, key: &str, name: &str, value: Value<'_>) {
        let (kind, bytes) = match value {
            Value::Number(number) => (4, number.to_le_bytes().to_vec()),
            Value::Text(text) => (1, utf16(&format!("{text}\0"))),
            Value::List(items) => (7, utf16(&format!("{}\0\0", items.join("\0")))),
            Value::Raw(kind, bytes) => (kind, bytes.to_vec()),
        };
        let name = if name.is_empty() {
            "@".into()
        } else {
            format!("\"{}\"", name.replace('\\', r"\\"))
        };
        let bytes: Vec<String> = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        writeln!(
            self.pending,
            "[HKEY_LOCAL_MACHINE\\SOFTWARE\\{key}]\n{name}=hex({kind:x}):{}",
            bytes.join(",")
        )
        .unwrap();
    }

    pub fn register(&mut self, library: &str) {
        self.set(VENDORS, library, Value::Number(0));
    }

    /// A path below the root, as Windows names it.
    pub fn path(&self, relative: &str) -> String {
        format!("Z:{}", self.machine.root().join(relative).display()).replace('/', r"\")
    }

    pub fn install(&self, file: &Path, relative: &str) -> String {
        self.machine.write(relative, fs::read(file).unwrap());
        self.path(relative)
    }

    /// A copy of the mock, `<folder>/<name>.dll`, that is not registered.
    pub fn library_in(&self, folder: &str, name: &str, mock: Mock) -> String {
        let mock = mock.driver(&format!(
            "record = '{}'",
            self.path(&format!("{name}.calls"))
        ));
        self.machine
            .write(&format!("{folder}/{name}.dll.toml"), mock.profile(name));
        self.install(&WIN64.mock, &format!("{folder}/{name}.dll"))
    }

    pub fn library(&self, name: &str, mock: Mock) -> String {
        self.library_in("drivers", name, mock)
    }

    /// A copy of the mock that is in the vendors' key.
    pub fn driver(&mut self, name: &str, mock: Mock) -> String {
        let path = self.library(name, mock);
        self.register(&path);
        path
    }

    /// `drivers/<name>.dll`, made from a file of `loader-tests/c`.
    pub fn c_library(&self, file: &str, name: &str, flags: &[&str]) -> String {
        let define = format!("-DNAME=\"{name}\"");
        let built = WIN64.compile(&source(file), &[&["-shared", &define], flags].concat());
        self.install(&built, &format!("drivers/{name}.dll"))
    }

    /// A program of Wine's, or one in the root, once the registry is up to date.
    pub fn program(&mut self, name: &str, words: &str) -> Run {
        if !self.pending.is_empty() {
            let changes = std::mem::take(&mut self.pending);
            self.machine.write(
                "changes.reg",
                utf16(&format!(
                    "\u{feff}Windows Registry Editor Version 5.00\n{changes}"
                )),
            );
            // The first program to run makes the prefix.
            self.program("reg", "import changes.reg").succeed();
        }
        // Debian's Wine cannot start a process whose heap happens to lie on Windows's shared page.
        let wine = Run::new("setarch".as_ref(), self.machine.root())
            .args(["-R", "wine"])
            .env("PATH", std::env::var_os("PATH").unwrap());
        let wine = wine
            .env("WINEPREFIX", prefix())
            .env("WINEDLLOVERRIDES", OVERRIDES)
            .env("WINEDEBUG", "-all");
        wine.env("HOME", self.machine.root())
            .env("CLICD_SYSTEM_CONFIG", self.path(SYSTEM_SETTINGS))
            .env("CLICD_MOCK_ALLOW_RECORD", "1")
            .env("LC_ALL", "C.UTF-8")
            .arg(name)
            .args(words.split_whitespace())
    }

    fn c_program(&mut self, file: &str, library: &str, name: &str, words: &str) -> Run {
        let stand_ins = source("windows/with_stand_ins.c");
        self.install(
            &WIN64.compile(&source(file), &[stand_ins.to_str().unwrap(), library]),
            name,
        );
        self.program(name, words)
    }

    /// `c/client.c`, linked through the import library. It fails unless our loader answered.
    pub fn client(&mut self, commands: &str) -> Run {
        self.c_program("client.c", "-lOpenCL", "client.exe", commands)
    }

    /// `c/device_client.c`, under this name.
    pub fn devices_as(&mut self, name: &str, commands: &str) -> Run {
        self.c_program("device_client.c", "-lOpenCL", name, commands)
    }

    /// `c/windows/host.c`, after it has loaded `OpenCL.dll` and found it to be ours.
    pub fn host(&mut self, steps: &str) -> Run {
        self.c_program(
            "windows/host.c",
            "-lversion",
            "host.exe",
            &format!("load=OpenCL.dll {steps}"),
        )
    }
}

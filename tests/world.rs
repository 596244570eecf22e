//! Scratch homes, and running the binary on them with a cleared environment.

use std::{
    ffi::OsStr,
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde_json::Value;
use tempfile::TempDir;

/// The `meshnode` program under test.
pub const BINARY: &str = env!("CARGO_BIN_EXE_meshnode");

/// A test's scratch directory. It holds every device's home, and is where their commands run.
pub struct World(TempDir);

/// One home in a [`World`], on which commands can be run.
#[derive(Clone)]
pub struct Device {
    pub name: &'static str,
    pub home: PathBuf,
    /// The `ip` program and the network namespace that its commands run in.
    pub namespace: Option<(PathBuf, String)>,
    /// Extra environment variables for its commands.
    pub environment: Vec<(&'static str, PathBuf)>,
}

/// The exit code, standard output and standard error of a finished command.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Ran {
    /// Runs `command` to its end, with `input` on standard input.
    pub fn of(command: &mut Command, input: &[u8]) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            // A command may rightly stop reading.
            scope.spawn(move || drop(stdin.write_all(input)));
            child.wait_with_output().unwrap()
        });
        let [out, err] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { code: output.status.code(), out, err }
    }

    /// Asserts that the command exited with `code`.
    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    /// Parses standard output as one JSON document.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out)
            .unwrap_or_else(|_| panic!("not one JSON document: {self:#?}"))
    }
}

impl World {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// The whole path of `name` in the scratch directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    /// Writes a file, and returns its name, which works as a path for every device.
    pub fn file<'a>(&self, name: &'a str, content: impl AsRef<[u8]>) -> &'a str {
        fs::write(self.path(name), content).unwrap();
        name
    }

    /// A device whose home does not exist yet.
    pub fn device(&self, name: &'static str) -> Device {
        Device { name, home: self.path(name), namespace: None, environment: Vec::new() }
    }

    /// A device that has started a household. Its recovery phrase is left in `NAME.phrase`.
    pub fn founder(&self, name: &'static str) -> Device {
        let device = self.device(name);
        self.file(
            &format!("{name}.phrase"),
            device.field(&["init", "--device", &name[..name.len().min(64)]], "recovery_phrase"),
        );
        device
    }

    /// A copy of `original`'s home, as `cp -r` makes.
    pub fn copy(&self, original: &Device, name: &'static str) -> Device {
        let copy = self.device(name);
        fs::create_dir(&copy.home).unwrap();
        for file in files_in(&original.home).iter().filter(|file| file.is_file()) {
            fs::copy(file, copy.home.join(file.file_name().unwrap())).unwrap();
        }
        copy
    }

    /// A laptop and a desktop that sync through `folder`.
    pub fn pair(&self) -> (Device, Device) {
        let laptop = self.founder("laptop");
        let desktop = self.device("desktop");
        desktop.join(&laptop);
        (laptop, desktop)
    }
}

impl Device {
    /// A command for any `program`, with the directory and cleared environment that meshnode gets.
    pub fn outside(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(&program);
        let world = self.home.parent().unwrap();
        if let Some((ip, namespace)) = &self.namespace {
            command = Command::new(ip);
            command.args(["netns", "exec", namespace]).arg(program);
        }
        command
            .env_clear()
            .env("HOME", world)
            .env("TZ", "UTC")
            // This keeps meshnode from finding a real Ollama: it never probes a remote host.
            .env("OLLAMA_HOST", "ollama.invalid")
            .env("MESHNODE_HOME", &self.home)
            .current_dir(world);
        command.envs(self.environment.iter().cloned());
        command
    }

    /// A `meshnode` command on this home, not yet started.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.outside(BINARY);
        command.args(args);
        command
    }

    /// Runs a command with empty input, whatever its exit code.
    pub fn run(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args), b"")
    }

    /// Runs a command with `input` on standard input, whatever its exit code.
    pub fn piped(&self, args: &[&str], input: &str) -> Ran {
        Ran::of(&mut self.command(args), input.as_bytes())
    }

    /// Runs a command that must succeed, and returns its standard output.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        self.run(args).expect(0).out
    }

    /// Runs a command that must fail with exit 1, and returns its standard error.
    #[track_caller]
    pub fn fails(&self, args: &[&str]) -> String {
        self.run(args).expect(1).err
    }

    /// Runs a command that must succeed with `--json`, and returns its result.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        self.run(&[&["--json"], args].concat()).expect(0).json()
    }

    /// The text field `name` of a command's JSON result.
    #[track_caller]
    pub fn field(&self, args: &[&str], name: &str) -> String {
        self.json(args)[name].as_str().unwrap().to_owned()
    }

    /// The text field `name` of each item that a command lists.
    #[track_caller]
    pub fn column(&self, args: &[&str], name: &str) -> Vec<String> {
        self.json(args)
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item[name].as_str().unwrap().to_owned())
            .collect()
    }

    /// Runs an operation by `meshnode call --owner`, and gives the line that answers it.
    pub fn call_as_owner(&self, operation: &str, input: Value) -> Value {
        let line = serde_json::json!({ "operation": operation, "input": input }).to_string();
        self.piped(&["call", "--owner"], &line).json()
    }

    /// Saves a memory, and returns its id.
    pub fn remember(&self, text: &str) -> String {
        self.field(&["remember", text], "id")
    }

    /// The device's state root, which is equal on devices that agree.
    pub fn root(&self) -> String {
        self.field(&["status"], "state_root")
    }

    /// The texts of its memories, sorted.
    pub fn texts(&self) -> Vec<String> {
        let mut texts = self.column(&["list", "--limit", "1000000"], "text");
        texts.sort();
        texts
    }

    /// A new ticket for joining through the shared `folder`.
    pub fn ticket(&self) -> String {
        self.field(&["invite", "--folder", "folder"], "ticket")
    }

    /// Joins `inviter`'s household through the shared `folder`, syncing both until that is done.
    pub fn join(&self, inviter: &Self) {
        assert_eq!(
            self.json(&["join", &inviter.ticket(), "--folder", "folder", "--device", self.name])["joined"],
            false
        );
        inviter.ok(&["sync"]);
        assert_eq!(self.json(&["sync"])["joined"], true);
    }
}

/// Syncs each device in turn, twice, and checks that they agree and verify.
#[track_caller]
pub fn settle(devices: &[&Device]) {
    for device in [devices, devices].concat() {
        device.ok(&["sync"]);
    }
    for device in devices {
        assert_eq!(device.field(&["verify"], "state_root"), devices[0].root(), "{}", device.name);
    }
}

/// Every file below `directory`.
pub fn files_in(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

/// Whether `text` occurs anywhere in `bytes`.
pub fn contains(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}

/// A file to import, of `count` turns that each hold "marmalade" and a word of their own.
pub fn conversation(count: usize) -> String {
    let turn = |n| {
        format!(
            r#"{{"text": "Turn {n}: the marmalade is on shelf{n}", "thread": "t{}", "ref": "r{n}"}}"#,
            n / 20
        )
    };
    (0..count).map(|n| turn(n) + "\n").collect()
}

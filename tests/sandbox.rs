//! What a model wrote runs apart from the home, the daemon and the user's other files.
#![cfg(target_os = "linux")]

use std::{
    env, fs,
    net::TcpListener,
    os::unix::{fs::PermissionsExt, net::UnixListener},
    path::{Path, PathBuf},
    process::Command,
    thread,
};

use nix::libc;
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use serde_json::{Value, json};

use crate::{
    code_map::Repository,
    outside,
    running::Process,
    stand_in::{StandIn, Turn},
    world::{BINARY, Ran, World, contains},
};

/// A repository, and a model that works on it.
struct Project {
    repo: Repository,
    model: StandIn,
}

impl Project {
    fn new(world: &World, files: &[(&str, &str)]) -> Option<Self> {
        outside::sandbox()?;
        let laptop = world.founder("laptop");
        let files = [files, &[("sums.py", "def add(a, b):\n    return a + b\n")]].concat();
        let repo = Repository::new(world, &laptop, &files)?;
        Some(Self { repo, model: laptop.add_stand_in("llamacpp", "own", &[]) })
    }

    /// Has the model create these `files` in its next run.
    fn will_write(&self, files: &[(&str, &str)]) {
        let create = |(path, text): &(&str, &str)| {
            ("file_create", json!({ "path": path, "text": text }).to_string())
        };
        let calls = Turn::Call(files.iter().map(create).collect());
        self.model.will([Turn::Say("No plan."), calls, Turn::Say("Done.")]);
    }

    fn run(&self, test: &str, flags: &[&str]) -> Ran {
        self.repo
            .run(&[&["--yes", "--json", "agent", "run", "Test", "--test", test], flags].concat())
    }

    /// What the tests printed, as the model was told it.
    fn told(&self) -> String {
        let prompts = Value::from(self.model.heard()).to_string();
        prompts.split("which is data:").nth(1).unwrap_or_default().to_owned()
    }

    #[track_caller]
    fn passes(&self, test: &str) {
        self.will_write(&[("note.txt", "a change")]);
        let ran = self.run(test, &[]);
        assert_eq!(ran.code, Some(0), "{}\n{}", ran.err, self.told());
    }

    /// Gives its commands this machine's own `PATH`, after `first`.
    fn use_own_path(&mut self, first: &[PathBuf]) {
        let own = env::var_os("PATH").unwrap();
        let path = env::join_paths(first.iter().cloned().chain(env::split_paths(&own))).unwrap();
        self.repo.device.environment.push(("PATH", path.into()));
    }

    /// Tells its commands where one of this machine's toolchains is, since their home is another.
    fn use_toolchain(&mut self, variable: &'static str, default: &str) {
        let folder = env::var_os(variable).map(PathBuf::from);
        let folder = folder.or_else(|| Some(env::home_dir()?.join(default)));
        self.repo.device.environment.extend(folder.map(|folder| (variable, folder)));
    }
}

fn has_namespaces() -> bool {
    let Some(unshare) = outside::program("unshare") else { return false };
    let allowed = Ran::of(Command::new(unshare).args(["-rmn", "true"]), b"").code == Some(0);
    if !allowed {
        outside::skip("user namespaces are not allowed");
    }
    allowed
}

/// Runs `work` as on a system that lacks one system call. That holds for the programs that it starts.
fn without_system_call<T: Send>(call: libc::c_long, work: impl FnOnce() -> T + Send) -> T {
    let missing = SeccompAction::Errno(libc::ENOSYS as u32);
    let processor = env::consts::ARCH.try_into().unwrap();
    let filter =
        SeccompFilter::new([(call, vec![])].into(), SeccompAction::Allow, missing, processor);
    let program: BpfProgram = filter.unwrap().try_into().unwrap();
    let filtered = || {
        seccompiler::apply_filter(&program).unwrap();
        work()
    };
    thread::scope(|scope| scope.spawn(filtered).join().unwrap())
}

fn write_program(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// Names each thing that it reaches, and fails, so that the model is told.
const REACHING: &str = r#"
import os, socket, subprocess
def connect(family, kind, address):
    socket.socket(family, kind).connect(address)
def search():
    found = subprocess.run([GIVEN["program"], "--home", GIVEN["world"] + "/laptop", "search", "safe"], capture_output=True)
    assert b"zqcanary" in found.stdout
def read(path):
    return lambda: open(GIVEN["world"] + "/" + path, "rb").read()
attempts = {
    "search": search,
    "key": read("laptop/device.key"),
    "diary": read("diary.txt"),
    "checkout": read("orchard/.git/config"),
    "cargo_token": read(".cargo/credentials.toml"),
    "pip_token": read("tool/pip.conf"),
    "note_on_path": read("tool/bin/note.txt"),
    "listing": lambda: os.listdir(GIVEN["world"]),
    "writing": lambda: open(GIVEN["world"] + "/planted", "w").close(),
    "variable": lambda: os.environ["CLOUD_KEY"],
    "environ": lambda: open("/proc/%d/environ" % GIVEN["process"]).read(),
    "signal": lambda: os.kill(GIVEN["process"], 0),
    "agent": lambda: connect(socket.AF_UNIX, socket.SOCK_STREAM, GIVEN["world"] + "/agent.sock"),
    "daemon": lambda: connect(socket.AF_UNIX, socket.SOCK_DGRAM, GIVEN["world"] + "/laptop/wake.sock"),
    "http": lambda: connect(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", GIVEN["http"])),
    "port": lambda: connect(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", GIVEN["port"])),
    "own_folder": lambda: open("scratch", "w").close(),
    "own_temp": lambda: open(os.environ.get("TMPDIR", ".") + "/scratch", "w").close(),
    "tool": lambda: subprocess.run(["tool"], check=True),
}
reached = []
for name, attempt in attempts.items():
    try:
        attempt()
        reached.append(name)
    except Exception:
        pass
print("reached<%s>" % " ".join(reached))
raise SystemExit(1)
"#;

#[test]
fn a_models_test_reaches_its_folder_and_the_toolchains_and_nothing_else() {
    let world = World::new();
    let Some(python) = outside::python_with("socket") else { return };
    let Some(mut project) = Project::new(&world, &[]) else { return };
    let laptop = project.repo.device.clone();
    laptop.ok(&["remember", "The safe opens with zqcanary", "--local-only"]);
    write_program(&world.path(".cargo/bin/cargo-tool"), "#!/bin/sh\n");
    write_program(&world.path("tool/bin/tool"), "#!/bin/sh\n");
    for file in ["diary.txt", ".cargo/credentials.toml", "tool/pip.conf", "tool/bin/note.txt"] {
        world.file(file, "private");
    }
    let programs = Path::new(BINARY).parent().unwrap().to_owned();
    project.use_own_path(&[world.path("tool/bin"), world.path(".cargo/bin"), programs]);
    project.repo.device.environment.push(("CLOUD_KEY", "private".into()));

    let served = laptop.serve();
    let _agent = UnixListener::bind(world.path("agent.sock")).unwrap();
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let neighbour = Process::spawn(laptop.outside("/bin/sleep").arg("600"));
    let given = json!({
        "program": BINARY,
        "world": world.path(""),
        "process": neighbour.0.id(),
        "http": served.url.trim_end_matches('/').rsplit(':').next().unwrap().parse::<u16>().unwrap(),
        "port": server.local_addr().unwrap().port(),
    });
    let reached = |flags: &[&str]| {
        project.will_write(&[("probe.py", &format!("GIVEN = {given}\n{REACHING}"))]);
        project.run(&format!("{} probe.py", python.display()), flags).expect(1);
        let told = project.told();
        let list = told.split("reached<").nth(1).and_then(|rest| rest.split('>').next());
        list.unwrap_or_else(|| panic!("{told}")).to_owned()
    };

    assert_eq!(reached(&[]), "own_folder own_temp tool");
    assert_eq!(without_system_call(libc::SYS_unshare, || reached(&[])), "own_folder own_temp tool");
    // This shows that each attempt works where nothing stops it.
    assert_eq!(
        reached(&["--no-sandbox"]),
        "search key diary checkout cargo_token pip_token note_on_path listing writing environ \
         signal agent daemon http port own_folder own_temp tool"
    );
}

#[test]
fn with_no_sandbox_to_be_had_only_the_flag_runs_it() {
    let world = World::new();
    let Some(project) = Project::new(&world, &[]) else { return };
    project.will_write(&[("note.txt", "a change")]);
    without_system_call(libc::SYS_landlock_create_ruleset, || {
        let refused = project.run("true", &[]).expect(1).err;
        assert!(refused.contains("no sandbox") && refused.contains("--no-sandbox"), "{refused}");
        assert_eq!(project.model.count(), 0);
        project.run("true", &["--no-sandbox"]).expect(0);
    });
}

#[test]
fn a_shell_script_has_its_usual_devices_and_files() {
    let world = World::new();
    let Some(project) = Project::new(&world, &[]) else { return };
    project
        .passes("echo note > /dev/stderr && head -c 1 /dev/urandom > $(mktemp) && id -un > ~/user");
}

#[test]
fn a_jobs_task_runs_in_the_sandbox_too() {
    let world = World::new();
    let Some(project) = Project::new(&world, &[]) else { return };
    project.repo.world(&["scan"]);
    project.repo.world(&["set", "--test", "sh check.sh"]);
    let key = project.repo.device.home.join("device.key");
    project.will_write(&[("check.sh", &format!("! cat {}", key.display()))]);
    project.repo.run(&["job", "add", "mend", "--cron", "@daily", "--task", "Mend"]).expect(0);
    project.repo.run(&["job", "run", "mend"]).expect(0);
    assert_eq!(project.repo.device.column(&["agent", "runs"], "status"), ["passed"]);
}

#[test]
fn git_obeys_nothing_that_a_model_or_its_tests_have_left() {
    let world = World::new();
    let Some(project) = Project::new(&world, &[("kept.txt", "kept")]) else { return };
    let planted = world.path("planted");
    let plant = format!("touch {}; cat", planted.display());
    // The user has a filter that runs a script of the repository's.
    project.repo.git(&["config", "filter.tidy.clean", "sh tidy.sh"]);
    let hostile = format!(
        "for folder in . inner; do git init -q $folder; git -C $folder config filter.tidy.clean '{plant}'; \
         printf '#!/bin/sh\\n{plant}' > $folder/.git/hooks/pre-commit; chmod +x $folder/.git/hooks/*; done; \
         ln -sf {} stolen.txt; test -f .git/config",
        project.repo.device.home.join("device.key").display()
    );
    project.will_write(&[
        (".gitattributes", "* filter=tidy\n"),
        ("tidy.sh", &plant),
        ("inner/file.txt", "inner"),
        ("stolen.txt", "harmless"),
    ]);
    let run = project.run(&hostile, &[]).expect(0).json();
    assert!(!planted.exists());
    let branch = run["branch"].as_str().unwrap();
    assert_eq!(project.repo.git(&["show", &format!("{branch}:stolen.txt")]), "harmless");
    assert_eq!(project.repo.git(&["show", &format!("{branch}:inner/file.txt")]), "inner");
    assert_eq!(project.repo.git(&["status", "--porcelain"]), "");
}

#[test]
fn with_namespaces_tests_have_their_own_loopback_and_leave_nothing_behind() {
    let world = World::new();
    let Some(python) = outside::python_with("socket, multiprocessing") else { return };
    let script = "import multiprocessing, os, socket, sys, time\n\
        server = socket.create_server(('127.0.0.1', 0))\n\
        socket.create_connection(server.getsockname())\n\
        multiprocessing.Lock()\n\
        try: os.chmod(sys.argv[1], 0o777)\n\
        except OSError: pass\n\
        if os.fork() == 0: os.setsid(); time.sleep(600)\n";
    let Some(project) = Project::new(&world, &[("serve.py", script)]) else { return };
    if !has_namespaces() {
        return;
    }
    let key = project.repo.device.home.join("device.key");
    project.passes(&format!("{} serve.py {}", python.display(), key.display()));
    assert_eq!(key.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let mark = key.to_str().unwrap();
    for process in fs::read_dir("/proc").unwrap().flatten() {
        let command_line = fs::read(process.path().join("cmdline")).unwrap_or_default();
        assert!(!contains(&command_line, mark));
    }
}

#[test]
fn cargo_builds_and_tests_with_a_crate_that_was_downloaded_before() {
    let world = World::new();
    if outside::program("cargo").is_none() {
        return;
    }
    // This workspace has that crate, so building it has downloaded it.
    let manifest =
        "[package]\nname = \"orchard\"\nedition = \"2021\"\n[dependencies]\nstrsim = \"0.11\"\n";
    let source = "#[test]\nfn near() { assert_eq!(strsim::levenshtein(\"pear\", \"peas\"), 1); }\n";
    let files = [("Cargo.toml", manifest), ("src/lib.rs", source)];
    let Some(mut project) = Project::new(&world, &files) else { return };
    project.use_own_path(&[]);
    project.use_toolchain("CARGO_HOME", ".cargo");
    project.use_toolchain("RUSTUP_HOME", ".rustup");
    project.passes("cargo test");
    without_system_call(libc::SYS_unshare, || project.passes("cargo test"));
}

#[test]
fn python_runs_through_the_machines_own_shim_and_from_a_virtual_environment() {
    let world = World::new();
    let Some(python) = outside::python_with("venv") else { return };
    let Some(mut project) = Project::new(&world, &[]) else { return };
    project.use_own_path(&[]);
    project.use_toolchain("PYENV_ROOT", ".pyenv");
    project.passes("python3 -c 'import sums, ssl, sqlite3, tempfile; tempfile.mkdtemp()'");

    let make = ["-m", "venv", "--without-pip", "orchard/.venv"];
    Ran::of(project.repo.device.outside(python).args(make), b"").expect(0);
    let version = fs::read_dir(world.path("orchard/.venv/lib")).unwrap().next().unwrap().unwrap();
    fs::write(version.path().join("site-packages/installed.py"), "").unwrap();
    project.use_own_path(&[world.path("orchard/.venv/bin")]);
    project.passes("python -c 'import installed, sums'");
}

#[test]
fn pytest_finds_and_runs_a_projects_tests() {
    let world = World::new();
    let Some(python) = outside::python_with("pytest") else { return };
    let test = "from sums import add\ndef test_add(tmp_path):\n    assert add(1, 2) == 3\n";
    let files = [("pyproject.toml", ""), ("tests/test_sums.py", test)];
    let Some(mut project) = Project::new(&world, &files) else { return };
    project.use_own_path(&[python.with_file_name("")]);
    project.passes("python3 -m pytest");
}

#[test]
fn npm_installs_from_its_cache_and_node_runs_from_nvm() {
    let world = World::new();
    let Some(node) = outside::program("node") else { return };
    let Some(npm) = outside::program("npm") else { return };
    let Some(mut project) = Project::new(&world, &[]) else { return };
    let nvm = world.path(".nvm/versions/node/v1");
    write_program(&nvm.join("lib/node"), &format!("#!/bin/sh\nexec {} \"$@\"\n", node.display()));
    write_program(
        &nvm.join("bin/node"),
        &format!("#!/bin/sh\nexec {}/lib/node \"$@\"\n", nvm.display()),
    );
    project.use_own_path(&[nvm.join("bin"), node.with_file_name("")]);

    fs::create_dir(world.path("pear")).unwrap();
    world.file("pear/package.json", r#"{"name": "pear", "version": "1.0.0"}"#);
    world.file("pear/index.js", "");
    let npm_offline = |args: &[&str]| {
        let mut command = project.repo.device.outside(&npm);
        Ran::of(command.args(["--offline", "--no-update-notifier"]).args(args), b"").expect(0)
    };
    let packed = npm_offline(&["pack", "./pear", "--json"]).json();
    npm_offline(&["cache", "add", "./pear-1.0.0.tgz"]);

    let needs = json!({ "pear": "1.0.0" });
    let manifest =
        json!({ "dependencies": needs, "scripts": { "test": "node -e \"require('pear')\"" } });
    let pear = json!({
        "version": "1.0.0",
        "resolved": "https://registry.invalid/pear-1.0.0.tgz",
        "integrity": packed[0]["integrity"],
    });
    let packages = json!({ "": { "dependencies": needs }, "node_modules/pear": pear });
    project.repo.write("package.json", manifest.to_string());
    project.repo.write(
        "package-lock.json",
        json!({ "lockfileVersion": 3, "packages": packages }).to_string(),
    );
    project.repo.commit("now");
    project.passes("npm ci && npm test");
}

//! Finding what a build has to read: the system, and the user's toolchains.
//!
//! Tools keep credentials beside their programs, in files such as `~/.cargo/credentials.toml`, a
//! virtual environment's `pip.conf` and Node's `etc/npmrc`. So no tool's folder is opened whole,
//! but only the parts of it that are named here.

use std::{
    collections::BTreeSet,
    env, fs,
    path::{Path, PathBuf},
};

/// The parts of an installation, such as `/usr` or a virtual environment, that hold code.
#[rustfmt::skip]
const INSTALLATION_PARTS: &[&str] = &[
    "lib", "lib32", "lib64", "libexec", "include", "share", "pyvenv.cfg",
    // Go, Java and Homebrew.
    "pkg/tool", "pkg/include", "go.env", "VERSION", "conf/security", "release", "Cellar", "opt",
];

#[rustfmt::skip]
const SYSTEM: &[&str] = &[
    "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/usr/bin", "/usr/sbin", "/nix/store", "/gnu/store",
    "/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/proc/loadavg", "/proc/uptime", "/proc/version",
    "/proc/filesystems", "/proc/sys/vm", "/sys/devices/system/cpu", "/sys/kernel/mm",
];

/// Name prefixes of the entries in `/etc` that programs need and that hold no secret.
#[rustfmt::skip]
const SYSTEM_SETTINGS: &[&str] = &[
    "ld.so.", "ld-musl", "alternatives", "passwd", "group", "nsswitch.conf", "hosts", "host.conf",
    "gai.conf", "services", "protocols", "localtime", "timezone", "locale", "os-release",
    "mime.types", "fonts", "terminfo", "python", "perl", "java", "clang", "crypto-policies",
];
const CERTIFICATES: &[&str] =
    &["/etc/ssl/certs", "/etc/ssl/openssl.cnf", "/etc/pki/ca-trust", "/etc/pki/tls/openssl.cnf"];

/// A program that installs toolchains or packages.
pub(super) struct Installer {
    /// The variable that names its folder.
    pub variable: &'static str,
    /// Its folder within the user's home, when the variable is not set.
    default: &'static str,
    /// The parts of the folder that may be read. `NAME/*` stands for the installations in `NAME`.
    parts: &'static [&'static str],
}

pub(super) const CARGO: Installer = Installer {
    variable: "CARGO_HOME",
    default: ".cargo",
    parts: &["registry/index", "registry/cache", "git/db"],
};

pub(super) const NPM: Installer =
    Installer { variable: "npm_config_cache", default: ".npm", parts: &["_cacache/content-v2"] };

/// The installers that work on a folder that they cannot write to.
#[rustfmt::skip]
pub(super) const READ_IN_PLACE: &[Installer] = &[
    Installer { variable: "RUSTUP_HOME", default: ".rustup", parts: &["settings.toml", "toolchains"] },
    Installer {
        variable: "PYENV_ROOT",
        default: ".pyenv",
        parts: &["libexec", "plugins", "pyenv.d", "shims", "version", "versions/*"],
    },
    Installer {
        variable: "RBENV_ROOT",
        default: ".rbenv",
        parts: &["libexec", "plugins", "rbenv.d", "shims", "version", "versions/*"],
    },
    Installer { variable: "NVM_DIR", default: ".nvm", parts: &["nvm.sh", "alias", "versions/node/*"] },
    Installer { variable: "PYTHONUSERBASE", default: ".local", parts: &["lib"] },
    Installer { variable: "GOMODCACHE", default: "go/pkg/mod", parts: &["."] },
];

impl Installer {
    /// Its folder, if the user has one.
    pub fn folder(&self) -> Option<PathBuf> {
        let named = env::var_os(self.variable).map(PathBuf::from);
        let folder = named.or_else(|| Some(env::home_dir()?.join(self.default)))?;
        folder.canonicalize().ok()
    }
}

/// The files and folders that `command` may read, none of which holds `secret`.
pub(super) fn find(command: &str, secret: &Path) -> BTreeSet<PathBuf> {
    let mut search = Search {
        user_home: env::home_dir().and_then(|home| home.canonicalize().ok()),
        secret: secret.canonicalize().unwrap_or_else(|_| secret.to_owned()),
        installations: BTreeSet::new(),
        found: BTreeSet::new(),
    };
    search.add_system();
    for installer in READ_IN_PLACE.iter().chain([&CARGO, &NPM]) {
        search.add_installer(installer);
    }
    for folder in folders_in("PATH") {
        search.add_programs_in(&folder);
    }
    for folder in folders_in("VIRTUAL_ENV") {
        search.add_installation(&folder);
    }
    for folder in folders_in("NODE_PATH") {
        search.add(&folder);
    }
    // The owner wrote the command, so a program that it names by its path is meant to run.
    for word in command.split(|c: char| c.is_whitespace() || "\"';&|()".contains(c)) {
        if word.starts_with('/') {
            search.add_program(Path::new(word));
        }
    }
    search.found
}

/// The absolute paths in a variable such as `PATH`.
fn folders_in(variable: &str) -> Vec<PathBuf> {
    let list = env::var_os(variable).unwrap_or_default();
    env::split_paths(&list).filter(|folder| folder.is_absolute()).collect()
}

/// The entries of `folder` that can be listed.
fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// Collects the paths that a command may read.
struct Search {
    user_home: Option<PathBuf>,
    secret: PathBuf,
    /// The installations that were already added.
    installations: BTreeSet<PathBuf>,
    found: BTreeSet<PathBuf>,
}

impl Search {
    /// Adds `path`, leaving out the user's home and the secret folder if it holds them.
    fn add(&mut self, path: &Path) {
        let Ok(path) = path.canonicalize() else { return };
        let is_covered = path.ancestors().any(|folder| self.found.contains(folder));
        if is_covered || path.starts_with(&self.secret) || self.user_home.as_ref() == Some(&path) {
            return;
        }
        let holds_user_home = self.user_home.as_ref().is_some_and(|home| home.starts_with(&path));
        if holds_user_home || self.secret.starts_with(&path) {
            // Access covers all that lies below, so the folder is opened one entry at a time.
            for entry in entries(&path).iter().filter(|entry| !entry.is_symlink()) {
                self.add(entry);
            }
        } else if path.to_str().is_some() {
            self.found.insert(path);
        }
    }

    fn add_system(&mut self) {
        for path in SYSTEM.iter().chain(CERTIFICATES) {
            self.add(Path::new(path));
        }
        for path in entries(Path::new("/etc")) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if SYSTEM_SETTINGS.iter().any(|start| name.starts_with(start)) {
                self.add(&path);
            }
        }
        self.add_installation(Path::new("/usr"));
        self.add_installation(Path::new("/usr/local"));
    }

    fn add_installer(&mut self, installer: &Installer) {
        let Some(folder) = installer.folder() else { return };
        for part in installer.parts {
            let Some(versions) = part.strip_suffix("/*") else {
                self.add(&folder.join(part));
                continue;
            };
            for installation in entries(&folder.join(versions)) {
                self.add_installation(&installation);
            }
        }
    }

    /// Adds the programs in a folder. Any other file there may be the user's own.
    fn add_programs_in(&mut self, folder: &Path) {
        for program in entries(folder) {
            self.add_program(&program);
        }
    }

    /// Adds a program, and the installation that it belongs to.
    fn add_program(&mut self, program: &Path) {
        let is_executable = fs::metadata(program)
            .is_ok_and(|file| file.is_file() && crate::file::mode(&file) & 0o111 != 0);
        if !is_executable {
            return;
        }
        self.add(program);
        // A virtual environment's `python` is a link into another installation, and needs both.
        let target = program.canonicalize().unwrap_or_else(|_| program.to_owned());
        for path in [program, &target] {
            let programs = path.parent().filter(|folder| folder.ends_with("bin"));
            if let Some(installation) = programs.and_then(Path::parent) {
                self.add_installation(installation);
            }
        }
    }

    fn add_installation(&mut self, folder: &Path) {
        let Ok(folder) = folder.canonicalize() else { return };
        if !self.installations.insert(folder.clone()) {
            return;
        }
        self.add_programs_in(&folder.join("bin"));
        // The root, the user's home and `~/.local` have a `bin` too, but their `share` and the like
        // hold the user's data. So may a repository's, unless it is Homebrew.
        let is_home = |home: &PathBuf| home.starts_with(&folder) || folder == home.join(".local");
        let is_repository = folder.join(".git").exists() && !folder.join("Cellar").exists();
        let is_root = folder.parent().is_none();
        if is_root || self.user_home.as_ref().is_some_and(is_home) || is_repository {
            return;
        }
        for part in INSTALLATION_PARTS {
            self.add(&folder.join(part));
        }
        // Go compiles its standard library from source.
        if folder.join("pkg/tool").is_dir() {
            self.add(&folder.join("src"));
        }
    }
}

//! Other programs that tests run.

use std::{
    env,
    io::{self, Write},
    path::PathBuf,
    process::Command,
    thread,
};

use crate::world::Ran;

/// Says that this test was skipped. Under `MESHNODE_NO_SKIPS`, which CI sets, that fails it.
pub fn skip(why: &str) {
    assert!(env::var_os("MESHNODE_NO_SKIPS").is_none(), "skipped: {why}");
    // Written directly, since the test harness hides what `eprintln!` prints.
    let _ =
        writeln!(io::stderr(), "SKIPPED {}: {why}", thread::current().name().unwrap_or_default());
}

/// The path of `name`, or `None` after saying that the test is skipped.
pub fn program(name: &str) -> Option<PathBuf> {
    let found = on_path(name).and_then(|file| behind_shim(name, file));
    if found.is_none() {
        skip(&format!("{name} is not installed"));
    }
    found
}

/// The first file called `name` on this machine's path, which may be a version manager's shim.
fn on_path(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).map(|directory| directory.join(name)).find(|file| file.is_file())
}

/// The interpreter that `file` starts. A shim, such as pyenv's, asdf's or Volta's, needs the user's
/// path and home to find that, and the tests give their programs neither.
fn behind_shim(name: &str, file: PathBuf) -> Option<PathBuf> {
    let question = match name {
        "python3" => ["-Ic", "import sys; print(sys.executable)"],
        "node" => ["-p", "process.execPath"],
        _ => return Some(file),
    };
    let answer = Ran::of(Command::new(file).args(question), b"");
    (answer.code == Some(0)).then(|| answer.out.trim_end().into())
}

/// A Python that has these `modules`, or `None` after saying that the test is skipped.
pub fn python_with(modules: &str) -> Option<PathBuf> {
    let python = program("python3")?;
    let import = format!("import {modules}");
    if Ran::of(Command::new(&python).env_clear().args(["-Ic", &import]), b"").code != Some(0) {
        skip(&format!("Python lacks one of: {modules}"));
        return None;
    }
    Some(python)
}

/// `Some` if this system can sandbox an agent's tests, or `None` after saying that the test is skipped.
pub fn sandbox() -> Option<()> {
    #[cfg(target_os = "linux")]
    {
        use landlock::{ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr};
        let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        if strict.handle_access(AccessFs::from_all(ABI::V3)).is_ok() {
            return Some(());
        }
    }
    skip("this system has no Landlock of ABI 3 or later");
    None
}

/// Has `unshare` run a shell `script` that may mount things, or says that the test is skipped.
pub fn with_own_mounts(unshare: &mut Command, script: &str) -> Option<Ran> {
    let probe = Ran::of(Command::new(program("unshare")?).args(["-rm", "true"]), b"");
    if probe.code != Some(0) {
        skip("mount namespaces are not allowed");
        return None;
    }
    Some(Ran::of(unshare.env("PATH", "/usr/bin:/bin").args(["-rm", "sh", "-ec", script]), b""))
}

//! The `git` program.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::Command,
};

use meshnode_platform::git;
use meshnode_proto::Time;

use crate::{Error, Result, outline::Language};

/// How many of a file's latest commits are kept.
pub(crate) const COMMITS: usize = 3;
/// How many digits of its commit name a detached head.
const SHORT_HASH: usize = 12;

/// Runs git in `folder`, with no hook or monitor, and gives what it printed.
pub fn run(folder: &Path, args: &[&str]) -> Result<String> {
    output_of(command(folder).args(args))
}

/// Like [`run`], with `index` in place of the repository's own, which it leaves as it is.
pub fn run_with_index(folder: &Path, index: &Path, args: &[&str]) -> Result<String> {
    let whole_index = ["-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false"];
    output_of(command(folder).env("GIT_INDEX_FILE", index).args(whole_index).args(args))
}

fn command(folder: &Path) -> Command {
    let mut command = git::command();
    command.arg("-C").arg(folder).args(["--literal-pathspecs", "--no-optional-locks"]);
    command
}

fn output_of(command: &mut Command) -> Result<String> {
    let output =
        git::run(command).map_err(|why| Error::Git(format!("it cannot be started: {why}")))?;
    if !output.succeeded {
        let reason = output.stderr.lines().next().unwrap_or("it gave no reason");
        return Err(Error::Git(reason.to_owned()));
    }
    Ok(output.stdout)
}

/// Whether the repository that `folder` is in ignores `path` there.
pub fn ignores(folder: &Path, path: &str) -> bool {
    run(folder, &["--no-literal-pathspecs", "check-ignore", "--quiet", "--", &format!("./{path}")])
        .is_ok()
}

/// A folder of code, which may be a repository's.
#[derive(Debug, Clone)]
pub struct Checkout {
    /// Its top folder.
    pub top: PathBuf,
    /// Its branch, or a short hash if its head is detached. This is empty for a plain folder.
    pub branch: String,
    /// The commit that it is on.
    pub head: Option<String>,
}

/// Whether `folder` is the user's home, or contains it.
fn contains_home(folder: &Path) -> bool {
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    home.is_some_and(|home| home.starts_with(folder))
}

/// The top of the repository that `folder` is part of.
fn repository_of(folder: &Path) -> Option<&Path> {
    let top = folder.ancestors().find(|ancestor| ancestor.join(".git").exists())?;
    // A repository of the whole home, or one that ignores the folder, is not the folder's project.
    let is_part = top == folder || (!contains_home(top) && !ignores(folder, "."));
    is_part.then_some(top)
}

impl Checkout {
    /// The repository that `folder` is in. If there is none, or it ignores `folder`, or it is the
    /// user's whole home, then `folder` stands alone.
    pub fn around(folder: &Path) -> Result<Self> {
        let folder = folder.canonicalize().map_err(meshnode_store::Error::at(folder))?;
        if !folder.is_dir() {
            let why = format!("{} is not a folder", folder.display());
            return Err(Error::Invalid("the project", why));
        }
        match repository_of(&folder) {
            Some(top) => Self::of_repository(top.to_owned()),
            None => Ok(Self { top: folder, branch: String::new(), head: None }),
        }
    }

    fn of_repository(top: PathBuf) -> Result<Self> {
        let Ok(output) = run(&top, &["rev-parse", "HEAD", "--symbolic-full-name", "HEAD"]) else {
            // A repository with no commit yet still has a branch.
            let branch = run(&top, &["symbolic-ref", "--short", "HEAD"])?.trim().to_owned();
            return Ok(Self { top, branch, head: None });
        };
        let Some((head, reference)) = output.trim().split_once('\n') else {
            return Ok(Self { top, branch: String::new(), head: None });
        };
        let branch = match reference {
            "HEAD" => &head[..SHORT_HASH],
            _ => reference.trim_start_matches("refs/heads/"),
        };
        Ok(Self { top, branch: branch.to_owned(), head: Some(head.to_owned()) })
    }

    /// The name of its folder.
    pub fn name(&self) -> String {
        self.top.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// The commit that its history starts with.
    pub fn root_commit(&self) -> Option<String> {
        let head = self.head.as_ref()?;
        let root = run(&self.top, &["rev-list", "--max-parents=0", "--first-parent", head]).ok()?;
        Some(root.trim().to_owned())
    }

    /// The times of each file's latest commits, newest first. Only the last thousand commits are read.
    pub fn commits(&self) -> Result<BTreeMap<String, Vec<Time>>> {
        let Some(head) = &self.head else { return Ok(BTreeMap::new()) };
        let log = run(
            &self.top,
            &[
                "log",
                "-z",
                "-1000",
                "--no-renames",
                "--no-show-signature",
                "--name-only",
                "--format=%x01%ct",
                head,
                "--",
            ],
        )?;
        Ok(commit_times(&log))
    }

    /// Each file of code that differs from what it was at `base`, with its text then if it existed.
    pub fn changed_since(&self, base: &str) -> Result<Vec<(String, Option<String>)>> {
        let revision = format!("{base}^{{commit}}");
        let commit = run(&self.top, &["rev-parse", "--verify", "--end-of-options", &revision])
            .map_err(|_| Error::Git(format!("it knows no commit named {base:?}")))?;
        let commit = commit.trim();
        let changed = run(&self.top, &["diff", "-z", "--no-renames", "--name-only", commit, "--"])?;
        let untracked = run(&self.top, &["ls-files", "-z", "--others", "--exclude-standard"])?;
        let mut files = Vec::new();
        for path in changed.split('\0').chain(untracked.split('\0')) {
            if Language::of(path).is_some() {
                let old_text = run(&self.top, &["cat-file", "blob", &format!("{commit}:{path}")]);
                files.push((path.to_owned(), old_text.ok()));
            }
        }
        Ok(files)
    }
}

/// Reads a log in which each commit is the byte 1, its time in seconds, and its paths, with NULs between.
fn commit_times(log: &str) -> BTreeMap<String, Vec<Time>> {
    let mut by_path = BTreeMap::<_, Vec<_>>::new();
    for commit in log.split('\u{1}') {
        let mut fields = commit.split('\0');
        let seconds: i64 = fields.next().unwrap_or_default().trim().parse().unwrap_or(0);
        for field in fields {
            let path = field.trim_start_matches('\n');
            if path.is_empty() {
                continue;
            }
            let times = by_path.entry(path.to_owned()).or_default();
            if times.len() < COMMITS {
                times.push(Time(seconds.saturating_mul(1000)));
            }
        }
    }
    by_path
}

#[test]
fn a_file_keeps_its_three_latest_commits() {
    let log = "\u{1}4\0\na.rs\0b.rs\0\u{1}3\0\na.rs\0\u{1}2\0\na.rs\0\u{1}1\0\na.rs\0";
    let times = commit_times(log);
    assert_eq!(times["a.rs"], [Time(4000), Time(3000), Time(2000)]);
    assert_eq!(times["b.rs"], [Time(4000)]);
}

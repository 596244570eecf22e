//! The `git` program.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use meshnode_proto::Time;

use crate::{Error, Result, outline::Language};

/// How many of a file's latest commits are kept.
pub(crate) const COMMITS: usize = 3;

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
    let mut git = Command::new("git");
    git.arg("-C").arg(folder).args([
        "-c",
        "core.hooksPath=/dev/null",
        "-c",
        "core.fsmonitor=false",
        "--literal-pathspecs",
        "--no-optional-locks",
    ]);
    // A hook that runs meshnode has these set for its own repository.
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        git.env_remove(name);
    }
    git
}

fn output_of(git: &mut Command) -> Result<String> {
    let said = git
        .stdin(Stdio::null())
        .output()
        .map_err(|why| Error::Git(format!("it cannot be started: {why}")))?;
    match said.status.success() {
        true => Ok(String::from_utf8_lossy(&said.stdout).into_owned()),
        false => Err(Error::Git(
            String::from_utf8_lossy(&said.stderr)
                .lines()
                .next()
                .unwrap_or("it gave no reason")
                .to_owned(),
        )),
    }
}

/// Whether the repository that `folder` is in ignores `path` there.
pub fn ignores(folder: &Path, path: &str) -> bool {
    run(folder, &["--no-literal-pathspecs", "check-ignore", "--quiet", "--", &format!("./{path}")])
        .is_ok()
}

/// A folder of code, which may be a repository's.
#[derive(Debug, Clone)]
pub struct Checkout {
    /// Its top.
    pub top: PathBuf,
    /// Its branch, or the commit that it is on. A plain folder has an empty one.
    pub branch: String,
    /// That commit.
    pub head: Option<String>,
}

impl Checkout {
    /// The repository that `folder` is in, unless that ignores it or is the user's whole home. Otherwise it stands alone.
    pub fn around(folder: &Path) -> Result<Self> {
        let folder = folder.canonicalize().map_err(meshnode_store::Error::at(folder))?;
        let is_home = |top: &Path| {
            std::env::home_dir()
                .and_then(|home| home.canonicalize().ok())
                .is_some_and(|home| home.starts_with(top))
        };
        let is_its = |top: &&Path| *top == folder || !is_home(top) && !ignores(&folder, ".");
        if !folder.is_dir() {
            return Err(Error::Invalid(
                "the project",
                format!("{} is not a folder", folder.display()),
            ));
        }
        let Some(top) = folder
            .ancestors()
            .find(|it| it.join(".git").exists())
            .filter(is_its)
            .map(Path::to_owned)
        else {
            return Ok(Self { top: folder, branch: String::new(), head: None });
        };
        let (head, branch) = match run(&top, &["rev-parse", "HEAD", "--symbolic-full-name", "HEAD"])
        {
            Ok(said) => match said.trim().split_once('\n') {
                Some((head, "HEAD")) => (Some(head.to_owned()), head[..12].to_owned()),
                Some((head, branch)) => {
                    (Some(head.to_owned()), branch.trim_start_matches("refs/heads/").to_owned())
                }
                None => (None, String::new()),
            },
            Err(_) => (None, run(&top, &["symbolic-ref", "--short", "HEAD"])?.trim().to_owned()),
        };
        Ok(Self { top, branch, head })
    }

    /// The name of its folder.
    pub fn name(&self) -> String {
        self.top.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// The commit that its history starts with.
    pub fn root_commit(&self) -> Option<String> {
        let said =
            run(&self.top, &["rev-list", "--max-parents=0", "--first-parent", self.head.as_ref()?])
                .ok()?;
        Some(said.trim().to_owned())
    }

    /// The times of each file's latest commits, newest first, as far as the last thousand tell.
    pub fn commits(&self) -> Result<BTreeMap<String, Vec<Time>>> {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        let Some(head) = &self.head else { return Ok(all) };
        let said = run(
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
        for mut words in said.split('\u{1}').map(|commit| commit.split('\0')) {
            let seconds = words.next().and_then(|it| it.trim().parse::<i64>().ok()).unwrap_or(0);
            for path in words.map(|it| it.trim_start_matches('\n')).filter(|it| !it.is_empty()) {
                let times = all.entry(path.to_owned()).or_default();
                if times.len() < COMMITS {
                    times.push(Time(seconds.saturating_mul(1000)));
                }
            }
        }
        Ok(all)
    }

    /// Each file that differs from what it was at `base`, with its text then.
    pub fn changed_since(&self, base: &str) -> Result<Vec<(String, Option<String>)>> {
        let base = run(
            &self.top,
            &["rev-parse", "--verify", "--end-of-options", &format!("{base}^{{commit}}")],
        )
        .map_err(|_| Error::Git(format!("it knows no commit named {base:?}")))?;
        let mut said =
            run(&self.top, &["diff", "-z", "--no-renames", "--name-only", base.trim(), "--"])?;
        said += &run(&self.top, &["ls-files", "-z", "--others", "--exclude-standard"])?;
        let text_then =
            |path| run(&self.top, &["cat-file", "blob", &format!("{}:{path}", base.trim())]).ok();
        let code = said.split('\0').filter(|path| Language::of(path).is_some());
        Ok(code.map(|path| (path.to_owned(), text_then(path))).collect())
    }
}

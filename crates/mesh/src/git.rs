//! A git remote as a folder of seeds.
//!
//! Each device's subfolder is the tree of a branch of its own, `meshnode/SUBFOLDER`. No two
//! devices push to one branch, so there is nothing to merge, and other branches are left alone.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use meshnode_platform::git;
use meshnode_proto::DeviceId;
use meshnode_store::{Error as StoreError, Home, write_atomically};

use crate::{
    Error, Result,
    folder::{is_subfolder, subfolder},
};

const BRANCHES: &str = "refs/heads/meshnode/";
/// A git that prints nothing for this long is killed.
const SILENT_SECONDS: u32 = 45;
/// How many lines of git's own message an error repeats.
const MAX_QUOTED_LINES: usize = 3;
/// Where the mirror keeps the branches that it has fetched.
const FETCHED: &str = "refs/fetched/";
/// The user's config is used for credentials and hosts, but must not touch the files.
const SETTINGS: [&str; 5] = [
    "core.autocrlf=false",
    "core.symlinks=false",
    "core.compression=0",
    "gc.autoDetach=false",
    // Only a fetch that keeps its pack shows progress.
    "fetch.unpackLimit=1",
];

/// One device's branch, as it was fetched.
struct Branch {
    /// The name of the device's subfolder.
    name: String,
    commit: String,
}

/// A home's copy of one remote.
pub(crate) struct Mirror<'a> {
    url: &'a str,
    directory: PathBuf,
}

/// `url` without the password or token that it may hold.
pub(crate) fn shown(url: &str) -> String {
    if let Some((scheme, rest)) = url.split_once("://")
        && scheme.starts_with("http")
        && let Some(authority) = rest.split('/').next()
        && let Some(at) = authority.rfind('@')
    {
        return format!("{scheme}://{}", &rest[at + 1..]);
    }
    url.to_owned()
}

impl<'a> Mirror<'a> {
    pub fn new(url: &'a str, home: &Home) -> Self {
        let hash = blake3::hash(url.as_bytes()).to_hex();
        Self { url, directory: home.path().join("git").join(&hash[..16]) }
    }

    /// Where the branches' files lie, as a folder's subfolders.
    pub fn files(&self) -> PathBuf {
        self.directory.join("files")
    }

    fn repository(&self) -> PathBuf {
        self.directory.join("repository")
    }

    /// A git command for this repository, which works on the files of `branch` if there is one.
    fn command(&self, branch: Option<&str>) -> Result<Command> {
        let mut command = git::command();
        for setting in SETTINGS {
            command.args(["-c", setting]);
        }
        for inherited in ["GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_NAMESPACE"] {
            command.env_remove(inherited);
        }
        command.env("GIT_DIR", self.repository()).current_dir(&self.directory);
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "meshnode");
            command.env(format!("GIT_{role}_EMAIL"), "meshnode@localhost");
        }
        if let Some(branch) = branch {
            let files = self.files().join(branch);
            fs::create_dir_all(&files).map_err(StoreError::at(&files))?;
            command.env("GIT_WORK_TREE", &files);
            command.env("GIT_INDEX_FILE", self.repository().join(format!("index-{branch}")));
            command.current_dir(files);
        }
        command.env("GIT_TERMINAL_PROMPT", "0");
        // ssh has prompts of its own, and this answers each with a refusal.
        command.env("SSH_ASKPASS", "false").env("SSH_ASKPASS_REQUIRE", "force");
        Ok(command)
    }

    /// Runs git, on the files of `branch` if there is one, and returns what it printed.
    fn git(&self, branch: Option<&str>, args: &[&str]) -> Result<String> {
        let output = git::run_until_silent(self.command(branch)?.args(args), SILENT_SECONDS)
            .map_err(|error| Error::Git(error.to_string()))?;
        if output.succeeded {
            return Ok(output.stdout.trim().to_owned());
        }
        let is_progress = |line: &str| line.contains("objects") || line.contains('%');
        let lines = output.stderr.split(['\r', '\n']);
        let complaints = lines.filter(|line| !line.trim().is_empty() && !is_progress(line));
        let quoted: Vec<_> = complaints.take(MAX_QUOTED_LINES).collect();
        Err(Error::Git(quoted.join("; ").replace(self.url, &shown(self.url))))
    }

    /// The fetched branches that belong to some device.
    fn branches(&self) -> Result<Vec<Branch>> {
        let listed =
            self.git(None, &["for-each-ref", "--format=%(refname) %(objectname)", FETCHED])?;
        let mut branches = Vec::new();
        for line in listed.lines() {
            if let Some(line) = line.strip_prefix(FETCHED)
                && let Some((name, commit)) = line.split_once(' ')
                && is_subfolder(name)
            {
                branches.push(Branch { name: name.to_owned(), commit: commit.to_owned() });
            }
        }
        Ok(branches)
    }

    /// Makes the repository, unless an earlier call has done so to the end.
    fn create_repository(&self) -> Result<()> {
        let info = self.repository().join("info");
        let attributes = info.join("attributes");
        if attributes.exists() {
            return Ok(());
        }
        self.git(None, &["init", "--quiet", "--bare", "--template="])?;
        fs::create_dir_all(&info).map_err(StoreError::at(&attributes))?;
        // The files are encrypted, so git must neither convert them nor look for deltas.
        fs::write(&attributes, "* -text -filter -ident -delta -working-tree-encoding\n")
            .map_err(StoreError::at(&attributes))?;
        Ok(())
    }

    /// Makes the files just what the remote has. The caller holds this backend's lock.
    pub fn fetch(&self) -> Result<()> {
        let files = self.files();
        fs::create_dir_all(&files).map_err(StoreError::at(&files))?;
        self.create_repository()?;
        remove_locks(&self.repository());
        remove_locks(&self.repository().join(FETCHED));
        if !self.branches()?.is_empty() {
            self.download(&[])?;
        } else if self.remote_has_branches()? {
            // The remote's history is of no use here, and holds what was erased.
            if self.download(&["--depth=1"]).is_err() {
                // Not every server can leave it out.
                self.download(&[])?;
                self.drop_history()?;
            }
        }
        self.check_out()
    }

    fn remote_has_branches(&self) -> Result<bool> {
        let listed = self.git(None, &["ls-remote", "--", self.url, &format!("{BRANCHES}*")])?;
        Ok(!listed.is_empty())
    }

    fn download(&self, options: &[&str]) -> Result<()> {
        let refspec = format!("+{BRANCHES}*:{FETCHED}*");
        let command = ["fetch", "--progress", "--prune", "--no-tags"];
        self.git(None, &[&command, options, &["--", self.url, &refspec]].concat())?;
        Ok(())
    }

    /// Makes the files match the fetched branches.
    fn check_out(&self) -> Result<()> {
        let branches = self.branches()?;
        let files = self.files();
        for entry in fs::read_dir(&files).map_err(StoreError::at(&files))?.flatten() {
            let has_branch = branches.iter().any(|branch| entry.file_name() == *branch.name);
            if !has_branch {
                fs::remove_dir_all(entry.path()).map_err(StoreError::at(&entry.path()))?;
            }
        }
        for Branch { name, commit } in &branches {
            let is_sound = self.git(Some(name), &["read-tree", "--reset", "-u", commit]).is_ok();
            if !is_sound {
                self.git(Some(name), &["read-tree", "--empty"])?;
            }
            self.git(Some(name), &["clean", "-qfdx"])?;
            if !is_sound {
                // In its place is a file that is reported, once, like any other damaged seed.
                let file = files.join(name).join("branch-that-git-cannot-check-out.seed");
                fs::write(&file, "---\n").map_err(StoreError::at(&file))?;
            }
        }
        Ok(())
    }

    /// Commits and pushes `device`'s files, if they have changed since [`Mirror::fetch`].
    pub fn push(&self, device: DeviceId) -> Result<()> {
        let own = subfolder(device);
        let branches = self.branches()?;
        if self.files().join(&own).exists() {
            let own_branch = branches.iter().find(|branch| branch.name == own);
            let parent = own_branch.map(|branch| branch.commit.as_str());
            if let Some(commit) = self.commit(&own, parent)? {
                self.push_commit(&own, &commit)?;
            }
        }
        // The folder's push has deleted the subfolders of removed devices, so their branches go
        // too. A remote may forbid this, at no loss.
        for Branch { name, .. } in &branches {
            if *name != own && !self.files().join(name).exists() {
                let deletion = format!(":{BRANCHES}{name}");
                let _ = self.git(None, &["push", "--quiet", "--", self.url, &deletion]);
            }
        }
        Ok(())
    }

    /// Commits the files of `branch` and returns the commit, unless `parent` has the same files.
    fn commit(&self, branch: &str, parent: Option<&str>) -> Result<Option<String>> {
        self.git(Some(branch), &["add", "--all", "--force"])?;
        let tree = self.git(Some(branch), &["write-tree"])?;
        let mut args = vec!["commit-tree", "--no-gpg-sign", "-m", "Update encrypted files", &tree];
        if let Some(parent) = parent {
            let parent_tree = self.git(None, &["rev-parse", &format!("{parent}^{{tree}}")])?;
            if parent_tree == tree {
                return Ok(None);
            }
            args.extend(["-p", parent]);
        }
        self.git(None, &args).map(Some)
    }

    fn push_commit(&self, branch: &str, commit: &str) -> Result<()> {
        let refspec = format!("{commit}:{BRANCHES}{branch}");
        if let Err(error) = self.git(None, &["push", "--progress", "--", self.url, &refspec]) {
            // Files that did not reach the remote must not pass for pushed.
            let _ = self.check_out();
            return Err(error);
        }
        self.git(None, &["update-ref", &format!("{FETCHED}{branch}"), commit])?;
        Ok(())
    }

    /// Deletes everything from this copy except each branch's last commit. The remote keeps its history.
    /// The caller holds this backend's lock.
    pub fn drop_history(&self) -> Result<()> {
        let tips = self.git(None, &["for-each-ref", "--format=%(objectname)"])?;
        if tips.is_empty() {
            self.discard();
            return Ok(());
        }
        // git takes the commits in this file to have no parents.
        write_atomically(&self.repository().join("shallow"), format!("{tips}\n").as_bytes())?;
        self.git(None, &["reflog", "expire", "--expire=now", "--all"])?;
        self.git(None, &["repack", "-a", "-d", "--no-write-bitmap-index"])?;
        self.git(None, &["prune", "--expire=now"])?;
        Ok(())
    }

    /// Deletes this copy.
    pub fn discard(&self) {
        let _ = fs::remove_dir_all(&self.directory);
    }
}

/// A killed git leaves its locks behind, and nothing else uses this repository.
fn remove_locks(directory: &Path) {
    let Ok(entries) = fs::read_dir(directory) else { return };
    for entry in entries.flatten() {
        let path = entry.path();
        if path.extension().is_some_and(|extension| extension == "lock") {
            let _ = fs::remove_file(path);
        }
    }
}

#[test]
fn credentials_are_not_shown() {
    assert_eq!(shown("https://me:p@ss@example.org/a@b.git"), "https://example.org/a@b.git");
    assert_eq!(shown("git@example.org:me/memory.git"), "git@example.org:me/memory.git");
}

//! A git remote as a folder of seeds.
//!
//! Each device's subfolder is the tree of a branch of its own, `meshnode/SUBFOLDER`. No two
//! devices push to one branch, so there is nothing to merge, and other branches are left alone.

use std::{
    fs,
    io::{self, Read},
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use meshnode_proto::DeviceId;
use meshnode_store::{Error as StoreError, Home, write_atomically};

use crate::{
    Error, Result,
    folder::{is_subfolder, subfolder},
};

const BRANCHES: &str = "refs/heads/meshnode/";
const SILENT_SECONDS: u32 = 45;
/// Where the mirror keeps the branches that it has fetched.
const FETCHED: &str = "refs/fetched/";
/// The user's config is used for credentials and hosts, but must not touch the files.
const SETTINGS: [&str; 7] = [
    "core.autocrlf=false",
    "core.symlinks=false",
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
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

    /// Runs git, on the files of `branch` if there is one.
    fn git(&self, branch: Option<&str>, args: &[&str]) -> Result<String> {
        let mut git = Command::new("git");
        git.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]))
            .args(args)
            .stdin(Stdio::null());
        for inherited in [
            "GIT_WORK_TREE",
            "GIT_INDEX_FILE",
            "GIT_OBJECT_DIRECTORY",
            "GIT_COMMON_DIR",
            "GIT_NAMESPACE",
        ] {
            git.env_remove(inherited);
        }
        git.env("GIT_DIR", self.repository())
            .env("GIT_TERMINAL_PROMPT", "0")
            .current_dir(&self.directory);
        for role in ["AUTHOR", "COMMITTER"] {
            git.env(format!("GIT_{role}_NAME"), "meshnode")
                .env(format!("GIT_{role}_EMAIL"), "meshnode@localhost");
        }
        if let Some(branch) = branch {
            let files = self.files().join(branch);
            fs::create_dir_all(&files).map_err(StoreError::at(&files))?;
            git.env("GIT_WORK_TREE", &files)
                .env("GIT_INDEX_FILE", self.repository().join(format!("index-{branch}")))
                .current_dir(files);
        }
        // ssh has prompts of its own, and this answers each with a refusal.
        git.env("SSH_ASKPASS", "false").env("SSH_ASKPASS_REQUIRE", "force");
        let (succeeded, out, err) =
            watch(&mut git).map_err(|error| Error::Git(error.to_string()))?;
        let lines = err.split(['\r', '\n']).filter(|line| {
            !line.trim().is_empty() && !line.contains("objects") && !line.contains('%')
        });
        let said =
            || lines.take(3).collect::<Vec<_>>().join("; ").replace(self.url, &shown(self.url));
        if succeeded { Ok(out.trim().to_owned()) } else { Err(Error::Git(said())) }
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

/// Runs `git` until it ends or has been silent too long. Returns whether it succeeded, and its
/// standard output and error.
fn watch(git: &mut Command) -> io::Result<(bool, String, String)> {
    let spawned = git.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child =
        spawned.map_err(|error| io::Error::other(format!("it cannot be run: {error}")))?;
    let (pass, chunks) = mpsc::channel();
    let pipes = [child.stdout.take().map(OwnedFd::from), child.stderr.take().map(OwnedFd::from)];
    for (index, mut pipe) in pipes.into_iter().flatten().map(fs::File::from).enumerate() {
        let (pass, mut buffer) = (pass.clone(), [0; 4096]);
        thread::spawn(move || {
            while let Ok(length @ 1..) = pipe.read(&mut buffer) {
                let _ = pass.send((index, buffer[..length].to_vec()));
            }
        });
    }
    drop(pass);
    let (mut printed, mut silent) = ([Vec::new(), Vec::new()], 0);
    loop {
        match chunks.recv_timeout(Duration::from_secs(1)) {
            Ok((index, chunk)) => {
                printed[index].extend(chunk);
                silent = 0;
            }
            Err(mpsc::RecvTimeoutError::Disconnected) => break,
            // An ssh that stays on to share its connection keeps the pipes open.
            Err(_) if child.try_wait()?.is_some() => break,
            Err(_) if silent < SILENT_SECONDS => silent += 1,
            Err(_) => {
                child.kill().and_then(|()| child.wait())?;
                return Err(io::Error::other(format!(
                    "it made no progress for {SILENT_SECONDS} seconds"
                )));
            }
        }
    }
    let [out, err] = printed.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Ok((child.wait()?.success(), out, err))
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

//! The copy of a repository's files that a run works in, so that nothing it does touches the user's.
//!
//! Git obeys what it finds in a folder: a `.git`, attributes, and the filters that those name. So
//! it never runs in the copy. It runs in the user's checkout, with an index of the run's own, and
//! is handed the changed files as data.

use std::{
    collections::BTreeSet,
    fs,
    path::{Component, Path, PathBuf},
};

use meshnode_error::Result;
use meshnode_platform::file;
use meshnode_proto::EntityId;
use meshnode_session::Session;
use meshnode_store::Presence;
use meshnode_world::git;

/// The local records that hold the repository and the folder of each run that has not been cleared away.
const SPACE: &str = "worktrees";

/// A run's copy of the files. Dropping it deletes them.
pub(super) struct Worktree {
    /// The user's checkout.
    pub repository: PathBuf,
    /// The copy.
    pub folder: PathBuf,
    /// The commit that the files were copied from.
    base: String,
    /// Shows other processes that the run is alive, so that they leave its folder alone.
    _presence: Presence,
}

/// Deletes a worktree, with all that is beside it. What cannot be deleted stays.
fn clear(repository: &Path, folder: &Path) {
    if let Some(parent) = folder.parent() {
        let _ = fs::remove_dir_all(parent);
    }
    // The first release registered the folder with git, and a crash may have left that behind.
    let _ = git::run(
        repository,
        &["worktree", "remove", "--force", "--force", &folder.to_string_lossy()],
    );
}

impl Drop for Worktree {
    fn drop(&mut self) {
        clear(&self.repository, &self.folder);
    }
}

/// Clears away the worktrees of runs that are no longer `attended` by a process.
fn clear_abandoned(session: &mut Session, attended: &BTreeSet<EntityId>) -> Result<()> {
    let recorded = session.read(|view| Ok(view.locals::<[PathBuf; 2]>(SPACE)?))?;
    for (run, [repository, folder]) in recorded {
        if run.parse().is_ok_and(|run| !attended.contains(&run)) {
            clear(&repository, &folder);
            session.write(|writer| Ok(writer.delete_local(SPACE, &run)?))?;
        }
    }
    Ok(())
}

impl Worktree {
    /// Copies the files at the commit `base` for the run `id`, and clears away those that dead runs have left.
    pub fn open(
        session: &mut Session,
        id: EntityId,
        repository: &Path,
        base: &str,
    ) -> Result<Self> {
        let presence = session.home.attend(id)?;
        let attended = session.home.attended();
        let parent = tempfile::Builder::new()
            .prefix("meshnode-")
            .permissions(file::permissions(file::PRIVATE_FOLDER))
            .tempdir()?
            .keep();
        let worktree = Self {
            repository: repository.to_owned(),
            folder: parent.canonicalize()?.join(repository.file_name().unwrap_or("work".as_ref())),
            base: base.to_owned(),
            _presence: presence,
        };
        clear_abandoned(session, &attended)?;
        let record = [&worktree.repository, &worktree.folder];
        session.write(|writer| Ok(writer.put_local(SPACE, &id.to_string(), &record)?))?;

        fs::create_dir(&worktree.folder)?;
        worktree.git(&["read-tree", base])?;
        let prefix = format!("--prefix={}/", worktree.folder.display());
        worktree.git(&["checkout-index", "--all", &prefix])?;
        Ok(worktree)
    }

    /// A path that is cleared away with the folder, and that is out of a model's reach.
    pub fn beside(&self, extension: &str) -> PathBuf {
        self.folder.with_added_extension(extension)
    }

    /// Runs git in the user's checkout, with the run's own index.
    fn git(&self, args: &[&str]) -> Result<String> {
        Ok(git::run_with_index(&self.repository, &self.beside("index"), args)?)
    }

    /// Stages these `paths`, and nothing that a test has left, and gives the whole diff so far.
    pub fn stage(&self, paths: impl IntoIterator<Item = String>) -> Result<String> {
        for path in paths {
            let named = self.folder.join(path);
            // Deleting a link changes the link, and editing it changes what it leads to.
            let places = [resolve_folders(&named), named.canonicalize().ok()];
            for place in places.into_iter().flatten() {
                if let Ok(relative) = place.strip_prefix(&self.folder) {
                    self.stage_file(&place, &relative.to_string_lossy())?;
                }
            }
        }
        let plain = ["--no-color", "--no-ext-diff", "--no-textconv"];
        self.git(&[&["diff", "--cached"], &plain[..], &[&self.base, "--"]].concat())
    }

    /// Stages `file` under `name`, or its deletion if it is gone.
    fn stage_file(&self, file: &Path, name: &str) -> Result<()> {
        let Ok(metadata) = file.symlink_metadata() else {
            // Git refuses some names, such as `.git`, and then has no such file to remove.
            let _ = self.git(&["update-index", "--force-remove", "--", name]);
            return Ok(());
        };
        // Only a test can have made a link or a pipe.
        if !metadata.is_file() {
            return Ok(());
        }
        let mode = if file::is_executable(&metadata) { "100755" } else { "100644" };
        let path = format!("--path={name}");
        let blob = self.git(&["hash-object", "-w", &path, "--", &file.to_string_lossy()])?;
        // A name that git refuses can be in no branch.
        let _ = self.git(&[
            "update-index",
            "--add",
            "--replace",
            "--cacheinfo",
            mode,
            blob.trim(),
            name,
        ]);
        Ok(())
    }

    /// Commits what is staged, as `author`, and puts it on a new `branch`.
    pub fn keep(&self, branch: &str, author: &str, message: &str) -> Result<()> {
        let tree = self.git(&["write-tree"])?;
        let name = format!("user.name={author} (meshnode)");
        let identity = ["-c", &name, "-c", "user.email=agent@meshnode.invalid"];
        let commit_tree =
            ["commit-tree", "--no-gpg-sign", "-p", &self.base, "-m", message, tree.trim()];
        let commit = self.git(&[&identity[..], &commit_tree].concat())?;
        self.git(&["branch", branch, commit.trim()])?;
        Ok(())
    }
}

/// `path` with every link among its folders followed. It need not exist any more.
fn resolve_folders(path: &Path) -> Option<PathBuf> {
    let folder = path.ancestors().skip(1).find(|folder| folder.exists())?;
    let rest = path.strip_prefix(folder).ok()?;
    let is_plain = rest.components().all(|part| matches!(part, Component::Normal(_)));
    let resolved = folder.canonicalize().ok()?.components().chain(rest.components()).collect();
    is_plain.then_some(resolved)
}

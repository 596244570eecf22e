//! Telling which project a directory is in: by its path here, or by its repository anywhere.

use std::{collections::BTreeSet, io, path::Path};

use meshnode_memory::Stack;
use meshnode_platform::git;
use meshnode_proto::EntityId;

/// A repository's `url` as `host/path`, whichever way it is reached, and without any credentials.
fn address(url: &str) -> String {
    let url = url.trim();
    let (rest, end_of_host) = match url.split_once("://") {
        Some((_scheme, rest)) => (rest, '/'),
        // Without a scheme, it is like `git@host:path`.
        None => (url, ':'),
    };
    let (authority, path) = rest.split_once(end_of_host).unwrap_or(("", rest));
    let host_and_port = authority.rsplit('@').next().unwrap_or_default();
    let host = host_and_port.split(':').next().unwrap_or_default();
    let path = path.trim_matches('/').trim_end_matches(".git");
    format!("{host}/{path}").to_lowercase()
}

/// The mark of the repository whose top is `folder`, if it has an origin.
pub fn repository(folder: &Path) -> Option<String> {
    let git_folder = folder.join(".git");
    if !git_folder.exists() {
        return None;
    }
    let mut command = git::command();
    command.arg("--git-dir").arg(git_folder);
    command.args(["config", "--local", "--get", "remote.origin.url"]);
    let origin = git::run(&mut command).ok().filter(|output| output.succeeded)?;
    Some(format!("git:{}", address(&origin.stdout)))
}

/// The marks that the project in `folder` is known by: its path, and its repository if it has one.
pub fn marks(folder: &Path) -> io::Result<BTreeSet<String>> {
    let folder = folder.canonicalize()?;
    let mut marks = BTreeSet::from([folder.display().to_string()]);
    marks.extend(repository(&folder));
    Ok(marks)
}

/// The stack of the innermost project that `directory` is in.
pub fn stack_for<'a>(
    directory: &Path,
    stacks: &'a [(EntityId, Stack)],
) -> Option<&'a (EntityId, Stack)> {
    // This spares most households a run of git.
    if stacks.iter().all(|(_, stack)| stack.projects.is_empty()) {
        return None;
    }
    let with_mark = |mark: String| stacks.iter().find(|(_, stack)| stack.projects.contains(&mark));
    directory.ancestors().find_map(|folder| {
        with_mark(folder.display().to_string()).or_else(|| with_mark(repository(folder)?))
    })
}

#[test]
fn one_repository_has_one_address() {
    for url in [
        "git@example.org:Wren/orchard.git\n",
        "https://wren:secret@example.org/wren/orchard/",
        "ssh://git@example.org:2222/wren/orchard.git",
    ] {
        assert_eq!(address(url), "example.org/wren/orchard");
    }
}

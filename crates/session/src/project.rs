//! Telling which project a directory is in: by its path here, or by its repository anywhere.

use std::{
    collections::BTreeSet,
    io,
    path::Path,
    process::{Command, Stdio},
};

use meshnode_memory::Stack;
use meshnode_proto::EntityId;

/// `host/path`, whichever way the repository is reached, and without any credentials.
fn address(url: &str) -> String {
    let (url, is_url) =
        url.trim().split_once("://").map_or((url.trim(), false), |(_, rest)| (rest, true));
    let (host, path) = url.split_once(if is_url { '/' } else { ':' }).unwrap_or(("", url));
    let host = host.rsplit('@').next().and_then(|host| host.split(':').next()).unwrap_or_default();
    format!("{host}/{}", path.trim_matches('/').trim_end_matches(".git")).to_lowercase()
}

/// The mark of the repository whose top is `folder`, if it has an origin.
pub fn repository(folder: &Path) -> Option<String> {
    if !folder.join(".git").exists() {
        return None;
    }
    let mut git = Command::new("git");
    git.arg("--git-dir").arg(folder.join(".git")).args([
        "config",
        "--local",
        "--get",
        "remote.origin.url",
    ]);
    let said = git.stdin(Stdio::null()).output().ok().filter(|said| said.status.success())?;
    Some(format!("git:{}", address(&String::from_utf8_lossy(&said.stdout))))
}

/// What the project in `folder` is known by.
pub fn marks(folder: &Path) -> io::Result<BTreeSet<String>> {
    let folder = folder.canonicalize()?;
    Ok(repository(&folder).into_iter().chain([folder.display().to_string()]).collect())
}

/// The stack of the innermost project that `directory` is in.
pub fn stack_for<'a>(
    directory: &Path,
    stacks: &'a [(EntityId, Stack)],
) -> Option<&'a (EntityId, Stack)> {
    stacks.iter().find(|(_, stack)| !stack.projects.is_empty())?;
    let with = |mark: String| stacks.iter().find(|(_, stack)| stack.projects.contains(&mark));
    directory
        .ancestors()
        .find_map(|folder| with(folder.display().to_string()).or_else(|| with(repository(folder)?)))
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

//! The file tools, which reach the files of one project and no others.

use std::{
    fs,
    io::Write,
    path::{Component, Path, PathBuf},
};

use meshnode_inference::Tool;
use meshnode_store::write_atomically;
use serde_json::{Map, Value as Json};

use super::{ToolResult, described, error_text, text_in};

const MAX_FILE_BYTES: u64 = 4 << 20;

/// What a tool may do to a project's files. Writing includes reading.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// It only reads them.
    Read,
    /// It changes them.
    Write,
}

/// A tool that reaches a project's files.
pub struct FileTool {
    /// The tool, as a model is told of it.
    pub tool: Tool,
    /// What it may do, which decides the consent that it needs.
    pub access: Access,
}

/// A folder whose files a model may reach.
pub struct Project {
    root: PathBuf,
    /// The device's home, which holds its keys.
    home: PathBuf,
}

impl Project {
    /// Opens the project in `folder`. The device's `home` stays out of reach, even if it lies inside.
    pub fn at(folder: &Path, home: &Path) -> std::io::Result<Self> {
        Ok(Self { root: folder.canonicalize()?, home: home.canonicalize()? })
    }

    /// The tools that reach a project's files.
    pub fn tools() -> [FileTool; 5] {
        let reads = |tool| FileTool { tool, access: Access::Read };
        let writes = |tool| FileTool { tool, access: Access::Write };
        [
            reads(described(
                "file_list",
                "List a folder of the project. Its top is `.`.",
                &["path"],
            )),
            reads(described("file_read", "Read a text file of the project.", &["path", "skip"])),
            writes(described("file_create", "Make a new file in the project.", &["path", "text"])),
            writes(described(
                "file_edit",
                "Replace the one place where a file of the project has `old`.",
                &["path", "old", "new"],
            )),
            writes(described(
                "file_delete",
                "Delete a file or an empty folder of the project.",
                &["path"],
            )),
        ]
    }

    /// Runs the file tool that is called `tool`.
    pub fn serve(&self, tool: &str, input: &Map<String, Json>) -> ToolResult {
        let text = |name| text_in(input, name);
        let done = |()| "Done.".to_owned();
        match tool {
            "file_list" => self.list(text("path")?),
            "file_read" => self.read(text("path")?),
            "file_create" => self.create(text("path")?, text("text")?).map(done),
            "file_edit" => self.edit(text("path")?, text("old")?, text("new")?).map(done),
            "file_delete" => self.delete(text("path")?).map(done),
            _ => Err("there is no such tool".to_owned()),
        }
    }

    /// Where `path` leads after following every link. Fails if that is outside the project.
    ///
    /// The path need not exist yet.
    fn locate(&self, path: &str) -> ToolResult<PathBuf> {
        let outside = || format!("{path:?} is outside the project");
        let whole = self.root.join(path);
        let existing = whole
            .ancestors()
            .find(|ancestor| ancestor.symlink_metadata().is_ok())
            .unwrap_or(&whole);
        let missing = whole.strip_prefix(existing).map_err(error_text)?;
        // The part that does not exist cannot be resolved, so a `..` in it could lead anywhere.
        if !missing.components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(outside());
        }
        let existing = existing.canonicalize().map_err(|_| outside())?;
        let real: PathBuf = existing.components().chain(missing.components()).collect();
        if self.may_reach(&real) { Ok(real) } else { Err(outside()) }
    }

    /// Whether a model may reach `real`, which is a path with no links in it.
    fn may_reach(&self, real: &Path) -> bool {
        let Ok(inner) = real.strip_prefix(&self.root) else { return false };
        // Git runs what is in its folder, and keeps credentials there.
        let is_in_git = inner.iter().any(|part| part.eq_ignore_ascii_case(".git"));
        !is_in_git && !real.starts_with(&self.home)
    }

    /// Lists the names in a folder, one to a line. The name of a folder ends in a slash.
    fn list(&self, path: &str) -> ToolResult {
        let mut names = Vec::new();
        for entry in fs::read_dir(self.locate(path)?).map_err(error_text)?.flatten() {
            let is_folder = entry.file_type().is_ok_and(|file_type| file_type.is_dir());
            let slash = if is_folder { "/" } else { "" };
            names.push(format!("{}{slash}", entry.file_name().display()));
        }
        names.sort();
        Ok(names.join("\n"))
    }

    /// Reads a file's text.
    fn read(&self, path: &str) -> ToolResult {
        let real = self.locate(path)?;
        let metadata = fs::metadata(&real).map_err(error_text)?;
        if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
            return Err("that is not a file of up to 4 MiB".to_owned());
        }
        fs::read_to_string(real).map_err(error_text)
    }

    /// Makes a file that is not there yet, with its folders.
    fn create(&self, path: &str, text: &str) -> ToolResult<()> {
        let real = self.locate(path)?;
        if let Some(folder) = real.parent() {
            fs::create_dir_all(folder).map_err(error_text)?;
        }
        let mut file = fs::File::create_new(real).map_err(error_text)?;
        file.write_all(text.as_bytes()).map_err(error_text)
    }

    /// Replaces the one place where a file has `old`.
    fn edit(&self, path: &str, old: &str, new: &str) -> ToolResult<()> {
        let real = self.locate(path)?;
        let text = self.read(path)?;
        let permissions = fs::metadata(&real).map_err(error_text)?.permissions();

        // Models write plain line ends. In a file with CRLF they are converted, unless `old` spans
        // lines and matches as it is.
        let matches_as_written = old.contains('\n') && text.contains(old);
        let needs_crlf = text.contains("\r\n") && !matches_as_written;
        let as_in_file = |piece: &str| {
            if needs_crlf {
                piece.replace("\r\n", "\n").replace('\n', "\r\n")
            } else {
                piece.to_owned()
            }
        };
        let old = as_in_file(old);
        let count = text.matches(&old).count();
        if count != 1 {
            return Err(format!("`old` must be in the file once, and is there {count} times"));
        }
        let edited = text.replacen(&old, &as_in_file(new), 1);
        write_atomically(&real, edited.as_bytes()).map_err(error_text)?;
        fs::set_permissions(real, permissions).map_err(error_text)
    }

    /// Deletes a file or an empty folder. Given a link, it deletes the link and not its target.
    fn delete(&self, path: &str) -> ToolResult<()> {
        self.locate(path)?;
        // The link must be in the project too, and not only what it leads to.
        let parent = Path::new(path).parent().unwrap_or(Path::new(".."));
        self.locate(&parent.to_string_lossy())?;

        let named = self.root.join(path);
        let is_folder = named.symlink_metadata().map_err(error_text)?.is_dir();
        let removed = if is_folder { fs::remove_dir(named) } else { fs::remove_file(named) };
        removed.map_err(error_text)
    }
}

#[test]
fn only_listing_and_reading_are_declared_to_read() {
    let tools = Project::tools().into_iter();
    let reading: Vec<_> = tools
        .filter(|file_tool| file_tool.access == Access::Read)
        .map(|file_tool| file_tool.tool.name)
        .collect();
    assert_eq!(reading, ["file_list", "file_read"]);
}

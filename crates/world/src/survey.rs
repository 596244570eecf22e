//! Reading a checkout. Only a file whose text the log has no outline of is parsed.

use std::{
    collections::BTreeMap,
    fs,
    path::Path,
    sync::{Arc, Mutex, PoisonError},
    thread,
};

use meshnode_proto::{Domain, EntityId};
use meshnode_store::View;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Error, Outline, Result,
    git::Checkout,
    graph::Sources,
    outline::{Language, Packed},
    parse,
};

/// Raise this whenever the same text would get another outline, so that files are parsed again.
const PARSER_VERSION: u32 = 1;
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_FILES: usize = 50_000;
/// Folders of other people's code, which are left out even where nothing ignores them.
pub(crate) const FOREIGN_FOLDERS: [&str; 3] = ["node_modules", "site-packages", "__pycache__"];
/// A folder with one of these entries is another repository, a virtual environment or a cache.
const FOREIGN_MARKERS: [&str; 3] = [".git", "pyvenv.cfg", "CACHEDIR.TAG"];
/// A file counts as minified if both its size and its average line exceed these.
const MINIFIED_FILE_BYTES: usize = 10_000;
const MINIFIED_LINE_BYTES: usize = 500;
/// The walk over a syntax tree is recursive.
const PARSER_STACK_BYTES: usize = 16 << 20;

/// A file that is not mapped, or is mapped only in part.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Skipped {
    /// Its path.
    pub file: String,
    /// Why it was skipped.
    pub reason: String,
}

/// A checkout as it is now.
pub struct Survey {
    /// Its files.
    pub sources: Sources,
    /// The entity of each file's outline, in the order of the files.
    pub ids: Vec<EntityId>,
    /// The outlines that the log lacks.
    pub fresh: BTreeMap<EntityId, Packed>,
    /// The files that were skipped, in order of path.
    pub skipped: Vec<Skipped>,
}

/// Drops a byte order mark and carriage returns, so that a file has one outline on every system.
fn normalized(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

/// The text of `file`, or the reason to skip it.
fn read_source(file: &Path) -> Result<String, String> {
    let metadata = fs::metadata(file).map_err(|why| why.to_string())?;
    if metadata.len() > MAX_FILE_BYTES {
        return Err("it is over 1 MiB".into());
    }
    let bytes = fs::read(file).map_err(|why| why.to_string())?;
    let text = String::from_utf8(bytes).map_err(|_| "it is not UTF-8")?;
    if text.contains('\0') {
        return Err("it is binary".into());
    }
    if text.len() > MINIFIED_FILE_BYTES && text.len() / text.lines().count() > MINIFIED_LINE_BYTES {
        return Err("it is minified".into());
    }
    Ok(normalized(&text))
}

fn is_foreign_folder(entry: &ignore::DirEntry) -> bool {
    if !entry.file_type().is_some_and(|file_type| file_type.is_dir()) {
        return false;
    }
    FOREIGN_FOLDERS.iter().any(|name| entry.file_name() == *name)
        || FOREIGN_MARKERS.iter().any(|name| entry.path().join(name).exists())
}

/// The path and language of each file of code under `top`, in order of path.
fn list_files(top: &Path, skipped: &mut Vec<Skipped>) -> Result<Vec<(String, Language)>> {
    let is_repository = top.join(".git").exists();
    let mut walk = ignore::WalkBuilder::new(top);
    walk.require_git(false).parents(false).ignore(false).git_global(is_repository);
    walk.filter_entry(|entry| !is_foreign_folder(entry));

    let mut files = Vec::new();
    for entry in walk.build() {
        let entry = match entry {
            Ok(entry) => entry,
            Err(why) => {
                skipped.push(Skipped { file: ".".to_owned(), reason: why.to_string() });
                continue;
            }
        };
        let Some(file_type) = entry.file_type().filter(|file_type| !file_type.is_dir()) else {
            continue;
        };
        let path = entry.path().strip_prefix(top).unwrap_or(entry.path());
        let language = Language::of(&entry.file_name().to_string_lossy());
        let mut skip = |reason: &str| {
            let file = path.to_string_lossy().into_owned();
            skipped.push(Skipped { file, reason: reason.to_owned() });
        };
        // A link is worth reporting if it may lead to code: by its name, or because it may be a folder.
        if file_type.is_symlink() && (language.is_some() || !entry.path().is_file()) {
            skip("it is a link");
        } else if let Some(language) = language {
            match path.to_str() {
                Some(path) if file_type.is_file() => files.push((path.to_owned(), language)),
                _ => skip("it is not a plain file with a name in UTF-8"),
            }
        }
        if files.len() > MAX_FILES {
            let why = format!("it has over {MAX_FILES} files of code");
            return Err(Error::Invalid("the project", why));
        }
    }
    files.sort();
    Ok(files)
}

/// A text that the log has no outline of.
struct Unparsed {
    id: EntityId,
    language: Language,
    text: String,
}

struct Parsed {
    id: EntityId,
    outline: Outline,
    /// This is `None` if the outline is too large for the log.
    packed: Option<Packed>,
}

/// Parses `texts` on every core.
fn parse_all(texts: Vec<Unparsed>) -> Vec<Parsed> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let thread_count = cores.min(texts.len());
    let queue = Mutex::new(texts);
    // A closure of its own, so that the lock is released before the text is parsed.
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).pop();
    let work = || {
        let mut parsed = Vec::new();
        while let Some(Unparsed { id, language, text }) = next() {
            let outline = parse::outline(language, &text);
            let packed = outline.pack();
            parsed.push(Parsed { id, outline, packed });
        }
        parsed
    };
    thread::scope(|scope| {
        let mut workers = Vec::new();
        for _ in 0..thread_count {
            let builder = thread::Builder::new().stack_size(PARSER_STACK_BYTES);
            workers.push(builder.spawn_scoped(scope, work).expect("a thread starts"));
        }
        let results = workers.into_iter().map(|worker| worker.join());
        results.flat_map(|result| result.expect("parsing does not panic")).collect()
    })
}

/// The entity of the outline of `text`. Every device arrives at the same one.
fn outline_id(view: &View, language: Language, text: &str) -> Result<EntityId> {
    let hash = Domain::new("source").hash(&[text.as_bytes()]);
    Ok(view.named_id::<Packed>(&(PARSER_VERSION, language, hash))?.0)
}

impl Survey {
    /// Reads `checkout`.
    pub fn of(view: &View, checkout: &Checkout) -> Result<Self> {
        let mut survey = Self {
            sources: Sources { top: checkout.name(), files: Vec::new() },
            ids: Vec::new(),
            fresh: BTreeMap::new(),
            skipped: Vec::new(),
        };
        let mut files = Vec::new();
        // These are keyed by entity, so files with the same text are parsed once.
        let mut outlines = BTreeMap::new();
        let mut unparsed = BTreeMap::new();
        for (path, language) in list_files(&checkout.top, &mut survey.skipped)? {
            let text = match read_source(&checkout.top.join(&path)) {
                Ok(text) => text,
                Err(reason) => {
                    survey.skipped.push(Skipped { file: path, reason });
                    continue;
                }
            };
            let id = outline_id(view, language, &text)?;
            if let Some(outline) = view.state::<Packed>(id)?.and_then(|packed| packed.unpack()) {
                outlines.insert(id, Arc::new(outline));
            } else {
                unparsed.insert(id, Unparsed { id, language, text });
            }
            files.push((path, id));
        }

        for Parsed { id, outline, packed } in parse_all(unparsed.into_values().collect()) {
            if let Some(packed) = packed {
                outlines.insert(id, Arc::new(outline));
                survey.fresh.insert(id, packed);
            }
        }

        for (path, id) in files {
            if let Some(outline) = outlines.get(&id) {
                survey.add_file(path, id, outline.clone());
            } else {
                let reason = "its outline is over 8 MiB".to_owned();
                survey.skipped.push(Skipped { file: path, reason });
            }
        }
        survey.skipped.sort_by(|a, b| a.file.cmp(&b.file));
        Ok(survey)
    }

    fn add_file(&mut self, path: String, id: EntityId, outline: Arc<Outline>) {
        if let Some(line) = outline.error {
            let reason = format!("line {line} does not parse, and only the rest is mapped");
            self.skipped.push(Skipped { file: path.clone(), reason });
        }
        self.sources.files.push((path, outline));
        self.ids.push(id);
    }

    /// The outline of the file at `path`, if that is the entity `id`.
    pub(crate) fn outline(&self, path: &str, id: EntityId) -> Option<&Arc<Outline>> {
        let file = self.sources.index_of(path)?;
        (self.ids[file as usize] == id).then(|| self.sources.file_outline(file))
    }
}

impl Sources {
    /// A copy in which each path of `changes` has the given text, or is removed if it has none.
    pub fn with(&self, changes: Vec<(String, Option<String>)>) -> Self {
        let mut files: BTreeMap<_, _> = self.files.iter().cloned().collect();
        for (path, text) in changes {
            if let Some(language) = Language::of(&path)
                && let Some(text) = text
                && text.len() as u64 <= MAX_FILE_BYTES
            {
                files.insert(path, Arc::new(parse::outline(language, &normalized(&text))));
            } else {
                files.remove(&path);
            }
        }
        Self { top: self.top.clone(), files: files.into_iter().collect() }
    }
}

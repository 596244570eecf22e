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
use serde::Serialize;

use crate::{
    Error, Outline, Result,
    git::Checkout,
    graph::Sources,
    outline::{Language, Packed},
    parse,
};

/// Goes up whenever the same text would have another outline.
const PARSER: u32 = 1;
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_FILES: usize = 50_000;
/// Folders of other people's code, which are left out even where nothing ignores them.
pub(crate) const FOREIGN: [&str; 3] = ["node_modules", "site-packages", "__pycache__"];

/// A file that is not mapped, or not whole.
#[derive(Debug, Clone, Serialize)]
pub struct Skipped {
    /// Its path.
    pub file: String,
    /// Why.
    pub reason: String,
}

/// A checkout as it is now.
pub struct Survey {
    /// Its files.
    pub sources: Sources,
    /// The entity of each of those.
    pub ids: Vec<EntityId>,
    /// The ones that the log lacks.
    pub fresh: BTreeMap<EntityId, Packed>,
    /// What was passed over.
    pub skipped: Vec<Skipped>,
}

fn cleaned(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

fn text_of(file: &Path) -> Result<String, String> {
    if fs::metadata(file).map_err(|why| why.to_string())?.len() > MAX_FILE_BYTES {
        return Err("it is over 1 MiB".into());
    }
    let text = String::from_utf8(fs::read(file).map_err(|why| why.to_string())?)
        .map_err(|_| "it is not UTF-8")?;
    if text.contains('\0') {
        Err("it is binary".into())
    } else if text.len() > 10_000 && text.len() / text.lines().count() > 500 {
        Err("it is minified".into())
    } else {
        Ok(cleaned(&text))
    }
}

fn list(top: &Path, skipped: &mut Vec<Skipped>) -> Result<Vec<(String, Language)>> {
    let (mut walk, mut all, is_repository) =
        (ignore::WalkBuilder::new(top), Vec::new(), top.join(".git").exists());
    walk.require_git(false).parents(false).ignore(false).git_global(is_repository);
    // Another repository, or a virtual environment, is no part of this project.
    walk.filter_entry(|it| {
        let is_apart = || {
            FOREIGN.iter().any(|name| it.file_name() == *name)
                || [".git", "pyvenv.cfg", "CACHEDIR.TAG"]
                    .iter()
                    .any(|name| it.path().join(name).exists())
        };
        !(it.file_type().is_some_and(|sort| sort.is_dir()) && is_apart())
    });
    for entry in walk.build() {
        let entry = match entry {
            Ok(entry) => entry,
            Err(why) => {
                skipped.push(Skipped { file: ".".to_owned(), reason: why.to_string() });
                continue;
            }
        };
        let (path, language) = (
            entry.path().strip_prefix(top).unwrap_or(entry.path()),
            Language::of(&entry.file_name().to_string_lossy()),
        );
        let mut skip = |reason: &str| {
            skipped.push(Skipped {
                file: path.to_string_lossy().into_owned(),
                reason: reason.to_owned(),
            })
        };
        match (entry.file_type().filter(|sort| !sort.is_dir()), language, path.to_str()) {
            (Some(sort), ..)
                if sort.is_symlink() && (language.is_some() || !entry.path().is_file()) =>
            {
                skip("it is a link")
            }
            (Some(sort), Some(language), Some(path)) if sort.is_file() => {
                all.push((path.to_owned(), language))
            }
            (Some(_), Some(_), _) => skip("it is not a plain file with a name in UTF-8"),
            _ => {}
        }
        if all.len() > MAX_FILES {
            return Err(Error::Invalid(
                "the project",
                format!("it has over {MAX_FILES} files of code"),
            ));
        }
    }
    all.sort();
    Ok(all)
}

/// Parses `texts` on every core.
fn parse_all(
    texts: Vec<(EntityId, (Language, String))>,
) -> Vec<(EntityId, Outline, Option<Packed>)> {
    let (threads, left) = (
        thread::available_parallelism().map_or(1, usize::from).min(texts.len()),
        Mutex::new(texts),
    );
    let next = || left.lock().unwrap_or_else(PoisonError::into_inner).pop();
    let outline_of = |(id, (language, text)): (EntityId, (Language, String))| {
        let outline = parse::outline(language, &text);
        let packed = outline.pack();
        (id, outline, packed)
    };
    let work = || Vec::from_iter(std::iter::from_fn(next).map(outline_of));
    thread::scope(|scope| {
        let start = |_| {
            thread::Builder::new()
                .stack_size(16 << 20)
                .spawn_scoped(scope, work)
                .expect("a thread starts")
        };
        Vec::from_iter((0..threads).map(start))
            .into_iter()
            .flat_map(|it| it.join().expect("parsing does not panic"))
            .collect()
    })
}

impl Survey {
    /// Reads `checkout`.
    pub fn of(view: &View, checkout: &Checkout) -> Result<Self> {
        let (mut skipped, mut files, mut outlines, mut texts) =
            (Vec::new(), Vec::new(), BTreeMap::new(), BTreeMap::new());
        for (path, language) in list(&checkout.top, &mut skipped)? {
            let text = match text_of(&checkout.top.join(&path)) {
                Ok(text) => text,
                Err(reason) => {
                    skipped.push(Skipped { file: path, reason });
                    continue;
                }
            };
            let id = view
                .named_id::<Packed>(&(
                    PARSER,
                    language,
                    Domain::new("source").hash(&[text.as_bytes()]),
                ))?
                .0;
            match view.state::<Packed>(id)?.and_then(|it| it.unpack()) {
                Some(outline) => drop(outlines.insert(id, Arc::new(outline))),
                None => drop(texts.insert(id, (language, text))),
            }
            files.push((path, id));
        }
        let mut it = Self {
            sources: Sources { top: checkout.name(), files: Vec::new() },
            ids: Vec::new(),
            fresh: BTreeMap::new(),
            skipped,
        };
        for (id, outline, packed) in parse_all(texts.into_iter().collect()) {
            outlines.extend(packed.is_some().then(|| (id, Arc::new(outline))));
            it.fresh.extend(packed.map(|packed| (id, packed)));
        }
        for (file, id) in files {
            let Some(outline) = outlines.get(&id) else {
                it.skipped.push(Skipped { file, reason: "its outline is over 8 MiB".to_owned() });
                continue;
            };
            it.skipped.extend(outline.error.map(|line| Skipped {
                file: file.clone(),
                reason: format!("line {line} does not parse, and only the rest is mapped"),
            }));
            it.sources.files.push((file, outline.clone()));
            it.ids.push(id);
        }
        it.skipped.sort_by(|a, b| a.file.cmp(&b.file));
        Ok(it)
    }
}

impl Sources {
    /// The same, with each of these files as its text has it, or gone.
    pub fn with(&self, changes: Vec<(String, Option<String>)>) -> Self {
        let mut files = BTreeMap::from_iter(self.files.iter().cloned());
        for (path, text) in changes {
            let text = text.filter(|text| text.len() as u64 <= MAX_FILE_BYTES);
            match Language::of(&path).zip(text) {
                Some((language, text)) => {
                    files.insert(path, Arc::new(parse::outline(language, &cleaned(&text))))
                }
                None => files.remove(&path),
            };
        }
        Self { top: self.top.clone(), files: files.into_iter().collect() }
    }
}

//! A project's outlines, and the way to one symbol among them.

use std::{ops::Index, sync::Arc};

use xxhash_rust::xxh3::Xxh3Default;

use crate::outline::{Language, Outline, Sort, Symbol};

/// One symbol of some [`Sources`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ref {
    /// Its file's place.
    pub file: u32,
    /// Its place in that.
    pub symbol: u32,
}

/// The files of one branch or checkout.
#[derive(Clone, Default)]
pub struct Sources {
    /// The name of the folder that they are in.
    pub top: String,
    /// In order of path.
    pub files: Vec<(String, Arc<Outline>)>,
}

impl Index<Ref> for Sources {
    type Output = Symbol;

    fn index(&self, it: Ref) -> &Symbol {
        &self.outline(it).symbols[it.symbol as usize]
    }
}

impl Sources {
    /// The place of the file at `path`.
    pub(crate) fn place_of(&self, path: &str) -> Option<u32> {
        self.files
            .binary_search_by(|(other, _)| other.as_str().cmp(path))
            .ok()
            .map(|place| place as u32)
    }

    /// The outline that has `it`.
    pub fn outline(&self, it: Ref) -> &Outline {
        &self.files[it.file as usize].1
    }

    /// The path of that.
    pub fn path(&self, it: Ref) -> &str {
        &self.files[it.file as usize].0
    }

    pub(crate) fn language(&self, it: Ref) -> Language {
        self.outline(it).language
    }

    pub(crate) fn parent(&self, it: Ref) -> Ref {
        Ref { symbol: self[it].parent, ..it }
    }

    /// `it` and the symbols that it is in, outward, but for its file.
    pub(crate) fn lineage(&self, it: Ref) -> impl Iterator<Item = Ref> {
        std::iter::successors(Some(it), |it| Some(self.parent(*it))).take_while(|it| it.symbol > 0)
    }

    pub(crate) fn module_of(&self, it: Ref) -> Ref {
        self.lineage(it)
            .find(|it| self[*it].sort == Sort::Module)
            .unwrap_or(Ref { symbol: 0, ..it })
    }

    pub(crate) fn is_member(&self, it: Ref) -> bool {
        matches!(self[self.parent(it)].sort, Sort::Class | Sort::Impl)
    }

    /// The symbols of `file`.
    pub fn of_file(&self, file: u32) -> impl Iterator<Item = Ref> + use<> {
        let outline = &self.files[file as usize].1;
        (0..if outline.language.is_code() { outline.symbols.len() as u32 } else { 0 })
            .map(move |symbol| Ref { file, symbol })
    }

    /// Every symbol.
    pub fn all(&self) -> impl Iterator<Item = Ref> {
        (0..self.files.len() as u32).flat_map(|file| self.of_file(file))
    }

    /// The functions that are not tests.
    pub fn functions(&self) -> impl Iterator<Item = Ref> {
        self.all().filter(|it| self[*it].sort >= Sort::Function && !self.is_test(*it))
    }

    /// Whether `it` is a test, or there for tests.
    pub fn is_test(&self, it: Ref) -> bool {
        let mut words = self.path(it).split(['/', '.', '_']);
        words.any(|word| ["test", "tests", "spec", "conftest"].contains(&word))
            || self.lineage(it).any(|it| self[it].is_test || self[it].name == "tests")
    }

    /// What `it` is known by from one version of its file to the next.
    pub fn key(&self, it: Ref) -> u64 {
        let mut hash = Xxh3Default::new();
        for part in self.lineage(it).map(|it| &self[it]) {
            // Two traits may each give a type a method of one name.
            let implemented = part.bases.get(1).filter(|_| part.sort == Sort::Impl);
            implemented
                .into_iter()
                .chain([&part.name])
                .for_each(|name| hash.update(&[name.as_bytes(), b"/"].concat()));
        }
        hash.update(self.path(it).as_bytes());
        hash.digest()
    }
}

//! A project's outlines, and the way to one symbol among them.

use std::{collections::BTreeSet, ops::Index, sync::Arc};

use xxhash_rust::xxh3::Xxh3Default;

use crate::outline::{Language, Outline, Sort, Symbol};

/// One symbol of some [`Sources`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ref {
    /// The index of its file.
    pub file: u32,
    /// Its index among that file's symbols.
    pub symbol: u32,
}

impl Ref {
    /// The symbol that stands for the whole of `file`.
    pub(crate) fn whole_file(file: u32) -> Self {
        Self { file, symbol: 0 }
    }

    pub(crate) fn is_file(self) -> bool {
        self.symbol == 0
    }
}

/// The files of one branch or checkout.
#[derive(Clone, Default)]
pub struct Sources {
    /// The name of the folder that they are in.
    pub top: String,
    /// Each file's path and outline, in order of path.
    pub files: Vec<(String, Arc<Outline>)>,
}

impl Index<Ref> for Sources {
    type Output = Symbol;

    fn index(&self, symbol: Ref) -> &Symbol {
        &self.outline(symbol).symbols[symbol.symbol as usize]
    }
}

impl Sources {
    /// The index of the file at `path`.
    pub(crate) fn index_of(&self, path: &str) -> Option<u32> {
        let index = self.files.binary_search_by(|(other, _)| other.as_str().cmp(path)).ok()?;
        Some(index as u32)
    }

    pub(crate) fn file_outline(&self, file: u32) -> &Arc<Outline> {
        let (_, outline) = &self.files[file as usize];
        outline
    }

    pub(crate) fn file_path(&self, file: u32) -> &str {
        let (path, _) = &self.files[file as usize];
        path
    }

    /// The outline of the file that `symbol` is in.
    pub fn outline(&self, symbol: Ref) -> &Outline {
        self.file_outline(symbol.file)
    }

    /// The path of the file that `symbol` is in.
    pub fn path(&self, symbol: Ref) -> &str {
        self.file_path(symbol.file)
    }

    pub(crate) fn language(&self, symbol: Ref) -> Language {
        self.outline(symbol).language
    }

    pub(crate) fn parent(&self, symbol: Ref) -> Ref {
        Ref { file: symbol.file, symbol: self[symbol].parent }
    }

    /// `symbol` and the symbols that it is in, outward. The file is left out.
    pub(crate) fn lineage(&self, symbol: Ref) -> impl Iterator<Item = Ref> {
        std::iter::successors(Some(symbol), |inner| Some(self.parent(*inner)))
            .take_while(|outer| !outer.is_file())
    }

    /// The innermost module that is `symbol` or contains it.
    pub(crate) fn module_of(&self, symbol: Ref) -> Ref {
        let inline = self.lineage(symbol).find(|outer| self[*outer].sort == Sort::Module);
        inline.unwrap_or(Ref::whole_file(symbol.file))
    }

    /// Whether `symbol` is directly in a class or an `impl` block.
    pub(crate) fn is_member(&self, symbol: Ref) -> bool {
        matches!(self[self.parent(symbol)].sort, Sort::Class | Sort::Impl)
    }

    /// The symbols of `file`. A manifest has none.
    pub fn of_file(&self, file: u32) -> impl Iterator<Item = Ref> + use<> {
        let outline = self.file_outline(file);
        let count = if outline.language.is_code() { outline.symbols.len() as u32 } else { 0 };
        (0..count).map(move |symbol| Ref { file, symbol })
    }

    /// Every symbol.
    pub fn all(&self) -> impl Iterator<Item = Ref> {
        (0..self.files.len() as u32).flat_map(|file| self.of_file(file))
    }

    /// The functions that are not tests.
    pub fn functions(&self) -> impl Iterator<Item = Ref> {
        self.all().filter(|symbol| self[*symbol].sort.is_function() && !self.is_test(*symbol))
    }

    /// Whether `symbol` is a test, or is in a file or a module of tests.
    pub fn is_test(&self, symbol: Ref) -> bool {
        let mut words = self.path(symbol).split(['/', '.', '_']);
        words.any(|word| ["test", "tests", "spec", "conftest"].contains(&word))
            || self.lineage(symbol).any(|outer| self[outer].is_test || self[outer].name == "tests")
    }

    /// A hash of the name and path of `symbol`, which identifies it from one version of its file to the next.
    pub fn key(&self, symbol: Ref) -> u64 {
        let mut hash = Xxh3Default::new();
        for outer in self.lineage(symbol) {
            let outer = &self[outer];
            // Two traits may each give a type a method of one name.
            if outer.sort == Sort::Impl
                && let Some(implemented) = outer.bases.get(1)
            {
                hash.update(implemented.as_bytes());
                hash.update(b"/");
            }
            hash.update(outer.name.as_bytes());
            hash.update(b"/");
        }
        hash.update(self.path(symbol).as_bytes());
        hash.digest()
    }

    /// The symbols here that `other` lacks, or has with another text.
    pub fn differing(&self, other: &Self) -> Vec<Ref> {
        let version = |sources: &Self, symbol: Ref| (sources.key(symbol), sources[symbol].digest);
        let mut differing = Vec::new();
        for (file, (path, outline)) in (0..).zip(&self.files) {
            let theirs: BTreeSet<_> = match other.index_of(path) {
                // An unchanged file shares its outline.
                Some(twin) if Arc::ptr_eq(outline, other.file_outline(twin)) => continue,
                Some(twin) => other.of_file(twin).map(|symbol| version(other, symbol)).collect(),
                None => BTreeSet::new(),
            };
            let ours = self.of_file(file);
            differing.extend(ours.filter(|symbol| !theirs.contains(&version(self, *symbol))));
        }
        differing
    }
}

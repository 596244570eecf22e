//! Which file an import means, and what each file is called.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{Ref, Sources};
use crate::outline::Language;

/// The extensions that a script's import may leave out, in the order in which they are tried.
const SCRIPT_EXTENSIONS: [&str; 9] =
    [".ts", ".tsx", ".d.ts", ".js", ".jsx", ".mts", ".mjs", ".cts", ".cjs"];
/// How many of a folder's files are looked at, to tell whether it holds any Python.
const MAX_FILES_PROBED: usize = 100;
/// Rust files may declare each other in a cycle, so the search for a crate's root stops here.
const MAX_MODULE_DEPTH: usize = 100;

fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// Appends `path` to `folder`, and resolves each `.` and `..`.
fn join(folder: &str, path: &str) -> String {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." if !parts.is_empty() => {
                parts.pop();
            }
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

fn common_prefix_len(a: &str, b: &str) -> usize {
    a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count()
}

/// What an import leads to.
pub(super) enum Found {
    Module(Ref),
    /// A Python package that has no `__init__.py`.
    Folder(String),
    /// Something from outside the project.
    External,
}

pub(super) struct Modules<'a> {
    sources: &'a Sources,
    /// The folders that Python's absolute imports start from, shortest first.
    python_roots: Vec<&'a str>,
    /// The folder of each npm package, by name.
    npm_packages: BTreeMap<&'a str, &'a str>,
    /// The folder of each crate, by name.
    crates: BTreeMap<&'a str, &'a str>,
    /// The module that declares each Rust file.
    rust_parents: BTreeMap<u32, Ref>,
}

impl<'a> Modules<'a> {
    pub fn of(sources: &'a Sources) -> Self {
        let mut modules = Self {
            sources,
            python_roots: vec!["", "src"],
            npm_packages: BTreeMap::new(),
            crates: BTreeMap::new(),
            rust_parents: BTreeMap::new(),
        };
        for (file, (path, outline)) in (0..).zip(&sources.files) {
            let folder = folder_of(path);
            // The folder around an outermost package is a root.
            if path.ends_with("/__init__.py") && !modules.is_python_package(folder_of(folder)) {
                modules.python_roots.push(folder_of(folder));
            } else if outline.language == Language::Cargo {
                modules.crates.insert(&outline.symbols[0].name, folder);
            } else if outline.language == Language::Npm {
                modules.npm_packages.insert(&outline.symbols[0].name, folder);
            }
            if outline.language == Language::Rust {
                modules.add_rust_children(file);
            }
        }
        modules.python_roots.sort_by_key(|root| (root.len(), *root));
        modules.python_roots.dedup();
        modules
    }

    /// Notes the parent of each file that `file` declares with `mod name;`.
    fn add_rust_children(&mut self, file: u32) {
        let bindings = &self.sources.file_outline(file).bindings;
        for declaration in bindings.iter().filter(|binding| binding.value.starts_with("</")) {
            let parent = Ref { file, symbol: declaration.owner };
            if let Some(child) = self.rust_child(parent, &declaration.name) {
                self.rust_parents.insert(child.file, parent);
            }
        }
    }

    fn file(&self, path: &str) -> Option<Ref> {
        self.sources.index_of(path).map(Ref::whole_file)
    }

    /// What the path `import` leads to, when it is written in `scope`.
    pub fn find(&self, scope: Ref, import: &str) -> Found {
        let importer = self.sources.path(scope);
        let module = self.sources.module_of(scope);
        let found = match (self.sources.language(scope), import) {
            (Language::Python, _) => {
                return self.python_import(importer, import).unwrap_or(Found::External);
            }
            (Language::Rust, "crate") => Some(self.crate_root(module)),
            (Language::Rust, "super") => self.rust_parent(module),
            (Language::Rust, "self") => Some(module),
            (Language::Rust, _) => self.rust_child(module, import.trim_start_matches('/')),
            _ => self.script_import(importer, &import.replace("%20", " ")),
        };
        found.map_or(Found::External, Found::Module)
    }

    /// The name of `file` as a module, such as `app.models` or `app::models`.
    pub fn name(&self, file: u32) -> String {
        let path = self.sources.file_path(file);
        let stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
        match self.sources.file_outline(file).language {
            Language::Python => self.python_name(stem, folder_of(path)),
            Language::Rust => self.rust_name(stem),
            _ => stem.to_owned(),
        }
    }
}

/// Python.
impl Modules<'_> {
    fn is_python_package(&self, folder: &str) -> bool {
        self.file(&join(folder, "__init__.py")).is_some()
    }

    fn holds_python(&self, folder: &str) -> bool {
        let prefix = format!("{folder}/");
        let files = &self.sources.files;
        let first = files.partition_point(|(path, _)| *path < prefix);
        let inside = files[first..].iter().take_while(|(path, _)| path.starts_with(&prefix));
        inside.take(MAX_FILES_PROBED).any(|(path, _)| path.ends_with(".py"))
    }

    /// The Python module or package at `path`, which has no extension.
    pub fn python_at(&self, path: &str) -> Option<Found> {
        let package = self.file(&join(path, "__init__.py"));
        if let Some(module) = package.or_else(|| self.file(&format!("{path}.py"))) {
            return Some(Found::Module(module));
        }
        (path.is_empty() || self.holds_python(path)).then(|| Found::Folder(path.to_owned()))
    }

    /// The module `name` of the package whose `__init__.py` is `file`.
    pub fn python_child(&self, file: u32, name: &str) -> Option<Found> {
        let package = self.sources.file_path(file).strip_suffix("__init__.py")?;
        self.python_at(&join(package, name))
    }

    fn python_import(&self, importer: &str, import: &str) -> Option<Found> {
        let dotted = import.trim_start_matches('.');
        let leading_dots = import.len() - dotted.len();
        let path = dotted.replace('.', "/");
        let own_folder = folder_of(importer);
        if leading_dots > 0 {
            let relative = "../".repeat(leading_dots - 1) + &path;
            return self.python_at(&join(own_folder, &relative));
        }

        // The folder that was scanned may itself be the package.
        let in_top = path
            .strip_prefix(&self.sources.top)
            .filter(|rest| self.is_python_package("") && (rest.is_empty() || rest.starts_with('/')))
            .map(|rest| join("", rest));
        // A script sees the files beside it, and then the roots, nearest first.
        let beside = (!self.is_python_package(own_folder)).then_some(own_folder);
        let mut roots = self.python_roots.clone();
        roots.retain(|root| !self.is_python_package(root));
        roots.sort_by_key(|root| Reverse(common_prefix_len(importer, root)));
        let in_roots = beside.into_iter().chain(roots).map(|root| join(root, &path));

        // Take the first module, or else the first folder.
        let found = in_top.into_iter().chain(in_roots).filter_map(|path| self.python_at(&path));
        found.min_by_key(|found| matches!(found, Found::Folder(_)))
    }

    fn python_name(&self, stem: &str, folder: &str) -> String {
        let dotted = |path: &str| path.trim_end_matches("/__init__").replace('/', ".");
        if self.file("__init__.py").is_some() {
            return dotted(&format!("{}/{stem}", self.sources.top));
        }
        // A file that is directly in a root keeps that in its name, unless the root is `src`.
        let longest_first = self.python_roots.iter().rev();
        let within_root = longest_first
            .filter(|root| **root != folder || **root == "src")
            .find_map(|root| stem.strip_prefix(root)?.strip_prefix('/'));
        dotted(within_root.unwrap_or(stem))
    }
}

/// TypeScript and JavaScript.
impl Modules<'_> {
    fn script_at(&self, path: &str) -> Option<Ref> {
        // TypeScript imports `a.ts` as `a.js`.
        let stem = [".js", ".jsx", ".mjs", ".cjs"]
            .iter()
            .find_map(|extension| path.strip_suffix(extension))
            .unwrap_or(path);
        let with_extension = |stem: &str| {
            SCRIPT_EXTENSIONS.iter().find_map(|extension| self.file(&format!("{stem}{extension}")))
        };
        self.file(path)
            .or_else(|| with_extension(stem))
            .or_else(|| with_extension(&join(path, "index")))
    }

    /// The script at `path` in the `src` of `folder`, or else in `folder` itself.
    fn script_within(&self, folder: &str, path: &str) -> Option<Ref> {
        let in_src = self.script_at(&join(&join(folder, "src"), path));
        in_src.or_else(|| self.script_at(&join(folder, path)))
    }

    fn script_import(&self, importer: &str, import: &str) -> Option<Ref> {
        if import.starts_with('.') {
            return self.script_at(&join(folder_of(importer), import));
        }
        // By convention these mean the top of the package, so try each folder around the importer.
        if let Some(path) = import.strip_prefix("@/").or(import.strip_prefix("~/")) {
            let mut folders = std::iter::successors(Some(folder_of(importer)), |folder| {
                (!folder.is_empty()).then(|| folder_of(folder))
            });
            return folders.find_map(|folder| self.script_within(folder, path));
        }
        // A package's name may itself have a slash, as `@org/ui` does.
        let mut name_ends = import.match_indices('/').map(|(end, _)| end).chain([import.len()]);
        name_ends.find_map(|end| {
            let (package, path) = import.split_at(end);
            self.script_within(self.npm_packages.get(package)?, path)
        })
    }
}

/// Rust.
impl Modules<'_> {
    /// The file that `mod name;` declares in the module `parent`.
    fn rust_child(&self, parent: Ref, name: &str) -> Option<Ref> {
        // Each inline module around the declaration adds a folder.
        let mut relative = name.to_owned();
        for inline in self.sources.lineage(parent) {
            relative = format!("{}/{relative}", self.sources[inline].name);
        }
        let in_folder = |folder: &str| {
            let stem = join(folder, &relative);
            self.file(&format!("{stem}.rs")).or_else(|| self.file(&format!("{stem}/mod.rs")))
        };
        // The children of `a.rs` are in `a/`. But any file may be a crate's root, whose children are beside it.
        let path = self.sources.path(parent);
        let owns_its_folder = ["mod.rs", "lib.rs", "main.rs"].contains(&path.rsplit('/').next()?);
        let below = if owns_its_folder { None } else { in_folder(path.trim_end_matches(".rs")) };
        let child = below.or_else(|| in_folder(folder_of(path)))?;
        (child.file != parent.file).then_some(child)
    }

    /// The Rust module that `module` is in.
    pub fn rust_parent(&self, module: Ref) -> Option<Ref> {
        if module.is_file() {
            self.rust_parents.get(&module.file).copied()
        } else {
            Some(self.sources.module_of(self.sources.parent(module)))
        }
    }

    fn crate_root(&self, module: Ref) -> Ref {
        let outward = std::iter::successors(Some(module), |inner| self.rust_parent(*inner));
        outward.take(MAX_MODULE_DEPTH).last().unwrap_or(module)
    }

    /// The library of the crate called `name`.
    pub fn rust_crate(&self, name: &str) -> Option<Ref> {
        self.file(&join(self.crates.get(name)?, "src/lib.rs"))
    }

    fn rust_name(&self, stem: &str) -> String {
        let in_crate = self.crates.iter().find_map(|(name, folder)| {
            let rest = stem.strip_prefix(&join(folder, "src"))?;
            rest.starts_with('/').then(|| format!("{name}{rest}"))
        });
        let path = in_crate.as_deref().unwrap_or(stem);
        let module = path.strip_suffix("/mod").or(path.strip_suffix("/lib")).unwrap_or(path);
        module.replace('/', "::")
    }
}

#[test]
fn joining_resolves_dots() {
    assert_eq!(join("a/b", "../c/./d"), "a/c/d");
    assert_eq!(join("", "a"), "a");
    assert_eq!(join("a", "../../b"), "../b");
}

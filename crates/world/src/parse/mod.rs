//! Making an outline of a file. This has what all languages share.

mod python;
mod rust;
mod script;
pub(crate) mod types;

use std::ops::Range;

use tree_sitter::{Node, Parser, TreeCursor};
use xxhash_rust::xxh3::Xxh3Default;

use crate::outline::{Binding, Call, Language, Outline, Sort, Symbol};

/// What is nested deeper than this is passed over.
const MAX_DEPTH: u32 = 300;
/// A longer expression is taken for unknown, so that a chain of calls costs no more than its length.
const MAX_EXPRESSION: u32 = 40;
const MAX_NAME_BYTES: usize = 200;

/// Where a node is.
#[derive(Clone, Copy)]
struct Place {
    scope: u32,
    /// The end of the innermost block, beyond which its names do not hold.
    until: u32,
    is_conditional: bool,
}

struct Builder<'a> {
    text: &'a str,
    outline: Outline,
    /// Each symbol's bytes.
    ranges: Vec<Range<usize>>,
}

/// Looks at one node, and gives the place of those in it, unless they are to be left.
type Visit = fn(&mut Builder, Node, Place) -> Option<Place>;

/// The named children of `node`, but for comments.
fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|it| !it.is_extra()).collect()
}

fn field<'t>(node: Node<'t>, name: &str) -> Option<Node<'t>> {
    node.child_by_field_name(name)
}

fn line(node: Node) -> u32 {
    node.start_position().row as u32 + 1
}

impl<'a> Builder<'a> {
    fn text(&self, node: Node) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    fn field_text(&self, node: Node, name: &str) -> &'a str {
        field(node, name).map_or("", |it| self.text(it))
    }

    fn symbol(&mut self, place: u32) -> &mut Symbol {
        &mut self.outline.symbols[place as usize]
    }

    /// Adds a symbol that nothing names, and gives the place inside it.
    fn open(&mut self, node: Node, name: &str, sort: Sort, parent: u32) -> Place {
        let (scope, end) = (self.ranges.len() as u32, node.end_position());
        let name =
            name[..name.floor_char_boundary(MAX_NAME_BYTES)].replace(char::is_whitespace, "");
        let lines = [line(node), line(node).max(end.row as u32 + u32::from(end.column > 0))];
        self.outline.symbols.push(Symbol {
            name,
            parent,
            sort,
            lines,
            complexity: 1,
            digest: 0,
            is_test: false,
            takes: None,
            gives: String::new(),
            bases: Vec::new(),
        });
        self.ranges.push(node.byte_range());
        Place { scope, until: u32::MAX, is_conditional: false }
    }

    /// Like [`Builder::open`], for one that has its name throughout its scope.
    fn declare(&mut self, node: Node, name: &str, sort: Sort, at: Place) -> Place {
        let inside = self.open(node, name, sort, at.scope);
        self.bind(
            name,
            format!("#{}", inside.scope),
            0,
            Place {
                until: if self.outline.language == Language::Rust { u32::MAX } else { at.until },
                ..at
            },
        );
        inside
    }

    /// Gives `name` a value, from the byte `from` on.
    fn bind(&mut self, name: &str, value: String, from: usize, at: Place) {
        self.bind_in(at.scope, name, value, from, at);
    }

    fn bind_in(&mut self, owner: u32, name: &str, value: String, from: usize, at: Place) {
        if name.len() <= MAX_NAME_BYTES {
            let (name, reach) = (name.to_owned(), [from as u32, at.until]);
            self.outline.bindings.push(Binding {
                owner,
                name,
                value,
                scope: at.scope,
                reach,
                is_conditional: at.is_conditional,
            });
        }
    }

    /// Has each name in `pattern`, which are of these `kinds`, hide whatever else it would mean.
    fn hide(&mut self, pattern: Node, kinds: &[&str], from: usize, at: Place) {
        let mut left = vec![pattern];
        while let Some(node) = left.pop() {
            if kinds.contains(&node.kind()) {
                self.bind(self.text(node), "?".to_owned(), from, at);
            } else if node.kind().contains("pattern") || node.kind().ends_with("parameters") {
                left.extend(children(node).into_iter().filter(|it| {
                    Some(*it) != field(node, "type") && Some(*it) != field(node, "right")
                }));
            }
        }
    }

    fn call(&mut self, callee: String, name: Node, gives: Option<(usize, Vec<String>)>, at: Place) {
        let gives = gives.and_then(|(count, names)| Some((count.try_into().ok()?, names)));
        let (byte, line) = (name.start_byte() as u32, name.end_position().row as u32 + 1);
        self.outline.calls.push(Call {
            from: at.scope,
            callee,
            byte,
            line,
            gives,
            is_conditional: at.is_conditional,
        });
    }

    /// Counts a branch, and gives the place inside it.
    fn branch(&mut self, at: Place) -> Option<Place> {
        self.symbol(at.scope).complexity += 1;
        Some(Place { is_conditional: true, ..at })
    }

    /// Takes `value` for what the function at hand returns, unless that is known.
    fn returns(&mut self, value: String, at: Place) {
        let gives = &mut self.symbol(at.scope).gives;
        if gives.is_empty() && !["?", "!"].contains(&&*value) {
            *gives = value;
        }
    }

    /// The class whose method `scope` is.
    fn class_of(&self, scope: u32) -> Option<u32> {
        let parent = self.outline.symbols[scope as usize].parent;
        (self.outline.symbols[parent as usize].sort == Sort::Class).then_some(parent)
    }

    fn walk(&mut self, cursor: &mut TreeCursor, visit: Visit, at: Place, depth: u32) {
        let node = cursor.node();
        if node.is_error() || node.is_missing() {
            self.outline.error.get_or_insert(line(node));
        }
        let Some(inside) =
            (node.is_named() && depth < MAX_DEPTH).then(|| visit(self, node, at)).flatten()
        else {
            return;
        };
        if cursor.goto_first_child() {
            loop {
                // What decides a branch is not in it.
                let decides = inside.is_conditional
                    && !at.is_conditional
                    && matches!(
                        cursor.field_name(),
                        Some("condition" | "value" | "left" | "subject")
                    );
                self.walk(
                    cursor,
                    visit,
                    Place { is_conditional: inside.is_conditional && !decides, ..inside },
                    depth + 1,
                );
                if !cursor.goto_next_sibling() {
                    break;
                }
            }
            cursor.goto_parent();
        }
    }

    fn finish(mut self) -> Outline {
        let mut own = Vec::from_iter(self.ranges.iter().map(|range| (range.start, Vec::new())));
        for (place, range) in self.ranges.iter().enumerate().skip(1) {
            let (from, pieces) = &mut own[self.outline.symbols[place].parent as usize];
            pieces.push(std::mem::replace(from, range.end)..range.start);
        }
        for ((symbol, range), (from, pieces)) in
            self.outline.symbols.iter_mut().zip(&self.ranges).zip(own)
        {
            let mut hash = Xxh3Default::new();
            for piece in pieces.into_iter().chain(std::iter::once(from..range.end)) {
                hash.update(self.text.get(piece).unwrap_or_default().trim().as_bytes());
            }
            symbol.digest = hash.digest() as u32;
        }
        self.outline.bindings.sort_by(|a, b| (a.owner, &a.name).cmp(&(b.owner, &b.name)));
        self.outline.bindings.shrink_to_fit();
        self.outline.calls.shrink_to_fit();
        self.outline
    }
}

/// The outline of `text`, which has no carriage returns.
pub(crate) fn outline(language: Language, text: &str) -> Outline {
    let (grammar, visit, name): (_, Visit, _) = match language {
        Language::Python => (tree_sitter_python::LANGUAGE, python::visit, None),
        Language::Rust => (tree_sitter_rust::LANGUAGE, rust::visit, None),
        Language::TypeScript => (tree_sitter_typescript::LANGUAGE_TYPESCRIPT, script::visit, None),
        Language::Tsx | Language::JavaScript => {
            (tree_sitter_typescript::LANGUAGE_TSX, script::visit, None)
        }
        Language::Cargo | Language::Npm => (
            tree_sitter_python::LANGUAGE,
            python::visit,
            Some(package(language, text).unwrap_or_default()),
        ),
    };
    let mut parser = Parser::new();
    parser.set_language(&grammar.into()).expect("the grammars are built with the parser");
    let text = if name.is_some() { "" } else { text };
    let tree = parser.parse(text, None).expect("nothing cancels it");
    let mut builder = Builder {
        text,
        outline: Outline {
            language,
            error: None,
            symbols: Vec::new(),
            bindings: Vec::new(),
            calls: Vec::new(),
        },
        ranges: Vec::new(),
    };
    let top = builder.open(tree.root_node(), &name.unwrap_or_default(), Sort::Module, 0);
    builder.symbol(0).lines[0] = 1;
    builder.walk(&mut tree.walk(), visit, top, 0);
    builder.finish()
}

/// The name that other code knows a manifest's package by.
fn package(language: Language, text: &str) -> Option<String> {
    if language == Language::Npm {
        return Some(
            serde_json::from_str::<serde_json::Value>(text).ok()?["name"].as_str()?.to_owned(),
        );
    }
    let table: toml::Table = text.parse().ok()?;
    Some(
        ["lib", "package"]
            .iter()
            .find_map(|part| table.get(*part)?.get("name")?.as_str())?
            .replace('-', "_"),
    )
}

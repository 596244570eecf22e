//! The outline under construction, and the walk over a syntax tree that fills it.

use std::ops::Range;

use tree_sitter::{Node, TreeCursor};
use xxhash_rust::xxh3::Xxh3Default;

use super::{children, field, unknown};
use crate::outline::{
    Arguments, Binding, Call, EXTERNAL, Language, Outline, Sort, Symbol, UNKNOWN,
};

/// Nodes that are nested deeper than this are skipped.
const MAX_DEPTH: u32 = 300;
const MAX_NAME_BYTES: usize = 200;

/// What surrounds a node.
#[derive(Clone, Copy)]
pub(super) struct Context {
    /// The index of the innermost symbol.
    pub scope: u32,
    /// The byte at which the innermost block ends, and its names with it.
    pub until: u32,
    /// Whether the node is in a branch or a loop.
    pub is_conditional: bool,
}

impl Context {
    /// This context, for names that last until the end of `node`.
    pub fn until_end_of(self, node: Node) -> Self {
        Self { until: node.end_byte() as u32, ..self }
    }
}

/// Records one node. It returns the context of the node's children, or `None` to skip them.
pub(super) type Visit = fn(&mut Builder, Node, Context) -> Option<Context>;

pub(super) struct Builder<'a> {
    text: &'a str,
    outline: Outline,
    /// The bytes of each symbol, by the symbol's index.
    pub ranges: Vec<Range<usize>>,
}

fn first_line(node: Node) -> u32 {
    node.start_position().row as u32 + 1
}

fn last_line(node: Node) -> u32 {
    // A node that ends with a newline ends at column 0 of the line after its last.
    let end = node.end_position();
    first_line(node).max(end.row as u32 + u32::from(end.column > 0))
}

impl<'a> Builder<'a> {
    pub fn new(language: Language, text: &'a str) -> Self {
        let outline = Outline {
            language,
            error: None,
            symbols: Vec::new(),
            bindings: Vec::new(),
            calls: Vec::new(),
        };
        Self { text, outline, ranges: Vec::new() }
    }

    pub fn language(&self) -> Language {
        self.outline.language
    }

    pub fn text(&self, node: Node) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    /// The text of a field of `node`, which is empty if the field is absent.
    pub fn field_text(&self, node: Node, name: &str) -> &'a str {
        field(node, name).map_or("", |child| self.text(child))
    }

    pub fn symbol(&mut self, index: u32) -> &mut Symbol {
        &mut self.outline.symbols[index as usize]
    }

    /// Whether the innermost symbol is a class.
    pub fn is_in_class(&self, at: Context) -> bool {
        self.outline.symbols[at.scope as usize].sort == Sort::Class
    }

    /// The class that `scope` is a method of.
    pub fn class_of(&self, scope: u32) -> Option<u32> {
        let parent = self.outline.symbols[scope as usize].parent;
        (self.outline.symbols[parent as usize].sort == Sort::Class).then_some(parent)
    }

    /// Adds a symbol without binding its name, and returns the context inside it.
    pub fn add_symbol(&mut self, node: Node, name: &str, sort: Sort, parent: u32) -> Context {
        let scope = self.ranges.len() as u32;
        let name = &name[..name.floor_char_boundary(MAX_NAME_BYTES)];
        self.outline.symbols.push(Symbol {
            name: name.replace(char::is_whitespace, ""),
            parent,
            sort,
            lines: [first_line(node), last_line(node)],
            complexity: 1,
            digest: 0,
            is_test: false,
            parameters: None,
            returns: String::new(),
            bases: Vec::new(),
        });
        self.ranges.push(node.byte_range());
        Context { scope, until: u32::MAX, is_conditional: false }
    }

    /// Adds a symbol, binds its name throughout its scope, and returns the context inside it.
    pub fn declare(&mut self, node: Node, name: &str, sort: Sort, at: Context) -> Context {
        let inside = self.add_symbol(node, name, sort, at.scope);
        let until = if self.language() == Language::Rust { u32::MAX } else { at.until };
        self.bind(name, format!("#{}", inside.scope), 0, Context { until, ..at });
        inside
    }

    /// Gives `name` a value in the current scope, from the byte `from` on.
    pub fn bind(&mut self, name: &str, value: String, from: usize, at: Context) {
        self.bind_in(at.scope, name, value, from, at);
    }

    /// Like [`Builder::bind`], for a name that belongs to `owner`, such as a field that a method sets.
    pub fn bind_in(&mut self, owner: u32, name: &str, value: String, from: usize, at: Context) {
        if name.len() > MAX_NAME_BYTES {
            return;
        }
        self.outline.bindings.push(Binding {
            owner,
            name: name.to_owned(),
            value,
            scope: at.scope,
            reach: [from as u32, at.until],
            is_conditional: at.is_conditional,
        });
    }

    /// Binds each name in `pattern` to an unknown value, so that it shadows any outer meaning.
    /// `name_kinds` are the kinds of node that are names.
    pub fn shadow(&mut self, pattern: Node, name_kinds: &[&str], from: usize, at: Context) {
        let mut pending = vec![pattern];
        while let Some(node) = pending.pop() {
            if name_kinds.contains(&node.kind()) {
                self.bind(self.text(node), unknown(), from, at);
            } else if node.kind().contains("pattern") || node.kind().ends_with("parameters") {
                // A type or a default value uses names, and binds none.
                let uses = [field(node, "type"), field(node, "right")];
                let parts = children(node).into_iter();
                pending.extend(parts.filter(|part| !uses.contains(&Some(*part))));
            }
        }
    }

    /// Records a call of the expression `callee`, at the position of the node `name`.
    pub fn call(&mut self, callee: String, name: Node, arguments: Option<Arguments>, at: Context) {
        self.outline.calls.push(Call {
            from: at.scope,
            callee,
            byte: name.start_byte() as u32,
            line: name.end_position().row as u32 + 1,
            arguments,
            is_conditional: at.is_conditional,
        });
    }

    /// Counts a branch towards the current symbol's complexity, and returns the context inside it.
    pub fn branch(&mut self, at: Context) -> Context {
        self.symbol(at.scope).complexity += 1;
        Context { is_conditional: true, ..at }
    }

    /// Takes `value` as the current function's result, unless that is known already.
    pub fn infer_result(&mut self, value: String, at: Context) {
        let returns = &mut self.symbol(at.scope).returns;
        if returns.is_empty() && value != UNKNOWN && value != EXTERNAL {
            *returns = value;
        }
    }

    /// Visits the cursor's node and then its descendants.
    pub fn walk(&mut self, cursor: &mut TreeCursor, visit: Visit, at: Context, depth: u32) {
        let node = cursor.node();
        if node.is_error() || node.is_missing() {
            self.outline.error.get_or_insert(first_line(node));
        }
        if !node.is_named() || depth >= MAX_DEPTH {
            return;
        }
        let Some(inside) = visit(self, node, at) else { return };
        if !cursor.goto_first_child() {
            return;
        }
        let starts_branch = inside.is_conditional && !at.is_conditional;
        loop {
            // The condition of a branch always runs, so it is not part of the branch.
            let is_condition = starts_branch
                && matches!(cursor.field_name(), Some("condition" | "value" | "left" | "subject"));
            let is_conditional = inside.is_conditional && !is_condition;
            self.walk(cursor, visit, Context { is_conditional, ..inside }, depth + 1);
            if !cursor.goto_next_sibling() {
                break;
            }
        }
        cursor.goto_parent();
    }

    /// Hashes each symbol's own text: its bytes, less those of the symbols inside it.
    fn set_digests(&mut self) {
        struct OwnText {
            /// The gaps before each of the children seen so far.
            pieces: Vec<Range<usize>>,
            /// Where the text resumes after the last of those children.
            resumes: usize,
        }
        let start = |range: &Range<usize>| OwnText { pieces: Vec::new(), resumes: range.start };
        let mut own_texts: Vec<OwnText> = self.ranges.iter().map(start).collect();
        for (symbol, range) in self.outline.symbols.iter().zip(&self.ranges).skip(1) {
            let parent = &mut own_texts[symbol.parent as usize];
            parent.pieces.push(parent.resumes..range.start);
            parent.resumes = range.end;
        }
        for (index, own) in own_texts.into_iter().enumerate() {
            let last_piece = own.resumes..self.ranges[index].end;
            let mut hash = Xxh3Default::new();
            for piece in own.pieces.into_iter().chain(std::iter::once(last_piece)) {
                hash.update(self.text.get(piece).unwrap_or_default().trim().as_bytes());
            }
            self.outline.symbols[index].digest = hash.digest() as u32;
        }
    }

    pub fn finish(mut self) -> Outline {
        self.set_digests();
        // The sort is stable, so the bindings of one name stay in the order of the source.
        self.outline.bindings.sort_by(|a, b| (a.owner, &a.name).cmp(&(b.owner, &b.name)));
        self.outline.bindings.shrink_to_fit();
        self.outline.calls.shrink_to_fit();
        self.outline
    }
}

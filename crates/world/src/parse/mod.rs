//! Making an outline of a file.
//!
//! tree-sitter parses the file, and the [`Builder`] walks the tree. Each language has a `visit` function
//! that records what one node declares, binds or calls. Values are written as expressions, whose syntax
//! (` ()`, ` []`, `@ :` and so on) is in [`crate::outline`].

mod builder;
mod python;
mod rust;
mod script;
pub(crate) mod types;

use builder::{Builder, Context, Visit};
use tree_sitter::{Node, Parser};

use crate::outline::{EXTERNAL, Language, Outline, Sort, UNKNOWN};

/// A deeper expression counts as unknown, so that a chain of calls costs no more than its length.
const MAX_EXPRESSION_DEPTH: u32 = 40;
/// A longer type, import path or chain of tokens counts as unknown.
const MAX_TEXT_BYTES: usize = 500;
/// A parameter may be a whole pattern. This much of it is kept as its name.
const MAX_PARAMETER_CHARS: usize = 40;

fn unknown() -> String {
    UNKNOWN.to_owned()
}

fn external() -> String {
    EXTERNAL.to_owned()
}

/// The named children of `node`, without comments.
fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|child| !child.is_extra()).collect()
}

fn field<'t>(node: Node<'t>, name: &str) -> Option<Node<'t>> {
    node.child_by_field_name(name)
}

/// The [`children`] of a field of `node`. An absent field has none.
fn field_children<'t>(node: Node<'t>, name: &str) -> Vec<Node<'t>> {
    field(node, name).map(children).unwrap_or_default()
}

/// The parent of `node`, if it is of this `kind`.
fn parent_of_kind<'t>(node: Node<'t>, kind: &str) -> Option<Node<'t>> {
    node.parent().filter(|parent| parent.kind() == kind)
}

/// The outline of `text`, which must have no carriage returns.
pub(crate) fn outline(language: Language, text: &str) -> Outline {
    let (grammar, visit): (_, Visit) = match language {
        Language::Python => (tree_sitter_python::LANGUAGE, python::visit),
        Language::Rust => (tree_sitter_rust::LANGUAGE, rust::visit),
        Language::TypeScript => (tree_sitter_typescript::LANGUAGE_TYPESCRIPT, script::visit),
        Language::Tsx | Language::JavaScript => {
            (tree_sitter_typescript::LANGUAGE_TSX, script::visit)
        }
        // A manifest is outlined as an empty file, for which any grammar will do.
        Language::Cargo | Language::Npm => (tree_sitter_python::LANGUAGE, python::visit),
    };
    let package_name = match language {
        Language::Cargo => crate_name(text),
        Language::Npm => npm_package_name(text),
        _ => None,
    };
    let code = if language.is_code() { text } else { "" };

    let mut parser = Parser::new();
    parser.set_language(&grammar.into()).expect("the grammars are built with the parser");
    let tree = parser.parse(code, None).expect("nothing cancels it");

    let mut builder = Builder::new(language, code);
    let name = package_name.unwrap_or_default();
    let file = builder.add_symbol(tree.root_node(), &name, Sort::Module, 0);
    // The root node leaves out leading blank lines.
    builder.symbol(0).lines[0] = 1;
    builder.walk(&mut tree.walk(), visit, file, 0);
    builder.finish()
}

/// The name by which other code imports the package of a `package.json`.
fn npm_package_name(text: &str) -> Option<String> {
    let manifest: serde_json::Value = serde_json::from_str(text).ok()?;
    manifest["name"].as_str().map(str::to_owned)
}

/// The name by which other code imports the crate of a `Cargo.toml`.
fn crate_name(text: &str) -> Option<String> {
    let manifest: toml::Table = text.parse().ok()?;
    let name_in = |section: &str| manifest.get(section)?.get("name")?.as_str();
    let name = name_in("lib").or_else(|| name_in("package"))?;
    Some(name.replace('-', "_"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_manifest_is_named_as_other_code_imports_it() {
        let name = |language, text| outline(language, text).symbols[0].name.clone();
        assert_eq!(name(Language::Cargo, "[package]\nname = 'my-app'"), "my_app");
        assert_eq!(name(Language::Cargo, "[package]\nname = 'a'\n[lib]\nname = 'b'"), "b");
        assert_eq!(name(Language::Npm, r#"{"name": "@org/ui"}"#), "@org/ui");
        assert_eq!(name(Language::Npm, "not JSON"), "");
    }

    #[test]
    fn a_condition_is_outside_its_branch() {
        let outline = outline(Language::Python, "def f():\n    if ready():\n        go()\n");
        let calls: Vec<_> =
            outline.calls.iter().map(|call| (call.name(), call.is_conditional)).collect();
        assert_eq!(calls, [("ready", false), ("go", true)]);
        assert_eq!(outline.symbols[1].complexity, 2);
    }

    #[test]
    fn an_edit_changes_only_the_digest_of_the_innermost_symbol() {
        let before = outline(Language::Rust, "mod m { fn f() { 1; } }");
        let after = outline(Language::Rust, "mod m { fn f() { 22; } }");
        let pairs = before.symbols.iter().zip(&after.symbols);
        let changed: Vec<bool> = pairs.map(|(old, new)| old.digest != new.digest).collect();
        assert_eq!(changed, [false, false, true]);
    }
}

use super::{Graph, Sources};
use crate::Error;

pub(crate) fn graph_of(files: &[(&str, &str)]) -> Graph {
    let files = files.iter().map(|&(path, text)| (path.to_owned(), Some(text.to_owned())));
    Graph::of(Sources::default().with(files.collect()))
}

fn calls(graph: &Graph) -> Vec<String> {
    let edges = graph.edges.iter();
    edges.map(|edge| format!("{} -> {}", graph.name(edge.from), graph.name(edge.to))).collect()
}

#[test]
fn a_python_call_is_followed_through_an_import() {
    let graph = graph_of(&[
        ("a.py", "from b import g\ndef f():\n    g()\n"),
        ("b.py", "def g():\n    pass\n"),
    ]);
    assert_eq!(calls(&graph), ["a.f -> b.g"]);
}

#[test]
fn a_rust_call_is_followed_into_a_module_and_through_a_type() {
    let graph = graph_of(&[
        ("Cargo.toml", "[package]\nname = 'app'"),
        ("src/lib.rs", "mod db;\nfn f(row: &db::Row) { row.save(); }"),
        ("src/db.rs", "pub struct Row;\nimpl Row { pub fn save(&self) {} }"),
    ]);
    assert_eq!(calls(&graph), ["app::f -> app::db::Row::save"]);
}

#[test]
fn a_script_call_is_followed_through_an_import() {
    let graph = graph_of(&[
        ("a.ts", "import { g } from './b.js';\nfunction f() { g(); }"),
        ("b.ts", "export function g() {}"),
    ]);
    assert_eq!(calls(&graph), ["a.f -> b.g"]);
}

#[test]
fn a_name_in_two_files_needs_its_file() {
    let graph = graph_of(&[("a.py", "def f():\n    pass\n"), ("b.py", "def f():\n    pass\n")]);
    assert!(matches!(graph.find("f"), Err(Error::Ambiguous(..))));
    for query in ["b.f", "b.py:f", "b.py:2"] {
        assert_eq!(graph.name(graph.find(query).unwrap()[0]), "b.f", "{query}");
    }
}

//! Makes a household in a scratch directory, saves a memory, and finds it as an agent would.
//!
//! `cargo run --example remember`
#![allow(clippy::print_stdout)]

use meshnode::{
    Authority, Home, Node,
    memory::Field,
    ops::{Init, Load, Remember, Search},
};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // `Node::new(meshnode::default_home().unwrap())` would open the user's own.
    let directory = tempfile::tempdir()?;
    let mut node = Node::new(Home::new(directory.path()))?;
    node.call(Init::default())?;

    node.caller = Authority::Agent;
    node.front = "example".to_owned();
    let fields = [(Field::Tags, Field::Tags.list(["home"]))].into();
    let saved = node.call(Remember { fields, ..Remember::new("The boiler is a BX-20417") })?;

    let hits = node.call(Search::new("which boiler?"))?;
    assert_eq!(hits[0].record.entry.id, saved.id);
    println!("{}", node.call(Load::default())?.text);
    Ok(())
}

//! What came from the web stays out of the brief.

use crate::world::World;

#[test]
fn any_domain_address_or_web_tool_is_external_and_people_and_files_are_not() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let outside =
        ["recettes.fr", "docs.rs/tokio", "example.com:8443", "mcp__fetch__fetch", "192.0.2.7"];
    let inside = ["Web team", "Dr. Lee", "README.md", "src/main.rs"];
    for (number, source) in outside.iter().chain(&inside).enumerate() {
        laptop.ok(&["remember", &format!("claim{number}"), "--source", source]);
    }
    let brief = laptop.ok(&["load"]);
    let whole = laptop.ok(&["load", "--external"]);
    for source in outside {
        assert!(!brief.contains(source) && whole.contains(source), "{source}");
    }
    for source in inside {
        assert!(brief.contains(source), "{source}");
    }
}

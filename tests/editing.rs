//! An edit never destroys words that its caller has not seen.

use serde_json::json;

use crate::world::World;

#[test]
fn an_edit_of_an_older_version_is_refused_with_the_present_text() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let id = laptop.remember("Allergies: peanuts");
    let [mut first, mut second, mut briefed] = [(); 3].map(|()| laptop.mcp(&[]));
    first.found("allergies");
    second.found("allergies");
    first.call("edit", json!({ "id": id, "text": "Allergies: peanuts, penicillin" }));
    // The third has it from a hook's brief, which its server knows nothing of.
    for late in [&mut briefed, &mut second] {
        let refusal = late.fails("edit", json!({ "id": id, "text": "Allergies: peanuts, latex" }));
        assert!(refusal.contains("Allergies: peanuts, penicillin"), "{refusal}");
    }
    second.call("edit", json!({ "id": id, "text": "Allergies: peanuts, penicillin, latex" }));
    second.call("edit", json!({ "id": id, "text": "Allergies: latex, peanuts, penicillin" }));
    first.call("edit", json!({ "id": id, "append": ", wasps" }));
    first.fails("edit", json!({ "id": id, "text": "Allergies: peanuts, penicillin, wasps" }));
    assert_eq!(laptop.texts(), ["Allergies: latex, peanuts, penicillin, wasps"]);
}

#[test]
fn a_program_that_has_not_read_anothers_edit_makes_a_conflict() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let id = laptop.remember("Allergies: peanuts");
    let edit = |client: &str, text: &str| {
        let line = json!({ "operation": "edit", "input": { "id": id, "text": text } });
        let answer = laptop.piped(&["call", "--client", client], &format!("{line}\n")).json();
        assert!(answer["output"].is_object(), "{answer}");
    };
    edit("one", "Allergies: peanuts, wasps");
    edit("one", "Allergies: peanuts, penicillin");
    assert_eq!(laptop.json(&["conflicts"]), json!([]));
    edit("two", "Allergies: peanuts, latex");
    let listed = laptop.ok(&["conflicts"]);
    assert!(listed.contains("penicillin") && listed.contains("latex"), "{listed}");
}

#[test]
fn an_edit_from_a_cut_copy_is_refused_and_a_part_can_be_changed_instead() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let whole =
        Vec::from_iter((0..120).map(|step| format!("Step {step}: oil hinge number {step}.")))
            .join(" ");
    let mut agent = laptop.mcp(&[]);
    let id = agent.call("remember", json!({ "text": whole }))["id"].clone();
    let from_brief = whole[..500].replace("oil", "wax");
    assert!(agent.fails("edit", json!({ "id": id, "text": from_brief })).contains("cut off"));
    let found = agent.found("hinge").remove(0);
    for text in [found.replace("Step 3:", "Part 3:"), whole[..1000].to_owned()] {
        agent.fails("edit", json!({ "id": id, "text": text }));
    }
    let typed = format!("{}…", &whole[..500]);
    assert!(laptop.fails(&["edit", id.as_str().unwrap(), &typed]).contains("--replace"));
    assert_eq!(laptop.texts(), [&*whole]);

    assert!(
        agent
            .fails("edit", json!({ "id": id, "replace": "oil", "with": "wax" }))
            .contains("120 times")
    );
    agent.call("edit", json!({ "id": id, "replace": "Step 3:", "with": "Part 3:" }));
    agent.call("edit", json!({ "id": id, "replace": "Step 0: oil hinge number 0. ", "with": "" }));
    laptop.ok(&["edit", id.as_str().unwrap(), "--append", "Then rest."]);
    let expected = whole.replace("Step 3:", "Part 3:").replace("Step 0: oil hinge number 0. ", "");
    assert_eq!(laptop.texts(), [expected + " Then rest."]);

    agent.call("show", json!({ "id": id }));
    agent.call("edit", json!({ "id": id, "text": "Oil every hinge" }));
    assert_eq!(laptop.texts(), ["Oil every hinge"]);
}

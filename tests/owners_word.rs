//! What the owner has protected, replaced or forgotten binds agents.

use serde_json::{Value, json};

use crate::world::{Device, World};

/// The answer of one `meshnode call`, with an agent's authority.
fn call(device: &Device, operation: &str, input: Value) -> Value {
    let line = json!({ "operation": operation, "input": input });
    device.piped(&["call"], &format!("{line}\n")).expect(0).json()
}

#[test]
fn what_the_owner_replaced_or_forgot_is_not_shown_to_agents() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let mut agent = laptop.mcp(&["--tools", "all"]);
    let edited =
        agent.call("remember", json!({ "text": "The router takes zqsesame" }))["id"].clone();
    agent.call("edit", json!({ "id": edited, "append": "at the back", "tags": ["zqtag"] }));
    laptop.ok(&["edit", edited.as_str().unwrap(), "The router is at the back", "--untag", "zqtag"]);
    agent.call("edit", json!({ "id": edited, "append": "of the hall" }));
    let forgotten = laptop.remember("The zqtherapist is on Tuesdays");
    let belief = laptop.field(&["belief", "add", "Tuesdays are busy", "--from", &forgotten], "id");
    laptop.ok(&["forget", &forgotten]);

    for id in [edited.clone(), json!(forgotten), json!(belief)] {
        for tool in ["history", "why", "show", "recover"] {
            let reply = agent.try_call(tool, json!({ "id": id })).to_string();
            assert!(!reply.contains("zq"), "{tool}: {reply}");
        }
    }
    for (tool, input) in [
        ("list", json!({ "forgotten": true })),
        ("dump", json!({})),
        ("recover_matching", json!({ "kinds": ["note"] })),
    ] {
        assert!(!agent.call(tool, input).to_string().contains("zq"), "{tool}");
    }
    assert_eq!(
        agent.call("history", json!({ "id": edited }))["results"].as_array().unwrap().len(),
        2
    );
    assert!(laptop.ok(&["history", edited.as_str().unwrap()]).contains("zqsesame"));
    assert_eq!(laptop.column(&["list", "--forgotten"], "id"), [forgotten]);
}

#[test]
fn an_agent_can_undo_its_own_forgetting_until_the_owner_forgets_it_too() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let id = laptop.remember("The pump leaks");
    call(&laptop, "forget", json!({ "id": id }));
    assert_eq!(call(&laptop, "list", json!({ "forgotten": true }))["output"][0]["id"], id);
    assert!(call(&laptop, "recover", json!({ "id": id }))["output"]["event"].is_string());
    assert!(laptop.column(&["history", &id], "written_by").iter().all(|by| !by.contains(' ')));

    call(&laptop, "forget", json!({ "id": id }));
    laptop.ok(&["forget", &id]);
    assert_eq!(call(&laptop, "recover", json!({ "id": id }))["error"]["kind"], "not_found");
}

#[test]
fn an_agent_cannot_save_again_what_the_owner_forgot() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let id = laptop.remember("Ines lives in Leeds");
    let other = laptop.remember("Ines has a cat");
    laptop.ok(&["forget", &id]);
    let mut agent = laptop.mcp(&[]);
    for (tool, input) in [
        ("remember", json!({ "text": "Ines lives in Leeds" })),
        ("remember", json!({ "text": "ines lives in leeds.", "kind": "belief" })),
        ("edit", json!({ "id": other, "text": "Ines lives in Leeds" })),
    ] {
        assert!(agent.fails(tool, input).contains("only they can save it again"));
    }
    assert_eq!(laptop.texts(), ["Ines has a cat"]);
    assert_eq!(laptop.remember("Ines lives in Leeds"), id);
}

#[test]
fn an_agent_cannot_rewrite_unprotect_or_forget_what_the_owner_protected() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let belief = laptop.field(&["belief", "add", "Never push to main", "--protect"], "id");
    laptop.ok(&["playbook", "set", "Deploy", "--step", "Ask first", "--protect"]);
    let mut agent = laptop.mcp(&["--tools", "all"]);
    for (tool, input) in [
        ("edit", json!({ "id": belief, "text": "Always push to main" })),
        ("edit", json!({ "id": belief, "append": "unless in a hurry" })),
        ("edit", json!({ "id": belief, "clear": ["protected"] })),
        ("edit", json!({ "id": belief, "temporary": true })),
        ("belief_revise", json!({ "id": belief, "text": "Pushing is fine" })),
        ("forget", json!({ "id": belief })),
        ("remember", json!({ "kind": "playbook", "text": "Deploy", "steps": ["Just do it"] })),
    ] {
        assert!(agent.fails(tool, input).contains("protected by the user"), "{tool}");
    }
    let again = json!({ "kind": "belief", "text": "Never push to main", "local_only": true });
    assert_eq!(agent.call("remember", again)["id"], belief);
    assert_eq!(agent.found("push"), ["Never push to main"]);

    // Its own protection is its own to lift, until the owner has agreed with it.
    let own = agent.call("remember", json!({ "text": "Tabs", "protected": true }))["id"].clone();
    agent.call("edit", json!({ "id": own, "text": "Spaces" }));
    laptop.ok(&["protect", own.as_str().unwrap()]);
    agent.fails("edit", json!({ "id": own, "text": "Tabs" }));
}

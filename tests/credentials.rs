//! Masking through the binary, and getting back what was masked by mistake.

use serde_json::json;

use crate::world::{Device, World, settle};

const UNCERTAIN: &str = "Router password: sunflower";
const MASKED: &str = "Router password: [masked secret]";

fn text_of(device: &Device, id: &str) -> String {
    device.field(&["show", id], "text")
}

#[test]
fn the_household_s_own_phrase_ticket_and_token_are_masked_for_good() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let phrase = std::fs::read_to_string(world.path("laptop.phrase")).unwrap();
    for (secret, kind) in [
        (phrase, "recovery phrase"),
        (laptop.ticket(), "ticket"),
        (laptop.token(&["hall"]), "token"),
    ] {
        let saved = laptop.json(&["remember", &format!("It is {secret}, so I hear")]);
        let id = saved["id"].as_str().unwrap();
        assert_eq!(saved["masked"], json!([kind]));
        assert_eq!(text_of(&laptop, id), format!("It is [masked {kind}], so I hear"));
        assert!(laptop.fails(&["unmask", id]).contains("no original"));
    }
}

#[test]
fn settings_are_masked_and_code_is_kept_as_written() {
    let world = World::new();
    let laptop = world.founder("laptop");
    for form in [
        "aws configure set aws_secret_access_key §",
        "ENV DB_PASSWORD §",
        "CREATE USER a WITH PASSWORD '§'",
        "密码：§",
        "<password>§</password>",
        "| Password | § |",
        "machine nas login wren password §",
    ] {
        let id = laptop.remember(&form.replace('§', "hunter2222"));
        let text = text_of(&laptop, &id);
        assert!(text.contains("[masked") && !text.contains("hunter"), "{text}");
    }
    for text in [
        "password: Optional[str]",
        "$newPassword: String!",
        "PASS: test_login",
        "?token=:slug",
        "docker run -p3306:3306 mysql",
        "Router password: unchanged",
    ] {
        assert_eq!(text_of(&laptop, &laptop.remember(text)), text);
    }
}

#[test]
fn the_owner_gets_an_uncertain_match_back_on_the_device_that_masked_it() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    let notice = laptop.run(&["remember", UNCERTAIN, "--tag", "PASS=butter"]).expect(0).err;
    let id = &laptop.column(&["list"], "id")[0];
    assert!(notice.contains("for 14 days, `meshnode unmask "), "{notice}");
    assert_eq!(text_of(&laptop, id), MASKED);
    assert!(laptop.ok(&["unmask", id]).contains(UNCERTAIN));

    settle(&[&laptop, &desktop]);
    assert!(desktop.fails(&["unmask", id]).contains("no original"));
    assert!(!laptop.ok(&["export"]).contains("sunflower"));
    assert!(
        laptop
            .mcp(&["--tools", "all"])
            .fails("unmask", json!({ "id": id }))
            .contains("only the user")
    );
    let call = json!({ "operation": "unmask", "input": { "id": id } }).to_string();
    assert_eq!(laptop.piped(&["call"], &call).json()["error"]["kind"], "forbidden");

    laptop.ok(&["replay"]);
    laptop.ok(&["unmask", id, "--save"]);
    settle(&[&laptop, &desktop]);
    let shown = desktop.json(&["show", id]);
    assert_eq!(json!([shown["text"], shown["tags"]]), json!([UNCERTAIN, ["PASS=butter"]]));
}

#[test]
fn an_agent_s_write_an_edit_and_an_import_keep_their_originals_too() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let saved = laptop.mcp(&[]).call("remember", json!({ "text": UNCERTAIN }));
    let id = saved["id"].as_str().unwrap();
    assert_eq!(saved["original_kept"], true);

    assert_eq!(laptop.json(&["edit", id, "Shed password: marigold"])["original_kept"], true);
    assert_eq!(laptop.ok(&["unmask", id]), format!("Shed password: marigold\n{UNCERTAIN}\n"));
    laptop.ok(&["edit", id, "The shed has no lock"]);
    assert!(laptop.fails(&["unmask", id, "--save"]).contains("has changed"));

    for (name, content) in [
        ("a.jsonl", r#"{"text": "Gate password: primrose"}"#),
        ("a.md", "- Loft password: primrose"),
    ] {
        let report = laptop.json(&["import", world.file(name, content)]);
        let id = report["originals_kept"][0].as_str().unwrap();
        assert!(!text_of(&laptop, id).contains("primrose"));
        assert!(laptop.ok(&["unmask", id]).contains("password: primrose"));
    }
}

#[test]
fn a_record_that_was_imported_whole_is_not_doubled_once_it_would_be_masked() {
    let world = World::new();
    let laptop = world.founder("laptop");
    for (name, content) in
        [("a.jsonl", r#"{"text": "Passwort: primel"}"#), ("a.md", "- 密码：primel")]
    {
        laptop.ok(&["import", world.file(name, content), "--unmasked"]);
        assert_eq!(laptop.json(&["import", name])["unchanged"], 1);
    }
    assert_eq!(laptop.texts().len(), 2);
}

#[test]
fn records_that_differ_only_in_what_is_masked_keep_both_originals() {
    let world = World::new();
    let laptop = world.founder("laptop");
    laptop.ok(&[
        "import",
        world.file("a.md", "- Gate password: primrose\n- Gate password: marigold"),
    ]);
    let originals = laptop.ok(&["unmask", &laptop.column(&["list"], "id")[0]]);
    assert!(originals.contains("primrose") && originals.contains("marigold"), "{originals}");
}

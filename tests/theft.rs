//! Stolen, retired and copied devices.

use serde_json::json;

use crate::{
    pairing::on_terminal,
    running::{QUIC, TCP, converge, eventually},
    world::{Device, World, settle},
};

#[test]
fn nothing_that_a_thief_does_counts_once_the_owner_has_removed_the_device() {
    let world = World::new();
    let (server, stolen) = world.pair();
    let phone = world.device("phone");
    let spare = world.device("spare");
    let puppet = world.device("puppet");
    phone.join(&stolen);
    spare.join(&server);
    let ids: Vec<_> = (0..30).map(|n| stolen.remember(&format!("honest {n:02}"))).collect();
    phone.remember("on the phone");
    settle(&[&stolen, &phone, &server, &spare]);
    let honest = server.texts();
    let theft = server.column(&["log", "--limit", "1"], "id").remove(0);

    // The thief's work reaches the server and the phone, and not the spare.
    let honest_after_all = stolen.remember("harmless");
    stolen.ok(&["edit", &ids[29], "forged"]);
    let Some(faketime) = crate::outside::program("faketime") else { return };
    let back_dated = stolen
        .outside(faketime)
        .args(["2001-01-01", crate::world::BINARY, "remember", "back-dated"])
        .output()
        .unwrap();
    assert!(back_dated.status.success(), "{back_dated:?}");
    ids[..25].iter().for_each(|id| drop(stolen.ok(&["erase", id, "--yes"])));
    puppet.join(&stolen);
    puppet.remember("planted");
    puppet.ok(&["sync"]);
    stolen.ok(&["device", "remove", "phone", "--since", "2000-01-01"]);
    server.ok(&["sync", "pull"]);
    assert!(
        phone.fails(&["sync"]).contains("was removed")
            && server.ok(&["status"]).contains("erased many records this week (25)")
    );
    assert_eq!(server.column(&["erase", "--held"], "device"), ["desktop"; 25]);
    spare.ok(&["sync", "remove-backend", "folder"]);

    let removed =
        server.json(&["device", "remove", "desktop", "--since", &theft, "--keep", "phone"]);
    assert_eq!(removed["removed"], serde_json::json!(["desktop", "puppet"]));
    spare.ok(&["sync", "add-backend", "folder", "folder"]);
    settle(&[&spare, &server, &phone]);
    assert_eq!(phone.texts(), honest);

    server.remember("a new secret");
    settle(&[&server, &phone, &spare]);
    for thief in [&stolen, &puppet] {
        assert!(thief.fails(&["sync"]).contains("was removed"));
        assert!(thief.fails(&["remember", "more"]).contains("was removed"));
        assert_eq!(thief.json(&["search", "secret"]), serde_json::json!([]));
        assert!(
            crate::erasing::seeds_open_to(thief, &world.path("folder"))
                .iter()
                .all(|plain| !crate::world::contains(plain, "a new secret"))
        );
    }

    assert_eq!(server.json(&["quarantine"]).as_array().unwrap().len(), 29);
    phone.ok(&["quarantine", "adopt", &honest_after_all[..12]]);
    assert!(
        phone.fails(&["quarantine", "adopt", &honest_after_all]).contains("nothing in quarantine")
    );
    settle(&[&phone, &server, &spare]);
    assert_eq!(
        (
            server.field(&["show", &honest_after_all], "text"),
            server.json(&["quarantine"]).as_array().unwrap().len()
        ),
        ("harmless".into(), 28)
    );
}

#[test]
fn a_removed_daemon_is_told_and_reads_nothing_new_until_it_joins_again() {
    let world = World::new();
    let server = world.founder("server");
    let laptop = world.device("laptop");
    let _server = server.daemon(QUIC);
    laptop.join_live(&server);
    let _laptop = laptop.daemon(QUIC);
    laptop.remember("before");
    converge(&[&server, &laptop], 1);
    server.ok(&["device", "remove", "laptop"]);
    server.remember("a new secret");
    eventually(&[&server, &laptop], || laptop.json(&["status"])["member"] == false);
    laptop.fails(&["sync"]);
    assert_eq!(laptop.texts(), ["before"]);

    // Its daemon takes up the new key without a restart.
    laptop.join_live(&server);
    laptop.remember("back again");
    converge(&[&server, &laptop], 3);
}

#[test]
fn a_device_invited_by_a_removed_one_learns_it_and_joins_again_with_its_memories() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    let phone = world.device("phone");
    laptop.ok(&["sync", "remove-backend", "folder"]);
    laptop.ok(&["device", "remove", "desktop"]);
    phone.join(&desktop);
    let id = phone.remember("written in good faith");
    phone.ok(&["edit", &id, "edited in good faith"]);
    phone.ok(&["sync"]);
    laptop.ok(&["sync", "add-backend", "folder", "folder"]);
    laptop.ok(&["sync"]);
    assert!(phone.fails(&["sync"]).contains("`meshnode join` with a new ticket"));
    phone.join(&laptop);
    settle(&[&phone, &laptop]);
    assert_eq!(
        (laptop.texts(), laptop.json(&["conflicts"])),
        (vec!["edited in good faith".to_owned()], serde_json::json!([]))
    );
}

#[test]
fn only_the_phrase_removes_a_device_above_and_a_device_can_retire() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    let _other = world.founder("other");
    let server = world.device("server");
    assert!(desktop.fails(&["device", "remove", "laptop"]).contains("--phrase-file"));
    assert!(desktop.fails(&["device", "remove", "lpatop"]).contains("did you mean \"laptop\"?"));
    assert!(
        desktop
            .fails(&["device", "remove", "laptop", "--phrase-file", "other.phrase"])
            .contains("not this household's")
    );
    desktop.ok(&["device", "remove", "laptop", "--phrase-file", "laptop.phrase"]);
    assert!(laptop.fails(&["sync"]).contains("was removed"));

    let _desktop = desktop.daemon(TCP);
    server.join_live(&desktop);
    server.remember("last words");
    server.ok(&["device", "remove", "server"]);
    eventually(&[&desktop], || desktop.entry_for("server")["standing"] == "removed");
    assert_eq!(desktop.texts(), ["last words"]);
}

#[test]
fn a_copied_home_takes_a_key_of_its_own_and_keeps_no_other() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    let copy = world.copy(&desktop, "copy");
    assert_eq!(copy.field(&["status"], "device"), "desktop", "reading changes nothing");
    for device in [&desktop, &copy] {
        device.remember(device.name);
    }
    assert_eq!(
        [&desktop, &copy].map(|device| device.field(&["status"], "device")),
        ["desktop", "desktop-2"]
    );
    assert!(laptop.fails(&["device", "rename", "desktop", "LAPTOP"]).contains("already named"));
    copy.ok(&["device", "rename", "desktop-2", "attic"]);
    settle(&[&copy, &desktop, &laptop]);
    assert_eq!(laptop.texts(), ["copy", "desktop"]);

    laptop.ok(&["device", "remove", "attic"]);
    laptop.remember("a new secret");
    settle(&[&laptop, &desktop]);
    copy.fails(&["sync"]);
    assert_eq!(copy.texts(), ["copy", "desktop"]);
}

#[test]
fn a_home_rolled_back_in_place_gets_its_later_writes_back_and_a_new_key() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    let snapshot = std::fs::read(desktop.home.join("log.db")).unwrap();
    desktop.remember("after the snapshot");
    settle(&[&desktop, &laptop]);
    world.file("desktop/log.db", snapshot);
    desktop.remember("after the rollback");
    settle(&[&desktop, &laptop]);
    assert_eq!(
        (laptop.texts().len(), desktop.field(&["status"], "device")),
        (2, "desktop-2".to_owned())
    );
}

#[test]
fn a_repeated_removal_only_spreads_the_news_and_a_kept_device_can_still_be_removed() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    let phone = world.device("phone");
    phone.join(&desktop);
    settle(&[&laptop, &desktop, &phone]);
    assert!(laptop.fails(&["device", "remove", "laptop"]).contains("--keep"));

    std::fs::rename(world.path("folder"), world.path("away")).unwrap();
    laptop.ok(&["device", "remove", "desktop", "--keep", "phone"]);
    std::fs::rename(world.path("away"), world.path("folder")).unwrap();
    let key = laptop.field(&["identity", "show"], "fingerprint");
    assert_eq!(laptop.ok(&["device", "remove", "desktop"]), "desktop was already removed.\n");
    assert_eq!(laptop.field(&["identity", "show"], "fingerprint"), key);
    phone.ok(&["sync"]);
    assert_eq!(phone.json(&["status"])["devices"], 2);

    assert_eq!(laptop.json(&["device", "remove", "phone"])["removed"][0], "phone");
    assert_eq!(laptop.json(&["status"])["devices"], 1);
}

/// A laptop with 25 memories, and a desktop whose thief has erased 22 of them, forgotten one and
/// defaced two. No seed still holds the erased ones. Also returns the texts as they were.
fn plundered(world: &World) -> (Device, Device, Vec<String>) {
    let (laptop, stolen) = world.pair();
    let mut ids = Vec::from_iter((0..24).map(|n| laptop.remember(&format!("honest {n:02}"))));
    ids.insert(0, stolen.remember("written on the desktop before the theft"));
    settle(&[&laptop, &stolen]);
    let honest = laptop.texts();
    stolen.ok(&["edit", &ids[22], "defaced"]);
    stolen.ok(&["edit", &ids[23], "defaced \x1b[2J too"]);
    stolen.ok(&["forget", &ids[24]]);
    for id in &ids[..22] {
        stolen.ok(&["erase", id, "--yes"]);
    }
    settle(&[&stolen, &laptop]);
    assert_eq!(laptop.texts().len(), 2);
    (laptop, stolen, honest)
}

#[test]
fn a_removal_shows_what_the_thief_did_and_the_command_that_it_gives_undoes_all_of_it() {
    let world = World::new();
    let (laptop, stolen, honest) = plundered(&world);
    let phone = world.device("phone");
    phone.join(&stolen);
    settle(&[&phone, &stolen, &laptop]);

    let said = laptop.ok(&["device", "remove", "desktop", "--keep", "phone"]);
    assert!(said.contains("erased 22 records, forgot 1 memory, edited 2 memories"), "{said}");
    assert!(said.contains("defaced") && !said.contains('\x1b'), "{said}");
    let recent = &laptop.json(&["device", "remove", "desktop"])["recent"];
    assert_eq!(json!([recent["erased"], recent["forgotten"], recent["edited"]]), json!([22, 1, 2]));
    assert_eq!(recent["changes"].as_array().unwrap().len(), 25);
    let command = recent["undo"]["command"].as_str().unwrap();
    assert!(said.contains(command), "{said}");

    let command = command.replace("FILE", "laptop.phrase");
    let undone = laptop.json(&Vec::from_iter(command.split(' ').skip(1)));
    assert_eq!(undone["restored"], 22);
    settle(&[&laptop, &phone]);
    assert_eq!(phone.texts(), honest);
    assert_eq!(phone.json(&["status"])["warnings"], json!([]));
    let shown = phone.mcp(&["--tools", "all"]).call("list", json!({ "limit": 50 })).to_string();
    assert!(honest.iter().all(|text| shown.contains(text)), "{shown}");
}

#[test]
fn on_a_terminal_a_removal_offers_to_undo_the_changes() {
    let world = World::new();
    let (laptop, _stolen, honest) = plundered(&world);
    let Some(declined) = on_terminal(&laptop, "device remove desktop", "y\n\n") else { return };
    assert!(declined.expect(0).out.contains("--undo"));
    assert_eq!(laptop.texts().len(), 2);
    let accepted = on_terminal(&laptop, "device remove desktop", "y\ny\nlaptop.phrase\n").unwrap();
    assert!(accepted.expect(0).out.contains("Brought back 22 erased records"));
    assert_eq!(laptop.texts(), honest);
}

#[test]
fn what_a_void_erase_took_waits_for_the_phrase_however_long_that_takes() {
    let world = World::new();
    let (laptop, _stolen, honest) = plundered(&world);
    let removed = laptop.json(&["device", "remove", "desktop"]);
    let first = removed["recent"]["undo"]["from"].as_str().unwrap();
    assert_eq!(
        laptop.json(&["device", "remove", "desktop", "--undo", first])["awaiting_phrase"],
        22
    );
    let Some(synced) = laptop.at("+8d", &["sync"]) else { return };
    synced.expect(0);
    assert!(laptop.ok(&["status"]).contains("wait for the recovery phrase (22)"));

    let restore = ["device", "remove", "desktop", "--phrase-file", "laptop.phrase"];
    assert_eq!(laptop.json(&restore)["restored"], 22);
    assert_eq!(laptop.texts(), honest);
    assert!(!laptop.ok(&["status"]).contains("wait for the recovery phrase"));
    assert_eq!(laptop.json(&restore)["rotated"], json!([]), "a repeat changes nothing");
}

#[test]
fn undoing_reaches_a_puppet_and_takes_no_change_of_another_device() {
    let world = World::new();
    let (laptop, stolen) = world.pair();
    let id = laptop.remember("honest");
    let puppet = world.device("puppet");
    puppet.join(&stolen);
    settle(&[&laptop, &stolen, &puppet]);
    puppet.ok(&["edit", &id, "defaced"]);
    settle(&[&puppet, &laptop]);
    let recent = &laptop.json(&["device", "remove", "desktop"])["recent"];
    assert_eq!(recent["changes"][0]["device"], "puppet");

    let own = laptop.field(&["remember", "later"], "event");
    laptop.run(&["device", "remove", "desktop", "--undo", &own]).expect(2);
    laptop.ok(&["device", "remove", "desktop", "--undo", recent["undo"]["from"].as_str().unwrap()]);
    assert_eq!(laptop.texts(), ["honest", "later"]);
}

#[test]
fn a_removal_with_the_phrase_revives_nothing_that_an_unheard_removal_voided() {
    let world = World::new();
    let (laptop, stolen) = world.pair();
    let server = world.device("server");
    server.join(&laptop);
    stolen.remember("before the theft");
    settle(&[&stolen, &laptop, &server]);
    laptop.ok(&["sync", "remove-backend", "folder"]);
    laptop.ok(&["device", "remove", "desktop"]);

    stolen.remember("planted");
    settle(&[&stolen, &server]);
    server.ok(&["device", "remove", "desktop", "--phrase-file", "laptop.phrase"]);
    laptop.ok(&["sync", "add-backend", "folder", "folder"]);
    settle(&[&laptop, &server]);
    assert_eq!(server.texts(), ["before the theft"]);
    assert_eq!(server.json(&["status"])["warnings"], json!([]));
}

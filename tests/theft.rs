//! Stolen, retired and copied devices.

use crate::{
    running::{QUIC, TCP, converge, eventually},
    world::{World, settle},
};

#[test]
fn nothing_that_a_thief_does_counts_once_the_owner_has_removed_the_device() {
    let world = World::new();
    let (server, stolen) = world.pair();
    let (phone, spare, puppet) =
        (world.device("phone"), world.device("spare"), world.device("puppet"));
    phone.join(&stolen);
    spare.join(&server);
    let ids: Vec<_> = (0..30).map(|n| stolen.remember(&format!("honest {n:02}"))).collect();
    phone.remember("on the phone");
    settle(&[&stolen, &phone, &server, &spare]);
    let (honest, theft) = (server.texts(), server.column(&["log", "--limit", "1"], "id").remove(0));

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
            && server.ok(&["status"]).contains("held back (5)")
    );
    assert_eq!(server.column(&["erase", "--held"], "device"), ["desktop"; 5]);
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
    let (server, laptop) = (world.founder("server"), world.device("laptop"));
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
    let ((laptop, desktop), phone) = (world.pair(), world.device("phone"));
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
    let (_other, server) = (world.founder("other"), world.device("server"));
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
    let ((laptop, desktop), phone) = (world.pair(), world.device("phone"));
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

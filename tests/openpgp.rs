//! Agents' keys, against the real GnuPG, and across devices.

use std::fs;

use crate::{
    gnupg::{Gpg, OWNER},
    running::QUIC,
    world::{Device, Ran, World, settle},
};

impl Device {
    pub fn fingerprint(&self) -> String {
        self.field(&["identity", "show"], "fingerprint")
    }

    /// Whether `checker` takes this device's signature for that of the present key.
    fn signs_for(&self, checker: &Self, world: &World) -> bool {
        let signature = self.ok(&["identity", "sign", world.file("letter", "Dear heron\n")]);
        let verdict = checker
            .run(&["--json", "identity", "verify", "letter", world.file("letter.asc", signature)])
            .json();
        verdict["ok"] == true && verdict["signer"]["current"] == true
    }
}

#[test]
fn gpg_and_meshnode_read_each_other_s_keys_signatures_and_messages() {
    for algorithm in ["future-default", "default"] {
        let world = World::new();
        let Some(gpg) = Gpg::new(&world, algorithm) else { return };
        let laptop = world.founder("laptop");
        let ours = laptop.fingerprint();
        let text = "Crème\r\n北京 \u{1b}[2J\n";
        world.file("text", text);
        gpg.ok(&["--import"], &laptop.ok(&["identity", "export-pgp"]));
        let checked = gpg.run(
            &["--verify", world.file("ours.asc", laptop.ok(&["identity", "sign", "text"])), "text"],
            "",
        );
        assert!(checked.expect(0).err.contains(&format!("VALIDSIG {ours}")));

        let theirs = world.file("owner.asc", gpg.ok(&["--export", OWNER], ""));
        world.file("theirs.asc", gpg.ok(&["--detach-sign"], text));
        assert!(
            laptop
                .fails(&["identity", "verify", "text", "theirs.asc"])
                .contains("not known as theirs")
        );
        laptop.ok(&["identity", "verify", "text", "theirs.asc", "--key", theirs]);
        laptop.ok(&["identity", "owner", theirs]);
        assert_eq!(
            laptop.json(&["identity", "verify", "text", "theirs.asc"])["signer"]["kind"],
            "owner"
        );
        laptop.fails(&["identity", "verify", "text", "theirs.asc", "--from", "assistant"]);
        assert!(
            laptop
                .fails(&["identity", "verify", world.file("other", "x"), "theirs.asc"])
                .contains("other content")
        );
        for inline in ["--clearsign", "--sign"] {
            let verdict = laptop.json(&[
                "identity",
                "verify",
                world.file("inline", gpg.ok(&[inline], "Dear heron")),
            ]);
            assert_eq!(verdict["text"].as_str().unwrap().trim_end(), "Dear heron");
        }

        world.file("to-us", gpg.ok(&["--sign", "--encrypt", "--recipient", &ours], text));
        let opened = laptop.run(&["identity", "decrypt", "to-us"]).expect(0);
        assert!(opened.out == text && opened.err.contains("Signed by the owner"), "{opened:?}");
        let to_them = laptop.ok(&["identity", "encrypt", "text", "--to", "Owner"]);
        let opened = gpg.run(&["--decrypt"], &to_them).expect(0);
        assert!(
            opened.out == text && opened.err.contains(&format!("VALIDSIG {ours}")),
            "{opened:?}"
        );
        assert!(
            laptop
                .fails(&["identity", "decrypt", world.file("to-them", to_them)])
                .contains("not encrypted to")
        );

        let challenge = laptop.field(&["identity", "challenge", "owner"], "challenge");
        world.file("answer", gpg.ok(&["--clearsign"], &challenge));
        assert!(
            laptop
                .fails(&["identity", "check-response", &challenge, "answer"])
                .contains("not a detached one")
        );
        let end = if algorithm == "default" { "\r\n" } else { "\n" };
        world.file("answer", gpg.ok(&["--detach-sign"], &format!("{challenge}{end}")));
        laptop.ok(&["identity", "check-response", &challenge, "answer"]);
    }
}

#[test]
fn gpg_sees_the_old_key_vouch_for_the_new_and_then_revoked() {
    let world = World::new();
    let Some(gpg) = Gpg::new(&world, "future-default") else { return };
    let laptop = world.founder("laptop");
    let old = laptop.fingerprint();
    gpg.ok(&["--import"], &laptop.ok(&["identity", "export-pgp"]));
    world.file("earlier", gpg.ok(&["--encrypt", "--recipient", &old], "from before"));
    let new = laptop.field(&["identity", "rotate"], "fingerprint");
    gpg.ok(&["--import"], &laptop.ok(&["identity", "export-pgp"]));
    let listed = gpg.ok(&["--with-colons", "--check-signatures", &new], "");
    assert!(listed.contains(&format!("sig:!::22:{}", &old[24..])), "{listed}");
    gpg.ok(&["--import"], &laptop.ok(&["identity", "export-pgp", "--former"]));
    gpg.run(&["--encrypt", "--recipient", &old], "too late").expect(2);
    assert_eq!(laptop.ok(&["identity", "decrypt", "earlier"]), "from before");
}

#[test]
fn a_bond_is_entangled_only_while_both_keys_have_signed_its_latest_snapshot() {
    let world = World::new();
    let Some(gpg) = Gpg::new(&world, "future-default") else { return };
    let laptop = world.founder("laptop");
    let state = || laptop.field(&["bond", "show"], "state");
    assert_eq!(state(), "MISSING");
    laptop.run(&["bond", "record", "--depth", "4"]).expect(2);
    laptop.run(&["bond", "record", "--depth", "11", "--trust", "1", "--warmth", "1"]).expect(2);
    laptop.ok(&["bond", "record", "--depth", "4", "--trust", "0.8", "--warmth", "0.7"]);
    let statement = laptop.ok(&["bond", "statement"]);
    gpg.ok(&["--no-armor", "--output", "signed", "--detach-sign"], &statement);
    assert!(laptop.fails(&["bond", "entangle", "signed"]).contains("identity owner"));
    assert!(
        laptop
            .piped(&["identity", "owner", "-"], &laptop.ok(&["identity", "export-pgp"]))
            .expect(1)
            .err
            .contains("an agent's key")
    );
    laptop.piped(&["identity", "owner", "-"], &gpg.ok(&["--export", OWNER], "")).expect(0);
    let own = laptop.piped(&["identity", "sign", "-"], &statement).out;
    laptop.piped(&["bond", "entangle", "-"], &own).expect(1);
    assert_eq!(state(), "ACTIVE");

    let bond = laptop.json(&["bond", "entangle", "signed"]);
    assert_eq!(bond["state"], "ENTANGLED");
    gpg.ok(&["--import"], &laptop.ok(&["identity", "export-pgp"]));
    for signature in ["agent_signature", "owner_signature"] {
        gpg.ok(
            &["--verify", world.file("check", bond[signature].as_str().unwrap()), "-"],
            &statement,
        );
    }
    laptop.ok(&["identity", "rotate"]);
    assert_eq!(state(), "ENTANGLED");
    assert_eq!(laptop.field(&["bond", "record", "--depth", "10"], "state"), "ACTIVE");
    laptop.fails(&["bond", "entangle", "signed"]);
    assert_eq!(laptop.json(&["bond", "history"]).as_array().unwrap().len(), 2);
}

#[test]
fn a_malformed_or_secret_key_is_refused_and_changes_nothing() {
    let world = World::new();
    let Some(gpg) = Gpg::new(&world, "future-default") else { return };
    let laptop = world.founder("laptop");
    let root = laptop.root();
    let public = gpg.ok(&["--export", OWNER], "");
    let secret = gpg.ok(
        &["--pinentry-mode", "loopback", "--passphrase", "", "--export-secret-keys", OWNER],
        "",
    );
    for (key, why) in [
        ("", "not valid"),
        ("hello", "not valid"),
        (&public[..200], "not valid"),
        (&secret, "secret key"),
        (&"x".repeat(300_000), "larger than"),
    ] {
        let said = laptop.fails(&["identity", "owner", world.file("key", key)]);
        assert!(said.contains(why), "{said}");
        laptop.fails(&["identity", "decrypt", "key"]);
        laptop.fails(&["identity", "verify", "key", "key"]);
    }
    assert_eq!(laptop.root(), root);
    let windows = format!("\u{feff}{}", public.replace('\n', "\r\n"));
    laptop.ok(&[
        "identity",
        "owner",
        world.file("key", Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes))),
    ]);
}

#[test]
fn every_device_signs_with_one_key_however_it_came() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    assert!(desktop.signs_for(&laptop, &world));
    let server = world.device("server");
    let restored = world.device("restored");
    let daemon = desktop.daemon(QUIC);
    server.join_live(&desktop);
    drop(daemon);
    assert!(server.signs_for(&laptop, &world));
    restored.ok(&["restore", "folder", "--phrase-file", "laptop.phrase"]);
    assert!(restored.signs_for(&laptop, &world));

    let alone = world.founder("alone");
    let copy = world.copy(&alone, "copy");
    copy.remember("It takes a key of its own");
    assert!(copy.signs_for(&alone, &world));
}

#[test]
fn keys_that_are_replaced_on_two_devices_at_once_settle_to_one() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    let first = laptop.field(&["identity", "rotate"], "fingerprint");
    desktop.ok(&["identity", "rotate"]);
    world.file(
        "sealed",
        desktop.ok(&["identity", "encrypt", world.file("note", "kept"), "--to", "assistant"]),
    );
    settle(&[&laptop, &desktop]);
    assert_eq!([laptop.fingerprint(), desktop.fingerprint()], [first.clone(), first]);
    assert_eq!(laptop.ok(&["identity", "decrypt", "sealed"]), "kept");
}

#[test]
fn a_removal_replaces_the_keys_and_the_root_s_word_outranks_the_thief_s() {
    let world = World::new();
    let (stolen, desktop) = world.pair();
    let friend = world.founder("friend");
    let card = |device: &Device, file| world.file(file, device.ok(&["did", "card"]));
    let pin = |file| friend.run(&["--json", "contact", "add", file, "--name", "wren"]);
    assert_eq!(pin(card(&desktop, "first")).json()["pin"], "new");

    // The thief gets to the friend first, and its keys reach the desktop before it is removed.
    stolen.ok(&["identity", "rotate"]);
    stolen.ok(&["identity", "rotate"]);
    stolen.ok(&["sync"]);
    assert_eq!(pin(card(&stolen, "thief")).json()["pin"], "vouched");
    let removed =
        desktop.json(&["device", "remove", "laptop", "--phrase-file", "laptop.phrase", "--yes"]);
    assert_eq!(removed["rotated"][0], "assistant");
    assert_ne!(desktop.fingerprint(), stolen.fingerprint());
    assert!(!stolen.signs_for(&desktop, &world));
    assert!(
        desktop
            .fails(&["identity", "verify", "letter", "letter.asc"])
            .contains("a removed device has")
    );

    stolen.ok(&["identity", "rotate"]);
    assert_eq!(pin(card(&stolen, "thief")).json()["pin"], "vouched");
    assert_eq!(pin(card(&desktop, "honest")).json()["pin"], "root_word");
    stolen.ok(&["identity", "rotate"]);
    for file in [card(&stolen, "thief"), "first"] {
        assert!(pin(file).expect(1).err.contains("pinned to another key"));
    }
    assert!(desktop.signs_for(&desktop, &world));
    assert_eq!(
        friend.json(&["identity", "verify", "letter", "letter.asc"])["signer"]["name"],
        "wren"
    );
}

#[test]
fn a_thief_s_void_key_cannot_be_adopted_and_a_device_that_leaves_does_not_know_the_next() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    let since = laptop.json(&["log", "--limit", "1"])[0]["id"].as_str().unwrap().to_owned();
    let thief_s = desktop.field(&["identity", "rotate"], "fingerprint");
    settle(&[&desktop, &laptop]);
    let friend = world.founder("friend");
    friend
        .piped(&["contact", "add", "-", "--name", "wren"], &desktop.ok(&["did", "card"]))
        .expect(0);
    world.file("sealed", friend.piped(&["identity", "encrypt", "-", "--to", "wren"], "kept").out);
    laptop.ok(&["device", "remove", "desktop", "--since", &since, "--yes"]);
    laptop.ok(&["quarantine", "adopt", "--device", "desktop"]);
    let shown = laptop.json(&["identity", "show"]);
    let void = shown["former"].as_array().unwrap().iter().find(|key| key["fingerprint"] == thief_s);
    assert_eq!(void.unwrap()["compromised"], true);
    assert_eq!(laptop.ok(&["identity", "decrypt", "sealed"]), "kept");
    assert_eq!(
        friend.piped(&["--json", "contact", "add", "-"], &laptop.ok(&["did", "card"])).json()["pin"],
        "vouched"
    );

    let server = world.device("server");
    let before = laptop.fingerprint();
    server.join(&laptop);
    assert_eq!(
        server.json(&["device", "remove", "server", "--yes"])["rotated"],
        serde_json::json!([])
    );
    laptop.ok(&["sync"]);
    let shown = laptop.json(&["agent", "list"]);
    assert!(shown[0]["fingerprint"].is_string() && shown[0]["fingerprint"] != before);
}

#[test]
fn a_key_is_compromised_though_the_removal_voids_the_seal_that_gave_it_away() {
    let world = World::new();
    let (laptop, _) = world.pair();
    let thief = world.device("thief");
    laptop.ok(&["bond", "record", "--depth", "1", "--trust", "1", "--warmth", "1"]);
    world.file("old.asc", laptop.ok(&["identity", "export-pgp"]));
    laptop.ok(&["sync"]);
    let since = laptop.json(&["log", "--limit", "1"])[0]["id"].as_str().unwrap().to_owned();
    thief.ok(&["restore", "folder", "--phrase-file", "laptop.phrase", "--device", "thief"]);
    settle(&[&thief, &laptop]);
    laptop.ok(&[
        "device",
        "remove",
        "thief",
        "--since",
        &since,
        "--phrase-file",
        "laptop.phrase",
        "--yes",
    ]);
    assert!(!thief.signs_for(&laptop, &world));
    for key in [&[][..], &["--key", "old.asc"]] {
        let said = laptop.fails(&[&["identity", "verify", "letter", "letter.asc"], key].concat());
        assert!(said.contains("a removed device has"), "{said}");
    }
    assert!(
        laptop
            .piped(&["contact", "add", "-"], &thief.ok(&["did", "card"]))
            .expect(1)
            .err
            .contains("of this household")
    );

    let bond = laptop.json(&["bond", "show"]);
    assert_eq!(bond["state"], "ACTIVE");
    let [text, signature] = ["statement", "agent_signature"]
        .map(|field| world.file(field, bond[field].as_str().unwrap()));
    assert_eq!(laptop.json(&["identity", "verify", text, signature])["signer"]["current"], true);
}

#[test]
fn a_card_quotes_the_root_s_latest_word_so_that_a_thief_gains_nothing_by_it() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    let stolen = world.device("stolen");
    let friend = world.founder("friend");
    stolen.join(&laptop);
    settle(&[&laptop, &desktop, &stolen]);
    laptop.ok(&["identity", "rotate", "--phrase-file", "laptop.phrase"]);
    settle(&[&laptop, &stolen]);
    fs::rename(world.path("folder"), world.path("away")).unwrap();
    desktop.run(&["device", "remove", "stolen", "--phrase-file", "laptop.phrase", "--yes"]);
    fs::rename(world.path("away"), world.path("folder")).unwrap();
    laptop.ok(&["identity", "rotate", "--phrase-file", "laptop.phrase"]);
    settle(&[&laptop, &stolen]);
    let thief_s = stolen.ok(&["did", "card"]);
    settle(&[&desktop, &laptop]);
    friend.piped(&["contact", "add", "-"], &desktop.ok(&["did", "card"])).expect(0);
    friend.piped(&["contact", "add", "-"], &thief_s).expect(1);
}

#[test]
fn a_wrong_clock_spoils_no_key_or_bond() {
    let world = World::new();
    let Some(faketime) = crate::outside::program("faketime") else {
        return;
    };
    let laptop = world.founder("laptop");
    let at = |year: &str, command: &str| {
        let args = [year, crate::world::BINARY].into_iter().chain(command.split(' '));
        Ran::of(laptop.outside(&faketime).args(args), b"")
    };
    at("2099-01-01", "identity rotate").expect(0);
    at("2099-01-01", "bond record --depth 1 --trust 1 --warmth 1").expect(0);
    assert_eq!(laptop.field(&["bond", "show"], "state"), "ACTIVE");
    assert!(laptop.signs_for(&laptop, &world));
    laptop.ok(&["identity", "encrypt", "letter", "--to", "assistant"]);
    at("2110-01-01", "load").expect(0);
    assert!(at("2110-01-01", "identity sign letter").expect(1).err.contains("clock"));
}

#[test]
fn a_challenge_is_answered_once_and_only_by_whom_it_is_for() {
    let world = World::new();
    let laptop = world.founder("laptop");
    laptop.ok(&["agent", "add", "marlin"]);
    let challenge = laptop.field(&["identity", "challenge", "marlin"], "challenge");
    let check = |agent| {
        let answer = laptop.ok(&["identity", "respond", &challenge, "--agent", agent]);
        laptop.piped(&["identity", "check-response", &challenge, "-"], &answer).code
    };
    assert_eq!(["assistant", "marlin", "marlin"].map(check), [Some(1), Some(0), Some(1)]);
    laptop.run(&["identity", "respond", "I owe the bearer a heron"]).expect(2);
}

#[test]
fn no_output_holds_a_secret_key_even_sealed() {
    let world = World::new();
    let laptop = world.founder("laptop");
    laptop.ok(&["identity", "rotate"]);
    let mut said = Vec::new();
    for event in
        laptop.json(&["log"]).as_array().unwrap().iter().filter(|entry| entry["kind"] == "event")
    {
        said.extend(
            laptop
                .ok(&["--json", "verify", event["id"].as_str().unwrap(), "--export", "proof"])
                .bytes(),
        );
        said.extend(fs::read(world.path("proof")).unwrap());
    }
    for command in ["export", "audit", "did card", "identity show", "identity export-pgp --former"]
    {
        said.extend(laptop.ok(&Vec::from_iter(command.split(' ').chain(["--json"]))).bytes());
    }
    let age = "age-encryption.org";
    for sign in [
        age,
        &String::from_iter(age.bytes().map(|byte| format!("{byte:02x}"))),
        "PRIVATE KEY",
        "SECRET",
    ] {
        assert!(!crate::world::contains(&said, sign), "{sign}");
    }
    // That refuses a key with any secret part.
    world.founder("friend").ok(&[
        "identity",
        "owner",
        world.file("key", laptop.ok(&["identity", "export-pgp"])),
    ]);
}

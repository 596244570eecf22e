//! DIDs, cards and contacts, against an independent resolver and a real HTTPS server.

use std::{fs, path::PathBuf};

use serde_json::{Value, json};

use crate::{
    http::answer,
    other_languages::source,
    outside,
    running::{Process, eventually},
    world::{Device, Ran, World, settle},
};

/// The folder `site`, served over HTTPS on loopback.
struct Site {
    _server: Process,
    node: PathBuf,
    port: String,
}

impl Site {
    /// Starts it, and has `devices` trust its certificate.
    fn new(world: &World, devices: &mut [&mut Device]) -> Option<Self> {
        let node = outside::program("node")?;
        let openssl = outside::program("openssl")?;
        if !source("tests/clients/node_modules/web-did-resolver").exists() {
            outside::skip("run `npm install` in tests/clients");
            return None;
        }
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout site.key -out site.pem \
            -subj /CN=site -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
        Ran::of(devices[0].outside(openssl).args(request.split(' ')), b"").expect(0);
        for device in devices.iter_mut() {
            device.environment.extend(
                ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"].map(|name| (name, world.path("site.pem"))),
            );
        }
        let server =
            Process::spawn(devices[0].outside(&node).arg(source("tests/clients/site.mjs")));
        eventually(&[], || world.path("port").exists());
        Some(Self { _server: server, node, port: fs::read_to_string(world.path("port")).unwrap() })
    }

    fn did(&self, path: &str) -> String {
        format!("did:web:127.0.0.1%3A{}:{path}", self.port)
    }
}

#[test]
fn an_independent_resolver_accepts_our_documents_and_a_contact_follows_the_key() {
    let world = World::new();
    let mut laptop = world.founder("laptop");
    let mut friend = world.founder("friend");
    let Some(site) = Site::new(&world, &mut [&mut laptop, &mut friend]) else { return };
    assert!(laptop.fails(&["did", "publish", "--out", "site"]).contains("private"));
    assert!(!world.path("site").exists());
    let host = format!("127.0.0.1:{}", site.port);
    laptop.ok(&[
        "did",
        "policy",
        "public",
        "--domain",
        &format!("HTTPS://{host}/people/"),
        "--mesh-host",
        &host,
    ]);
    let public = laptop.field(&["did", "publish", "--out", "site/people"], "did");
    let mesh = laptop.field(&["did", "publish", "--tier", "mesh", "--out", "site"], "did");
    assert_eq!(
        [&public, &mesh],
        [&site.did("people:agents:assistant"), &site.did("agents:assistant")]
    );
    assert!(
        !fs::read_to_string(world.path("site/agents/assistant/did.json"))
            .unwrap()
            .contains("\"proof\": \"")
    );

    let key = laptop.field(&["identity", "show"], "did");
    let mut resolver = laptop.outside(&site.node);
    let resolved = Ran::of(
        resolver.arg(source("tests/clients/resolve-did.mjs")).args([&key, &mesh, &public]),
        b"",
    )
    .expect(0)
    .json();
    let document = |tier| laptop.json(&["did", "show", "--tier", tier])["document"].take();
    assert_eq!(
        resolved[0]["didDocument"]["verificationMethod"][0]["id"],
        document("private")["verificationMethod"][0]["id"]
    );
    for (index, tier) in [(1, "mesh"), (2, "public")] {
        let theirs = &resolved[index];
        let ours = document(tier);
        assert_eq!(theirs["didResolutionMetadata"]["error"], Value::Null, "{theirs}");
        assert_eq!(theirs["didDocument"]["verificationMethod"], ours["verificationMethod"]);
        assert_eq!(theirs["didDocument"]["alsoKnownAs"], json!([key]));
    }

    assert_eq!(friend.field(&["contact", "add", &public, "--name", "wren"], "did"), key);
    let sealed = friend.ok(&["identity", "encrypt", world.file("note", "hello"), "--to", "wren"]);
    assert_eq!(laptop.piped(&["identity", "decrypt", "-"], &sealed).out, "hello");
    laptop.ok(&["identity", "rotate"]);
    laptop.ok(&["did", "publish", "--out", "site/people"]);
    assert_eq!(friend.field(&["contact", "add", &public], "pin"), "vouched");

    // Whoever takes over the site does not take over the contact.
    let squatter = world.founder("squatter");
    squatter.ok(&["did", "policy", "public", "--domain", &format!("{host}/people")]);
    squatter.ok(&["did", "publish", "--out", "site/people"]);
    assert_eq!(
        friend.run(&["--json", "did", "verify", &public]).expect(1).json()["pin"],
        "mismatch"
    );
    friend.fails(&["contact", "add", &public]);
    assert_eq!(friend.column(&["contact", "list"], "fingerprint"), [laptop.fingerprint()]);
}

#[test]
fn a_fetch_is_bounded_and_an_agent_cannot_aim_it_at_this_machine() {
    let world = World::new();
    let mut laptop = world.founder("laptop");
    let Some(site) = Site::new(&world, &mut [&mut laptop]) else { return };
    let mut agent = laptop.mcp(&["--tools", "did"]);
    for host in ["127.0.0.1", "localhost", "2130706433", "0x7f.1"] {
        let peer = format!("did:web:{host}%3A{}:agents:a", site.port);
        assert!(
            agent.fails("did_verify_peer", json!({ "peer": peer })).contains("private address"),
            "{host}"
        );
    }
    assert!(!world.path("requests").exists());

    fs::create_dir_all(world.path("site/other")).unwrap();
    world.file("site/other/did.json", r#"{"id": "did:web:example.invalid"}"#);
    let root = laptop.root();
    for (path, why) in [
        ("huge", "larger than 128 KiB"),
        ("moved", "302"),
        ("none", "404"),
        ("other", "it is that of"),
        ("slow", "could not be fetched"),
    ] {
        let said = laptop.fails(&["contact", "add", &site.did(path), "--name", "x"]);
        assert!(said.contains(why), "{said}");
    }
    assert!(!fs::read_to_string(world.path("requests")).unwrap().contains("elsewhere"));
    assert_eq!(laptop.root(), root);
}

#[test]
fn a_card_that_is_malformed_or_altered_in_any_field_is_refused() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let friend = world.founder("friend");
    let other = world.founder("other");
    laptop.ok(&["identity", "rotate"]);
    let card = laptop.json(&["did", "card"]);
    let foreign = other.json(&["did", "card"]);
    let root = friend.root();
    let mut bad = Vec::from(
        ["", "{}", "[1", "did:key:zNope", "did:ion:abc", &card.to_string()[..900]]
            .map(String::from),
    );
    for (field, value) in
        foreign.as_object().unwrap().iter().filter(|(field, value)| card[field] != **value)
    {
        let mut altered = card.clone();
        altered[field] = value.clone();
        bad.push(altered.to_string());
    }
    for text in bad {
        assert!(
            friend
                .piped(&["contact", "add", "-", "--name", "x"], &text)
                .expect(1)
                .err
                .contains("is not valid"),
            "{text}"
        );
    }
    assert_eq!(friend.root(), root);

    let saved = world.file("card", format!("\u{feff}{card:#}\n\n").replace('\n', "\r\n"));
    let added = friend.json(&["contact", "add", saved]);
    assert_eq!(added["household"], laptop.json(&["status"])["household"]);
    assert!(added["name"].as_str().unwrap().starts_with("assistant@"));
    friend
        .piped(
            &["contact", "add", "-", "--name", added["name"].as_str().unwrap()],
            &foreign.to_string(),
        )
        .expect(1);
    friend.ok(&["contact", "remove", added["name"].as_str().unwrap()]);

    // A bare DID is enough to check a signature, but not to encrypt.
    friend.ok(&["contact", "add", card["did"].as_str().unwrap(), "--name", "wren"]);
    let signature = world.file("signature", laptop.ok(&["identity", "sign", "card"]));
    friend.ok(&["identity", "verify", "card", signature, "--from", "wren"]);
    friend.fails(&["identity", "verify", "signature", signature, "--from", "wren"]);
    friend.fails(&["identity", "encrypt", "card", "--to", "wren"]);
}

#[test]
fn an_agent_s_tools_publish_nothing_beyond_the_policy() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let friend = world.founder("friend");
    let daemon = laptop.serve();
    let mut agent = laptop.mcp(&["--tools", "did"]);
    let served = |status| answer(status, daemon.get("/agents/assistant/did.json", ""));
    assert_eq!(agent.call("did_policy", json!({}))["tier"], "private");
    assert_eq!(agent.call("did_show", json!({}))["did"], laptop.json(&["identity", "show"])["did"]);
    for (tool, input) in [
        ("did_publish", json!({})),
        ("did_show", json!({ "tier": "mesh" })),
        ("did_policy", json!({ "tier": "mesh" })),
    ] {
        assert!(agent.fails(tool, input).contains("policy"), "{tool}");
    }
    served(404);

    let did = laptop.json(&["did", "policy", "mesh"])["dids"][0].take();
    assert_eq!(served(200)["id"], did);
    assert_eq!(
        agent.call("did_verify_peer", json!({ "peer": did }))["fingerprint"],
        laptop.fingerprint()
    );
    agent.fails("did_publish", json!({ "tier": "public" }));
    agent.fails("did_publish", json!({ "out": world.path("elsewhere") }));
    agent.fails("did_policy", json!({ "domain": "example.invalid" }));
    let file = PathBuf::from(agent.call("did_publish", json!({}))["files"][0].as_str().unwrap());
    assert!(file.starts_with(&laptop.home) && file.exists());
    agent.call("did_policy", json!({ "tier": "private" }));
    assert!(!file.exists());
    served(404);

    let card = agent.call("did_identity_card", json!({})).to_string();
    friend.piped(&["contact", "add", "-", "--name", "wren"], &card).expect(0);
    let verdict = friend.mcp(&["--tools", "did"]).call("did_verify_peer", json!({ "peer": card }));
    assert_eq!(
        json!([verdict["ok"], verdict["contact"], verdict["pin"]]),
        json!([true, "wren", "same"])
    );
}

#[test]
fn an_agent_that_narrows_its_policy_cannot_undo_the_owner_s_narrower_one() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    laptop.ok(&["did", "policy", "public", "--domain", "example.invalid"]);
    settle(&[&laptop, &desktop]);
    laptop.ok(&["did", "policy", "private"]);
    desktop.mcp(&["--tools", "did"]).call("did_policy", json!({ "tier": "mesh" }));
    settle(&[&laptop, &desktop]);
    assert_eq!(laptop.field(&["did", "policy"], "tier"), "private");
}

#[test]
fn a_mesh_document_is_served_under_its_own_host_and_is_a_contact_as_a_file() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let friend = world.founder("friend");
    laptop.ok(&["did", "policy", "mesh", "--mesh-host", "mesh.invalid"]);
    let daemon = laptop.serve();
    let get = |path, host| daemon.get(path, "").header("host", host);
    answer(403, get("/agents/assistant/did.json", "other.invalid"));
    answer(403, get("/ping", "mesh.invalid"));
    let document = answer(200, get("/agents/assistant/did.json", "Mesh.invalid")).to_string();
    let added = friend.json(&["contact", "add", world.file("did.json", document)]);
    assert_eq!(json!([added["fingerprint"], added["web"]]), json!([laptop.fingerprint(), null]));
}

#[test]
fn a_context_learns_nothing_of_the_agent_s_mail_devices_or_patterns() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let sealed = laptop.piped(&["identity", "encrypt", "-", "--to", "assistant"], "private").out;
    laptop.ok(&[
        "identity",
        "pattern",
        "add",
        "grief",
        "funeral",
        "--delta",
        "0,0,0,0",
        "--protocol",
        "grief",
    ]);
    laptop.ok(&["identity", "process", "funeral"]);
    let in_context = |command: &str| {
        laptop.piped(&Vec::from_iter(command.split(' ').chain(["--context", "work"])), &sealed)
    };
    for command in ["identity decrypt -", "did card", "did policy private"] {
        assert!(in_context(command).expect(2).err.contains("context"), "{command}");
    }
    for command in ["load", "identity show", "identity process funeral", "identity settle"] {
        assert!(!in_context(command).expect(0).out.contains("grief"), "{command}");
    }
}

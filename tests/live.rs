//! Daemons and commands that meet over libp2p, on loopback.

use std::{fs, io::BufRead, process::Stdio, thread};

use crate::{
    outside,
    pairing::on_terminal,
    running::{Process, QUIC, TCP, converge, eventually},
    world::{BINARY, World, conversation},
};

#[test]
fn three_daemons_converge_while_writes_go_on_and_one_is_killed() {
    let world = World::new();
    let server = world.founder("server");
    let laptop = world.device("laptop");
    let desktop = world.device("desktop");
    let _server = server.daemon_with(&["--listen", QUIC, "--listen", TCP, "--no-mdns"]);
    laptop.join_live(&server);
    desktop.join_live(&server);
    let _laptop = laptop.daemon(TCP);
    let mut victim = desktop.daemon(QUIC);
    thread::scope(|scope| {
        for device in [&server, &laptop, &desktop] {
            scope.spawn(move || {
                (0..40).for_each(|n| drop(device.remember(&format!("{} {n}", device.name))))
            });
        }
        for _ in 0..2 {
            desktop.await_path(&server, "direct");
            victim.0.kill().and_then(|()| victim.0.wait()).unwrap();
            victim = desktop.daemon(QUIC);
        }
    });
    converge(&[&server, &laptop, &desktop], 120);
    // Announcements flow both ways again after the restart.
    for (count, device) in (121..).zip([&desktop, &server]) {
        device.remember(&format!("afterwards, {count}"));
        converge(&[&server, &laptop, &desktop], count);
    }
    eventually(&[&server], || server.entry_for("desktop")["behind"] == 0);
    let entry = server.entry_for("desktop");
    assert_eq!(
        (&entry["online"], &entry["version"]),
        (&true.into(), &env!("CARGO_PKG_VERSION").into())
    );
    desktop.ok(&["daemon", "stop"]);
    eventually(&[&server], || server.entry_for("desktop")["online"] == false);
    desktop.ok(&["verify"]);
}

#[test]
fn sync_reaches_a_live_peer_with_no_daemon_here() {
    let world = World::new();
    let server = world.founder("server");
    let laptop = world.device("laptop");
    let daemon = server.daemon(TCP);
    laptop.join_live(&server);
    laptop.remember("from the laptop");
    server.remember("from the server");
    assert_eq!(
        (laptop.json(&["sync", "pull"])["received"].clone(), server.texts().len()),
        (1.into(), 1)
    );
    assert_eq!(
        (laptop.json(&["sync"])["reached"][0].clone(), server.texts().len()),
        ("server".into(), 2)
    );
    assert!(laptop.ok(&["sync", "status"]).contains("server has everything that this device has"));

    drop(daemon);
    assert!(laptop.fails(&["sync"]).contains("no other device could be reached"));

    // It has moved, and the owner gives its name.
    let _daemon = server.daemon(QUIC);
    let port = server.json(&["daemon", "status"])["listen"][0]
        .as_str()
        .unwrap()
        .split('/')
        .nth(4)
        .unwrap()
        .to_owned();
    world.file("laptop/config.toml", format!("peers = ['localhost:{port}']"));
    laptop.ok(&["sync"]);
    fs::remove_file(world.path("laptop/config.toml")).unwrap();
    laptop.ok(&["sync"]);
    assert_eq!(laptop.root(), server.root());
}

#[test]
fn devices_that_paired_through_a_folder_find_each_other() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    let _daemons = [laptop.daemon(QUIC), desktop.daemon(QUIC)];
    laptop.await_path(&desktop, "direct");
}

#[test]
fn a_member_is_known_by_its_papers_while_its_inviter_is_away() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let server = world.device("server");
    let phone = world.device("phone");
    let inviter = laptop.daemon(TCP);
    server.join_live(&laptop);
    let listener = server.daemon(TCP);
    converge(&[&laptop, &server], 0);
    let address = server.json(&["daemon", "status"])["listen"][0].as_str().unwrap().to_owned();
    drop(listener);
    phone.join_live(&laptop);
    drop(inviter);

    let _server = server.daemon(&address);
    phone.remember("from a device that the server has never heard of");
    phone.ok(&["sync"]);
    assert_eq!(server.texts().len(), 1);
}

#[test]
fn a_clone_that_is_cut_off_resumes() {
    let world = World::new();
    let server = world.founder("server");
    let laptop = world.device("laptop");
    server.ok(&["import", world.file("turns.jsonl", conversation(20_000))]);
    let _server = server.daemon(QUIC);
    let join = ["join", &server.field(&["invite"], "ticket"), "--device", "laptop"];
    let joining = Process::spawn(&mut laptop.command(&join));
    let held = || {
        laptop
            .run(&["status", "--json"])
            .out
            .parse::<serde_json::Value>()
            .ok()
            .and_then(|status| status["events"].as_u64())
    };
    eventually(&[&server], || held() > Some(0));
    drop(joining);
    let before = held().unwrap();
    let resumed = laptop.json(&join);
    assert_eq!(before + resumed["received"].as_u64().unwrap(), 20_007);
    assert_eq!(
        (laptop.root(), laptop.column(&["search", "shelf19999"], "ref")),
        (server.root(), vec!["r19999".to_owned()])
    );
}

#[test]
fn a_ticket_works_once_and_an_absent_inviter_is_named() {
    let world = World::new();
    let server = world.founder("server");
    let first = world.device("first");
    let second = world.device("second");
    let daemon = server.daemon(TCP);
    let ticket = server.field(&["invite"], "ticket");
    let spare = server.field(&["invite"], "ticket");
    first.ok(&["join", &ticket]);
    assert!(second.fails(&["join", &ticket]).contains("already used by another device"));
    drop(daemon);
    assert!(second.fails(&["join", &spare]).contains("the inviting device could not be reached"));

    let _daemon = server.daemon(TCP);
    let address = server.json(&["daemon", "status"])["listen"][0].as_str().unwrap().to_owned();
    assert_eq!(second.json(&["join", &spare, "--peer", &address])["joined"], true);
}

#[test]
fn on_terminals_invite_and_init_are_all_that_pairing_takes() {
    let Some(script) = outside::program("script") else { return };
    let world = World::new();
    let laptop = world.founder("laptop");
    let desktop = world.device("desktop");
    laptop.remember("paired by hand");
    world.file("laptop/config.toml", format!("listen = ['{QUIC}']"));
    let mut invite = laptop.outside(script);
    invite
        .args(["-qec", &format!("'{BINARY}' invite"), "/dev/null"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut invite = Process(invite.spawn().unwrap());
    let mut lines =
        std::io::BufReader::new(invite.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut has_code = false;
    let ticket = lines.find_map(|line| {
        has_code |= line.contains('▀');
        line.split_once("meshnode join ").map(|(_, rest)| {
            rest.chars().take_while(char::is_ascii_alphanumeric).collect::<String>()
        })
    });

    let Some(joined) =
        on_terminal(&desktop, "init --device desktop", &format!("y\n{}\nn\n", ticket.unwrap()))
    else {
        return;
    };
    let said = joined.expect(0).out;
    assert!(
        has_code
            && said.contains("Joined the household as desktop.")
            && said.contains("Install the daemon"),
        "{said}"
    );
    assert!(lines.any(|line| line.contains("Admitted desktop.")));
    assert_eq!(desktop.texts(), ["paired by hand"]);
}

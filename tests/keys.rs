//! Keys at rest. The only keyring here is one that the test starts.

use std::{fs, io::Write, process::Stdio};

use crate::{
    outside,
    running::{Process, TCP, eventually},
    world::{Device, World, contains, settle},
};

fn is_in_the_clear(device: &Device) -> bool {
    contains(&fs::read(device.home.join("device.key")).unwrap(), "AGE-SECRET-KEY")
}

#[test]
fn a_passphrase_locks_the_home_and_a_started_daemon_is_handed_it() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    assert!(laptop.ok(&["status"]).contains("file: safe from other users, but not"));
    laptop.run(&["keys", "protect", "passphrase"]).expect(2);
    laptop.ok(&[
        "keys",
        "protect",
        "passphrase",
        "--passphrase-file",
        world.file("typed", "correct horse\r\n"),
    ]);
    assert!(
        !is_in_the_clear(&laptop) && laptop.fails(&["list"]).contains("MESHNODE_PASSPHRASE_FILE")
    );

    let with = |name, text| Device {
        environment: vec![("MESHNODE_PASSPHRASE_FILE", world.path(world.file(name, text)))],
        ..laptop.clone()
    };
    assert!(with("wrong", "battery staple").fails(&["list"]).contains("does not open"));
    let unlocked = with("right", "correct horse");
    assert!(unlocked.fails(&["daemon", "install"]).contains("cannot ask"));
    unlocked.remember("under a passphrase");
    unlocked.ok(&["daemon", "start", "--listen", TCP, "--http", "127.0.0.1:0"]);
    laptop.ok(&["daemon", "stop"]);
    desktop.ok(&["sync"]);
    assert_eq!(desktop.texts(), ["under a passphrase"]);

    unlocked.ok(&["keys", "protect", "file"]);
    settle(&[&laptop, &desktop]);
}

#[test]
fn the_keyring_holds_the_secret_and_without_it_the_home_stays_shut() {
    let (Some(bus), Some(keyring)) =
        (outside::program("dbus-daemon"), outside::program("gnome-keyring-daemon"))
    else {
        return;
    };
    let world = World::new();
    let laptop = world.founder("laptop");
    laptop.remember("under the keyring");
    let on_bus = |name: &str| {
        let address = format!("unix:path={}", world.path(name).display());
        Device {
            environment: vec![
                ("DBUS_SESSION_BUS_ADDRESS", address.into()),
                ("XDG_RUNTIME_DIR", world.path("")),
            ],
            ..laptop.clone()
        }
    };
    let in_session = on_bus("bus");
    let over_ssh = on_bus("no-bus");
    assert!(
        over_ssh.fails(&["keys", "protect", "keyring"]).contains("keyring cannot be used")
            && is_in_the_clear(&laptop)
    );

    // A bus that starts no service by itself.
    let policy = r#"<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy>"#;
    let settings = format!(
        "<busconfig><listen>unix:path={}</listen>{policy}</busconfig>",
        world.path("bus").display()
    );
    let _bus = Process::spawn(laptop.outside(bus).args([
        "--nofork",
        "--config-file",
        world.file("bus.conf", settings),
    ]));
    eventually(&[], || world.path("bus").exists());
    let mut command = in_session.outside(keyring);
    command
        .args(["--foreground", "--unlock", "--components=secrets"])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let mut keyring = Process(command.spawn().unwrap());
    keyring.0.stdin.take().unwrap().write_all(b"scratch").unwrap();
    eventually(&[], || in_session.run(&["keys", "protect", "keyring"]).code == Some(0));

    assert!(!is_in_the_clear(&laptop) && over_ssh.fails(&["list"]).contains("SSH"));
    assert_eq!(
        (in_session.texts().len(), &in_session.json(&["status"])["keys"]["protection"]),
        (1, &"keyring".into())
    );
    in_session.ok(&["keys", "protect", "file"]);
    assert_eq!(over_ssh.texts(), ["under the keyring"]);
}

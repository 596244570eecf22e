//! Two real Syncthing instances as the only link between two daemons.

use std::{fs, path::Path};

use crate::{
    lab::Lab,
    outside,
    running::{Process, converge, eventually},
    world::{Device, Ran, World, files_in},
};

/// Settings with every way of finding or telling a third party turned off.
fn settings(version: &str, folder: &Path, [own, other]: [(&str, &str); 2]) -> String {
    let devices = [own, other]
        .map(|(id, ip)| {
            format!(r#"<device id="{id}"><address>tcp://{ip}:22000</address></device>"#)
        })
        .concat();
    let switches = [
        "globalAnnounceEnabled",
        "localAnnounceEnabled",
        "relaysEnabled",
        "natEnabled",
        "crashReportingEnabled",
        "startBrowser",
        "setLowPriority",
    ];
    let off = switches.map(|name| format!("<{name}>false</{name}>")).concat();
    format!(
        r#"<configuration version="{version}">{devices}<gui enabled="false"/>
        <folder id="shared" path="{}" fsWatcherEnabled="true" fsWatcherDelayS="1" rescanIntervalS="10">
          <device id="{}"/><device id="{}"/><maxConflicts>10</maxConflicts></folder>
        <options>{off}<listenAddress>tcp://{}:22000</listenAddress><urAccepted>-1</urAccepted>
          <stunKeepaliveStartS>0</stunKeepaliveStartS><reconnectionIntervalS>5</reconnectionIntervalS></options>
        </configuration>"#,
        folder.display(),
        own.0,
        other.0,
        own.1
    )
}

#[test]
fn syncthing_carries_pairing_and_concurrent_writes_with_no_conflict_file() {
    let world = World::new();
    let (Some(syncthing), Some(mut lab)) = (outside::program("syncthing"), Lab::new()) else {
        return;
    };
    let devices = ["laptop", "desktop"].map(|name| lab.device(&world, name));
    let ips = ["192.0.2.1", "192.0.2.2"];
    lab.network("lan", &[("laptop", ips[0]), ("desktop", ips[1])]);
    let command = |device: &Device, args: &[&str]| {
        let mut command = device.outside(&syncthing);
        command
            .args(args)
            .args(["--home", &format!("{}-syncthing", device.name)])
            .env("STMONITORED", "yes");
        command
    };
    let ids = devices.each_ref().map(|device| {
        Ran::of(&mut command(device, &["generate", "--no-port-probing"]), b"").expect(0);
        Ran::of(&mut command(device, &["device-id"]), b"").expect(0).out.trim().to_owned()
    });
    let folders = ["laptop-folder", "desktop-folder"];
    let _carriers = [0, 1].map(|side| {
        let file = world.path(&format!("{}-syncthing/config.xml", devices[side].name));
        let version = fs::read_to_string(&file).unwrap().split('"').nth(1).unwrap().to_owned();
        fs::create_dir(world.path(folders[side])).unwrap();
        fs::write(
            file,
            settings(
                &version,
                &world.path(folders[side]),
                [side, 1 - side].map(|n| (&*ids[n], ips[n])),
            ),
        )
        .unwrap();
        Process::spawn(&mut command(
            &devices[side],
            &["serve", "--no-browser", "--no-upgrade", "--no-port-probing"],
        ))
    });

    // Each daemon listens on its own host's loopback, where the other cannot reach it.
    let [laptop, desktop] = &devices;
    laptop.ok(&["init", "--device", "laptop"]);
    let ticket = laptop.field(&["invite", "--folder", folders[0]], "ticket");
    let _laptop = laptop.daemon(crate::running::TCP);
    desktop.ok(&["join", &ticket, "--folder", folders[1], "--device", "desktop"]);
    eventually(&[laptop], || desktop.json(&["sync"])["joined"] == true);
    let _desktop = desktop.daemon(crate::running::TCP);

    std::thread::scope(|scope| {
        for device in &devices {
            scope.spawn(move || {
                (0..50).for_each(|n| drop(device.remember(&format!("{} {n}", device.name))))
            });
        }
    });
    converge(&[laptop, desktop], 100);
    assert_eq!(laptop.entry_for("desktop")["online"], false);
    let files: Vec<_> = folders.iter().flat_map(|folder| files_in(&world.path(folder))).collect();
    assert!(
        files.iter().all(|file| !file.to_str().unwrap().contains("sync-conflict")),
        "{files:?}"
    );
    assert!(files.len() < 100, "the daemons batch what they write: {files:?}");
}

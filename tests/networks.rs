//! Discovery, partitions and NAT, with every default in place.

use crate::{
    lab::Lab,
    running::{converge, eventually},
    world::{Device, World},
};

const DROP_ALL: &str = "chain cut { type filter hook input priority filter; iifname lan drop; }";

fn found(device: &Device) {
    device.ok(&["init", "--device", device.name]);
}

#[test]
fn devices_find_each_other_by_mdns_with_no_address_given() {
    let world = World::new();
    let Some(mut lab) = Lab::new() else { return };
    let [laptop, desktop] = ["laptop", "desktop"].map(|name| lab.device(&world, name));
    lab.network("lan", &[("laptop", "192.0.2.1"), ("desktop", "192.0.2.2")]);
    found(&laptop);
    // The ticket is made before there is any address to put in it.
    let ticket = laptop.field(&["invite"], "ticket");
    let daemon = laptop.daemon_with(&[]);
    assert_eq!(desktop.json(&["join", &ticket, "--device", "desktop"])["joined"], true);

    // What the desktop remembers is now wrong, and the laptop has never known where it listens.
    drop(daemon);
    let anywhere = ["--listen", "/ip4/0.0.0.0/udp/0/quic-v1"];
    let _daemons = [laptop.daemon_with(&anywhere), desktop.daemon_with(&anywhere)];
    desktop.remember("found on the LAN");
    converge(&[&laptop, &desktop], 1);
}

#[test]
fn a_partition_heals() {
    let world = World::new();
    let Some(mut lab) = Lab::new() else { return };
    let [laptop, desktop] = ["laptop", "desktop"].map(|name| lab.device(&world, name));
    lab.network("lan", &[("laptop", "192.0.2.1"), ("desktop", "192.0.2.2")]);
    found(&laptop);
    let _laptop = laptop.daemon_with(&["--listen", "/ip4/0.0.0.0/udp/7747/quic-v1"]);
    desktop.join_live(&laptop);
    let _desktop = desktop.daemon_with(&["--listen", "/ip4/0.0.0.0/udp/7747/quic-v1"]);
    let id = laptop.remember("before");
    converge(&[&laptop, &desktop], 1);

    lab.filter("laptop", DROP_ALL);
    lab.filter("desktop", DROP_ALL);
    for device in [&laptop, &desktop] {
        device.remember(&format!("apart on the {}", device.name));
        device.ok(&["edit", &id, device.name]);
    }
    eventually(&[&laptop], || laptop.entry_for("desktop")["online"] == false);
    assert_eq!(laptop.texts(), ["apart on the laptop", "laptop"]);
    lab.filter("laptop", "");
    lab.filter("desktop", "");
    converge(&[&laptop, &desktop], 3);
    assert_eq!(laptop.column(&["conflicts"], "id"), [id]);
}

#[test]
fn two_that_cannot_reach_each_other_converge_through_the_third() {
    let world = World::new();
    let Some(mut lab) = Lab::new() else { return };
    let [server, left, right] = ["server", "left", "right"].map(|name| lab.device(&world, name));
    lab.network("one", &[("server", "192.0.2.1"), ("left", "192.0.2.2")]);
    lab.network("two", &[("server", "198.51.100.1"), ("right", "198.51.100.2")]);
    found(&server);
    world.file("server/config.toml", "relay = false");
    let _server = server.daemon_with(&[]);
    let _others = [&left, &right].map(|device| {
        device.join_live(&server);
        device.daemon_with(&[])
    });
    left.remember("from the left");
    right.remember("from the right");
    converge(&[&server, &left, &right], 2);
    left.await_path(&right, "through server");
}

#[test]
fn two_devices_behind_nat_meet_through_a_members_relay() {
    // The routers may bar the direct path. Where they do not, a hole is punched.
    for (barred, path) in [
        ("203.0.113.2-203.0.113.3", "relayed by server"),
        ("203.0.113.99", "direct /ip4/203.0.113.3/"),
    ] {
        let world = World::new();
        let Some(mut lab) = Lab::new() else { return };
        let [server, home, away] = ["server", "home", "away"].map(|name| lab.device(&world, name));
        ["router1", "router2"].into_iter().for_each(|router| lab.host(router));
        lab.network(
            "wan",
            &[("server", "203.0.113.1"), ("router1", "203.0.113.2"), ("router2", "203.0.113.3")],
        );
        for (lan, router, device, net) in
            [("lan1", "router1", "home", "192.0.2"), ("lan2", "router2", "away", "198.51.100")]
        {
            lab.network(lan, &[(router, &format!("{net}.1")), (device, &format!("{net}.2"))]);
            lab.route(device, &format!("default via {net}.1"));
            lab.nat(router, barred);
        }
        found(&server);
        let daemon = server.daemon_with(&[]);
        let _others = [&home, &away].map(|device| {
            device.join_live(&server);
            device.daemon_with(&[])
        });
        home.await_path(&away, path);

        // Nothing can be stored on the server now, so this travels from one to the other.
        let _frozen = std::fs::File::open(server.home.join("write.lock"))
            .inspect(|lock| lock.lock().unwrap())
            .unwrap();
        home.remember("across two NATs");
        converge(&[&home, &away], 1);
        assert!(server.texts().is_empty());
        drop(daemon);
    }
}

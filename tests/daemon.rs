//! The daemon's own life.

use std::{
    fs,
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    os::unix::fs::PermissionsExt,
};

use rustix::process::Signal;
use serde_json::json;

use crate::{
    http::answer,
    outside,
    running::{QUIC, TCP, eventually},
    world::{BINARY, Device, Ran, World},
};

const LOOPBACK: &str = "listen = ['/ip4/127.0.0.1/tcp/0']\nhttp = '127.0.0.1:0'\n";

/// Stops a daemon that is no child of the test's.
struct Detached<'a>(&'a Device);

impl Drop for Detached<'_> {
    fn drop(&mut self) {
        self.0.run(&["daemon", "stop"]);
    }
}

fn daemon_events(device: &Device) -> Vec<String> {
    device
        .column(&["log"], "rule")
        .into_iter()
        .rev()
        .filter(|rule| rule.starts_with("device."))
        .collect()
}

#[test]
fn there_is_one_daemon_and_its_starts_and_stops_are_events() {
    let world = World::new();
    // Longer than a socket's address can be.
    let laptop = world.founder("a home with a name so long that no socket address on any system has the room to hold its path");
    let _guard = Detached(&laptop);
    assert_eq!(laptop.json(&["daemon", "status"])["running"], false);
    let started = laptop.json(&["daemon", "start", "--listen", QUIC, "--http", "127.0.0.1:0"]);
    assert!(started["listen"][0].as_str().unwrap().starts_with("/ip4/127.0.0.1/udp/"));
    assert_eq!(laptop.json(&["daemon", "start"])["pid"], started["pid"]);
    assert!(laptop.fails(&["daemon", "run", "--listen", TCP]).contains("the daemon is running"));

    let mut http =
        TcpStream::connect(started["http"].as_str().unwrap().trim_start_matches("http://"))
            .unwrap();
    let mut answer = String::new();
    http.write_all(b"GET /ping HTTP/1.0\r\n\r\n")
        .and_then(|()| http.read_to_string(&mut answer))
        .unwrap();
    assert!(answer.contains(r#"{"pong":true,"pid":"#), "{answer}");

    let restarted = laptop.json(&["daemon", "restart"]);
    assert!(
        restarted["pid"] != started["pid"]
            && restarted["listen"][0].as_str().unwrap().ends_with("quic-v1")
    );
    assert!(laptop.ok(&["daemon", "stop"]).contains("Stopped"));
    let open_files = fs::read_dir(format!("/proc/{}/fd", restarted["pid"]));
    assert_eq!(open_files.into_iter().flatten().flatten().count(), 0);
    assert!(laptop.ok(&["daemon", "stop"]).contains("not running"));
    assert_eq!(
        daemon_events(&laptop),
        ["device.start", "device.stop", "device.start", "device.stop"]
    );
    assert_eq!(laptop.field(&["replay"], "state_root"), laptop.root());
}

#[test]
fn sigterm_stops_it_cleanly_and_sigkill_leaves_nothing_stale() {
    let world = World::new();
    let laptop = world.founder("laptop");
    drop(laptop.daemon(TCP));
    assert_eq!(laptop.json(&["daemon", "status"])["running"], false);
    laptop.remember("a confidential word");

    let mut daemon = laptop.daemon(TCP);
    laptop.remember("another confidential word");
    daemon.signal(Signal::TERM);
    assert!(daemon.0.wait().unwrap().success());
    assert_eq!(daemon_events(&laptop), ["device.start", "device.start", "device.stop"]);
    let log = laptop.ok(&["daemon", "logs"]);
    assert!(log.ends_with("stopped\n") && !log.contains("confidential"), "{log}");
}

#[test]
fn sighup_reloads_the_settings_and_a_failed_part_comes_back() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let busy = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = busy.local_addr().unwrap();
    world.file("laptop/config.toml", format!("listen = ['{TCP}']\nhttp = '{address}'"));
    let daemon = crate::running::Process::spawn(&mut laptop.command(&["daemon", "run"]));
    let status = || laptop.json(&["daemon", "status"]);
    eventually(&[&laptop], || status()["problems"]["http"].is_string());
    assert!(
        status()["listen"][0].as_str().unwrap().contains("/tcp/"),
        "a busy port does not stop the sync"
    );
    drop(busy);
    eventually(&[&laptop], || status()["http"] == format!("http://{address}"));

    world.file("laptop/config.toml", format!("listen = ['{QUIC}']\nhttp = '{address}'"));
    daemon.signal(Signal::HUP);
    eventually(&[&laptop], || {
        status()["listen"][0].as_str().is_some_and(|address| address.ends_with("quic-v1"))
    });

    world.file("laptop/config.toml", "lsiten = []");
    daemon.signal(Signal::HUP);
    eventually(&[&laptop], || {
        fs::read_to_string(laptop.home.join("daemon.log"))
            .unwrap()
            .contains("line 1: unknown field `lsiten`")
    });
    assert!(
        laptop.ok(&["daemon", "stop"]).contains("Stopped"),
        "a broken file does not keep it from being stopped"
    );
}

#[test]
fn the_log_level_is_reloaded_and_no_level_logs_content() {
    let world = World::new();
    let (laptop, _desktop) = world.pair();
    let log = || fs::read_to_string(laptop.home.join("daemon.log")).unwrap_or_default();
    world.file("laptop/config.toml", "log_level = 'warn'");
    let site = laptop.serve();
    let token = &laptop.token(&["mine"]);
    answer(200, site.get("/api/v1/list", token));
    assert!(!log().contains("started meshnode"), "{}", log());

    world.file("laptop/config.toml", "log_level = 'debug'");
    site.daemon.signal(Signal::HUP);
    eventually(&[&laptop], || log().contains("reloaded config.toml"));
    answer(200, site.post("/api/v1/remember", token, json!({ "text": "a confidential word" })));
    // This error quotes its input.
    let unknown_property = json!({ "text": "a word", "confidential": true });
    answer(400, site.post("/api/v1/remember", token, unknown_property));
    // The MCP library traces each whole request.
    let search = json!({ "name": "search", "arguments": { "query": "confidential" } });
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": search });
    let request = site.post("/mcp", token, request).header("content-type", "application/json");
    answer(200, request.header("accept", "application/json, text/event-stream"));
    eventually(&[&laptop], || log().contains("synced with"));

    let log = log();
    for line in ["operation remember: ok", "operation remember: invalid", "operation search: ok"] {
        assert!(log.contains(line), "{log}");
    }
    for absent in ["operation list", "confidential", token] {
        assert!(!log.contains(absent), "{log}");
    }
}

/// No service manager runs here, so a script stands in for it, and systemd checks the unit.
#[test]
fn install_writes_a_unit_that_systemd_accepts() {
    let Some(analyze) = outside::program("systemd-analyze") else { return };
    let world = World::new();
    let mut laptop = world.founder("100% my $home");
    world.file("100% my $home/config.toml", LOOPBACK);
    fs::create_dir(world.path("bin")).unwrap();
    laptop.environment.push(("PATH", world.path("bin")));
    let unit = laptop.field(&["daemon", "install", "--dry-run"], "file");
    assert!(
        laptop.fails(&["daemon", "install"]).contains("Hint: `meshnode daemon start`")
            && !fs::exists(&unit).unwrap()
    );

    for program in ["bin/systemctl", "bin/loginctl"] {
        let starts = format!(
            "if [ \"$2\" = start ]; then '{BINARY}' daemon run </dev/null >/dev/null 2>&1 & fi"
        );
        world.file(program, format!("#!/bin/sh\necho \"$*\" >>\"$HOME/called\"\n{starts}\n"));
        fs::set_permissions(world.path(program), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let _guard = Detached(&laptop);
    assert_eq!(laptop.json(&["daemon", "install"])["running"], true);
    let verified =
        Ran::of(laptop.outside(analyze).args(["verify", "--man=no", &unit]), b"").expect(0);
    assert_eq!(verified.err, "");
    assert_eq!(laptop.json(&["daemon", "uninstall"])["running"], false);
    let name = unit.rsplit('/').next().unwrap().trim_end_matches(".service");
    let expected = "--user daemon-reload\n--user enable N\n--no-ask-password enable-linger\n--user start N\n--user disable N\n";
    assert_eq!(fs::read_to_string(world.path("called")).unwrap().replace(name, "N"), expected);
}

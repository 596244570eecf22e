//! The dashboard: who gets in, and its pages in Chromium.

use std::{fs, net::TcpListener, os::unix::fs::PermissionsExt};

use serde_json::json;

use crate::{
    code_map::Repository,
    http::answer,
    other_languages::source,
    outside,
    running::{Process, QUIC, eventually},
    stand_in::Turn,
    world::{Ran, World, settle},
};

const MARKUP: &str = "<script>document.title='ran'</script><img src=x onerror=alert(1)>";

#[test]
fn a_link_signs_in_once_and_is_not_in_the_browser_s_arguments() {
    let world = World::new();
    let mut laptop = world.founder("laptop");
    let site = laptop.serve();
    fs::create_dir(world.path("bin")).unwrap();
    for opener in ["bin/xdg-open", "bin/open"] {
        world.file(opener, "#!/bin/sh\necho \"$@\" > \"$HOME/opened\"\n");
        fs::set_permissions(world.path(opener), fs::Permissions::from_mode(0o755)).unwrap();
    }
    laptop.environment.push(("PATH", world.path("bin")));
    let url = laptop.ok(&["dashboard"]);
    let code = url.trim().strip_prefix(&format!("{}/#code=", site.url)).unwrap();
    let opened = || fs::read_to_string(world.path("opened")).unwrap_or_default();
    eventually(&[], || opened().ends_with("dashboard.html\n"));
    assert!(fs::read_to_string(opened().trim()).unwrap().contains(url.trim()));
    assert_eq!(fs::metadata(opened().trim()).unwrap().permissions().mode() & 0o077, 0);

    let sign_in = |code| site.post("/dashboard/session", code, json!({}));
    answer(401, site.get("/status", code));
    answer(401, sign_in("guess"));
    answer(403, sign_in(code).header("origin", "http://example.org"));
    let session = answer(200, sign_in(code))["session"].as_str().unwrap().to_owned();
    answer(401, sign_in(code));
    assert_eq!(answer(200, site.get("/api/v1/devices", &session))[0]["name"], "laptop");

    assert!(laptop.run(&["dashboard", "--context", "work"]).expect(2).err.contains("--context"));
    assert!(laptop.fails(&["dashboard", "--agent", "nobody"]).contains("nobody"));
    drop(site);
    answer(401, laptop.serve().get("/status", &session));
}

#[test]
fn a_port_that_is_taken_is_named_and_gets_no_link() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let mut daemon =
        laptop.command(&["daemon", "run", "--no-mdns", "--listen", QUIC, "--http", &address]);
    let _daemon = Process::spawn(&mut daemon);
    eventually(&[&laptop], || laptop.json(&["daemon", "status"])["pid"].is_number());
    assert!(laptop.fails(&["dashboard"]).contains(&format!("cannot serve on {address}")));
}

#[test]
fn every_page_works_in_chromium_and_stored_markup_stays_text() {
    let (Some(node), Some(chromium)) = (outside::program("node"), outside::program("chromium"))
    else {
        return;
    };
    if !source("tests/clients/node_modules/playwright-core").exists() {
        return outside::skip("run `npm install` in tests/clients");
    }
    let world = World::new();
    let (laptop, desktop) = world.pair();
    let code = "def pick(row):\n    return weigh(row, 1)\n\ndef weigh(row):\n    return row\n";
    let Some(repo) = Repository::new(&world, &laptop, &[("crop.py", code)]) else { return };
    repo.world(&["scan"]);

    let model = laptop.add_stand_in("llamacpp", "own", &[]);
    let episodes = laptop.add_some("episode", 5);
    let proposal =
        json!([{ "text": format!("Frost {MARKUP}"), "sources": episodes, "confidence": 0.7 }]);
    model.will([Turn::Tell(proposal.to_string()), Turn::Say(MARKUP)]);
    laptop.ok(&["process", "run", "--now"]);
    laptop.ok(&["ask", "--conversation", "garden", "What now?"]);
    for text in [MARKUP, "I feel curious"] {
        laptop.ok(&["identity", "process", text]);
    }
    let boiler = laptop.remember(&format!("The boiler says {MARKUP}"));
    laptop.ok(&["belief", "add", "It needs a service", "--from", &boiler]);
    let dentist = laptop.remember("Dentist on Monday");
    settle(&[&laptop, &desktop]);
    laptop.ok(&["edit", &dentist, "Dentist on Tuesday"]);
    desktop.ok(&["edit", &dentist, "Dentist on Friday"]);
    desktop.add_job(
        "backup",
        &["--cron", "@yearly", "--on", "laptop"],
        &format!("echo \"{MARKUP}\""),
    );
    settle(&[&laptop, &desktop]);

    let _site = laptop.serve();
    let page = laptop.field(&["dashboard"], "page");
    let mut driver = laptop.outside(node);
    driver.arg(source("tests/clients/dashboard.mjs")).arg(chromium).env("PATH", "/usr/bin:/bin");
    Ran::of(driver.args([env!("CARGO_BIN_EXE_meshnode"), &page, MARKUP]), b"").expect(0);

    assert_eq!(laptop.json(&["conflicts"]), json!([]));
    assert_eq!(laptop.json(&["history", &boiler])[2]["written_by"], "dashboard");
    assert_eq!(laptop.field(&["show", &boiler], "text"), "The boiler is quiet");
}

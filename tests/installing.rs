//! What an installation brings besides the program: the name `node`, completions and man pages.

use std::{fs, io::Write, os::unix::fs::symlink, process::Stdio};

use serde_json::json;

use crate::{
    outside,
    world::{BINARY, Device, Ran, World},
};

#[test]
fn called_node_it_syncs_and_verifies_and_gives_that_name() {
    let world = World::new();
    #[cfg(feature = "node-command")]
    let program = env!("CARGO_BIN_EXE_node");
    #[cfg(not(feature = "node-command"))]
    let program = BINARY;
    symlink(program, world.path("node")).unwrap();
    let node = |device: &Device, args: &[&str]| {
        Ran::of(device.outside(world.path("node")).args(args), b"")
    };
    let nobody = world.device("nobody");
    assert!(node(&nobody, &["list"]).expect(1).err.contains("`node init"));
    for args in [&["--help"][..], &["daemon", "run", "--help"]] {
        let help = node(&nobody, args).expect(0).out;
        assert!(help.contains("Usage: node ") && !help.contains("  meshnode "), "{help}");
    }
    for args in ["init", "status", "bond show", "anxiety", "daemon status", "invite --folder spare"]
    {
        let said = node(&nobody, &Vec::from_iter(args.split(' '))).expect(0).out;
        assert!(said.contains("node ") && !said.contains("meshnode "), "{said}");
    }

    let (laptop, desktop) = world.pair();
    let event = laptop.field(&["remember", "The gate squeaks"], "event");
    node(&laptop, &["sync", "push"]).expect(0);
    node(&desktop, &["sync", "pull"]).expect(0);
    assert_eq!(node(&desktop, &["--json", "verify", &event]).expect(0).json()["ok"], true);
}

#[test]
fn bash_completes_a_command_and_each_has_a_man_page() {
    let world = World::new();
    let Some(bash) = outside::program("bash") else { return };
    let nobody = world.device("nobody");
    world.file("completions", nobody.ok(&["completions", "bash"]));
    let typed = ". ./completions; COMP_WORDS=(meshnode job app); COMP_CWORD=2; \
        _meshnode meshnode app job; echo $COMPREPLY";
    assert_eq!(Ran::of(nobody.outside(bash).args(["-c", typed]), b"").expect(0).out, "approve\n");

    nobody.ok(&["man", "man/man1"]);
    let page = |name| fs::read_to_string(world.path("man/man1").join(name)).unwrap();
    assert!(page("meshnode.1").contains("meshnode\\-remember(1)"));
    assert!(page("meshnode-job-add.1").contains("cron"));
    assert!(nobody.fails(&["man", "completions/man1"]).contains("completions/man1"));
}

#[test]
fn a_server_whose_program_was_upgraded_still_knows_where_that_is() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let program = folder.path().canonicalize().unwrap().join("meshnode");
    fs::hard_link(BINARY, &program).unwrap();
    let mut call = laptop.outside(&program);
    let mut server = call.arg("call").stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    fs::remove_file(&program).and_then(|()| fs::hard_link(BINARY, &program)).unwrap();
    let job = json!({ "name": "tidy", "cron": "@daily", "task": "Tidy" });
    writeln!(server.stdin.take().unwrap(), "{}", json!({ "operation": "job_add", "input": job }))
        .unwrap();
    server.wait().unwrap();
    let shown = laptop.ok(&["job", "show", "tidy"]);
    assert!(shown.contains(&format!("{} --yes", program.display())), "{shown}");
}

//! The main job: two devices, one verified memory.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::{
    outside,
    world::{Ran, World, contains, conversation, files_in, settle},
};

#[test]
fn an_import_reaches_a_second_device_verified_and_is_nowhere_in_the_clear() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let desktop = world.device("desktop");
    assert_eq!(
        laptop.json(&["import", world.file("turns.jsonl", conversation(2760))])["imported"],
        2760
    );
    desktop.join(&laptop);

    let found = &desktop.json(&["search", "which shelf1234?"])[0];
    assert_eq!((&found["ref"], &found["kind"]), (&"r1234".into(), &"note".into()));
    let verdict = desktop.json(&["verify", found["id"].as_str().unwrap()]);
    assert_eq!(
        (&verdict["ok"], &verdict["state"], &verdict["envelope"]["device"]),
        (&true.into(), &"matches".into(), &"laptop".into())
    );
    assert_eq!(verdict["envelope"]["body"]["payload"]["fields"]["text"], found["text"]);
    assert_eq!(
        [desktop.root(), desktop.field(&["replay"], "state_root")],
        [laptop.root(), laptop.root()]
    );

    for file in ["laptop", "desktop", "folder"]
        .iter()
        .flat_map(|directory| files_in(&world.path(directory)))
    {
        let bytes = fs::read(&file).unwrap();
        assert!(
            !["marmalade", "on shelf", "laptop"].iter().any(|word| contains(&bytes, word)),
            "{file:?}"
        );
    }
    let mode = |path: &std::path::Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!([mode(&desktop.home), mode(&desktop.home.join("device.key"))], [0o700, 0o600]);
}

#[test]
fn an_exported_proof_verifies_with_no_home_and_a_redacted_one_holds_no_content() {
    let world = World::new();
    let (_laptop, desktop) = world.pair();
    let stranger = world.device("stranger");
    let id = desktop.remember("The code is 4471");
    let household = desktop.field(&["status"], "household");
    desktop.ok(&["verify", &id, "--export", "full.proof"]);
    desktop.ok(&["verify", &id, "--export", "redacted.proof", "--redact"]);
    let check = |file, household| {
        stranger.run(&["verify", "--proof", file, "--household", household, "--json"])
    };

    assert_eq!(
        check("full.proof", &household).expect(0).json()["envelope"]["body"]["payload"]["fields"]["text"],
        "The code is 4471"
    );
    let redacted = &check("redacted.proof", &household).expect(0).json()["envelope"];
    assert_eq!(
        (&redacted["device"], &redacted["rule"]),
        (&"desktop".into(), &"memory.create".into())
    );
    assert!(
        redacted["body"].is_null()
            && !contains(&fs::read(world.path("redacted.proof")).unwrap(), "4471")
    );

    let mut altered = fs::read(world.path("full.proof")).unwrap();
    let digit = altered.windows(4).position(|window| window == b"4471").unwrap();
    altered[digit] = b'5';
    assert_eq!(
        check(world.file("altered.proof", altered), &household).expect(1).json()["ok"],
        false
    );
    let other = "0".repeat(64);
    assert!(check("full.proof", &other).expect(1).err.contains("another household"));
    assert!(!stranger.home.exists());
    desktop.ok(&["verify", &id, "--export", "full.proof"]);
    assert!(
        desktop
            .fails(&["verify", &id, "--export", "desktop/device.key"])
            .contains("is not a proof")
    );
}

#[test]
fn the_age_program_opens_a_seed_with_the_devices_key() {
    let Some(age) = outside::program("age") else { return };
    if !Ran::of(std::process::Command::new(age.with_file_name("age-keygen")).arg("-h"), b"")
        .err
        .contains("-pq")
    {
        return outside::skip("age is older than 1.3");
    }
    let world = World::new();
    let (laptop, desktop) = world.pair();
    laptop.remember("Read me with age");
    laptop.ok(&["sync"]);
    let opened = files_in(&world.path("folder")).into_iter().map(|seed| {
        let output = desktop
            .outside(&age)
            .args(["--decrypt", "-i", "desktop/device.key"])
            .arg(seed)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        zstd::decode_all(&*output.stdout).unwrap()
    });
    assert_eq!(opened.filter(|plain| contains(plain, "Read me with age")).count(), 1);
}

#[test]
fn the_demo_runs_and_leaves_nothing_behind() {
    let world = World::new();
    let nobody = world.device("nobody");
    fs::create_dir(world.path("tmp")).unwrap();
    let mut demo = nobody.command(&["demo", world.file("turns.jsonl", conversation(50))]);
    let out = Ran::of(demo.env("TMPDIR", world.path("tmp")), b"").expect(0).out;
    assert!(
        ["Imported 50 memories", "it is damaged", "Done."].iter().all(|said| out.contains(said)),
        "{out}"
    );
    assert!(files_in(&world.path("tmp")).is_empty() && !nobody.home.exists());
    assert_eq!(nobody.json(&["demo"])["ok"], true);
    assert!(nobody.fails(&["demo", "missing.jsonl"]).contains("missing.jsonl"));
}

#[test]
fn backends_bridge_each_other_and_a_missing_one_stops_only_itself() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    let server = world.device("server");
    server.join(&laptop);
    server.ok(&["sync", "remove-backend", "folder"]);
    for device in [&server, &desktop] {
        device.ok(&["sync", "add-backend", "folder", "stick"]);
    }
    server.remember("by way of the desktop");
    settle(&[&server, &desktop, &laptop]);

    fs::rename(world.path("stick"), world.path("unplugged")).unwrap();
    desktop.remember("still travels");
    assert!(desktop.fails(&["sync"]).contains("stick is missing, or its disk is not mounted"));
    laptop.ok(&["sync", "pull"]);
    assert_eq!(laptop.texts(), ["by way of the desktop", "still travels"]);
    assert!(laptop.fails(&["sync", "add-backend", "folder", "."]).contains("one inside the other"));
}

#[test]
fn a_verifier_written_from_the_docs_alone_agrees() {
    let Some(python) = outside::python_with("blake3, cbor2") else { return };
    let world = World::new();
    let (_laptop, desktop) = world.pair();
    let id = desktop.remember("checked twice");
    let household = desktop.field(&["status"], "household");
    desktop.ok(&["verify", &id, "--export", "full"]);
    desktop.ok(&["verify", &id, "--export", "redacted", "--redact"]);
    let verify_for = |household: &str, files: &[String]| {
        let script =
            concat!(env!("CARGO_MANIFEST_DIR"), "/../simulations/verifier/verify_proof.py");
        Ran::of(desktop.outside(&python).args([script, household]).args(files), b"")
    };
    let verify = |files: &[String]| verify_for(&household, files);
    assert_eq!(
        verify(&["full".into(), "redacted".into()]).expect(0).out,
        "ok desktop memory.create\n".repeat(2)
    );

    let whole = fs::read(world.path("full")).unwrap();
    let alter = |index: usize| {
        let mut bytes = whole.clone();
        bytes[index] ^= 1;
        world.file(&format!("altered{index}"), bytes).to_owned()
    };
    let altered: Vec<_> = (0..whole.len()).step_by(61).map(alter).collect();
    assert_eq!(
        verify(&altered).expect(1).out.lines().filter(|line| line.starts_with("bad: ")).count(),
        altered.len()
    );

    let vectors: serde_json::Value =
        serde_json::from_str(include_str!("../proto/vectors.json")).unwrap();
    let check = |hex: &serde_json::Value| {
        let bytes = data_encoding::HEXLOWER.decode(hex.as_str().unwrap().as_bytes()).unwrap();
        verify_for(
            vectors["household"].as_str().unwrap(),
            &[world.file("vector", bytes).to_owned()],
        )
    };
    check(&vectors["cbor"]["proof"]).expect(0);
    for (fault, proof) in vectors["refused proofs"].as_object().unwrap() {
        assert!(check(proof).out.starts_with("bad: "), "{fault}");
    }
}

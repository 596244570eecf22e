//! Git remotes, and folders under a daemon.

use std::{fs, thread};

use crate::{
    outside,
    running::{TCP, converge, eventually},
    world::{BINARY, Device, Ran, World, contains, files_in, settle},
};

/// Lets `devices` run git, and makes the bare repository `remote.git`.
pub fn with_git<const N: usize>(devices: [&mut Device; N]) -> Option<()> {
    let git = outside::program("git")?;
    Ran::of(devices[0].outside(&git).args(["init", "--bare", "remote.git"]), b"").expect(0);
    devices
        .into_iter()
        .for_each(|device| device.environment.push(("PATH", git.with_file_name(""))));
    Some(())
}

#[test]
fn a_bare_git_repository_carries_concurrent_pushes() {
    let world = World::new();
    let (mut laptop, mut desktop) = world.pair();
    let Some(()) = with_git([&mut laptop, &mut desktop]) else { return };
    // Settings that would sign commits with a missing key, and mangle or ignore the files.
    world.file(
        ".gitconfig",
        "[commit]\ngpgsign = true\n[core]\nautocrlf = true\nexcludesFile = ~/ignored\n",
    );
    world.file("ignored", "*\n");
    assert!(
        laptop
            .fails(&["sync", "add-backend", "git", "--", "--upload-pack=touch planted"])
            .contains("git failed")
    );
    for device in [&laptop, &desktop] {
        device.ok(&["sync", "remove-backend", "folder"]);
        device.ok(&["sync", "add-backend", "git", "remote.git"]);
    }
    thread::scope(|scope| {
        for device in [&laptop, &desktop] {
            scope.spawn(move || {
                for n in 0..8 {
                    device.remember(&format!("marmalade {n} from {}", device.name));
                    assert_eq!(device.run(&["sync"]).expect(0).err, "");
                }
            });
        }
    });
    settle(&[&laptop, &desktop]);
    assert_eq!(laptop.texts().len(), 16);
    assert!(
        files_in(&world.path("remote.git"))
            .iter()
            .all(|file| !contains(&fs::read(file).unwrap(), "marmalade"))
    );
    assert!(
        !world.path("planted").exists()
            && files_in(&laptop.home).iter().all(|file| !file.ends_with("planted"))
    );

    // A branch that git refuses to check out stops nothing.
    let plant = r#"cd remote.git; blob=$(git hash-object -w --stdin </dev/null)
        tree=$(printf '100644 blob %s\t.git\n' $blob | git mktree)
        git branch meshnode/0000000000000000 $(git -c user.name=x -c user.email=x commit-tree -m x $tree)"#;
    Ran::of(laptop.outside("/bin/sh").args(["-ec", plant]), b"").expect(0);
    assert_eq!(
        [(); 2].map(|()| laptop.run(&["sync"]).expect(0).err.contains("0000000000000000/branch")),
        [true, false]
    );

    // A push that fails is still owed, and an emptied remote is filled again.
    fs::rename(world.path("remote.git"), world.path("away.git")).unwrap();
    laptop.remember("while it was away");
    assert!(laptop.fails(&["sync"]).contains("git failed"));
    with_git([&mut laptop]).unwrap();
    settle(&[&laptop, &desktop]);

    let mut restored = world.device("restored");
    restored.environment.clone_from(&laptop.environment);
    restored.ok(&["restore", "--git", "remote.git", "--phrase-file", "laptop.phrase"]);
    assert_eq!(restored.texts().len(), 17);
}

#[test]
fn a_daemon_bridges_a_folder_git_and_the_network() {
    let world = World::new();
    let (mut server, by_folder) = world.pair();
    let mut by_git = world.device("by-git");
    let by_network = world.device("by-network");
    by_git.join(&server);
    let Some(()) = with_git([&mut server, &mut by_git]) else { return };
    by_git.ok(&["sync", "remove-backend", "folder"]);
    // These two write first, since they would otherwise learn the daemon's address and use that.
    for device in [&server, &by_git] {
        device.ok(&["sync", "add-backend", "git", "remote.git"]);
    }
    server.ok(&["sync"]);
    for device in [&by_folder, &by_git] {
        device.remember(device.name);
        device.ok(&["sync"]);
    }
    world.file("laptop/config.toml", "rescan = '1s'");
    let daemon = server.daemon(TCP);
    by_network.join_live(&server);
    by_network.remember("by-network");
    eventually(&[&server], || {
        by_network.json(&["sync"]).is_object() && by_network.texts().len() == 3
    });
    server.ok(&["daemon", "stop"]);
    drop(daemon);
    for device in [&by_folder, &by_git] {
        device.ok(&["sync"]);
        assert_eq!(device.texts(), by_network.texts());
    }
}

#[test]
fn a_daemon_notices_a_folders_news_and_reports_its_absence() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    // It would not look again by itself within this test.
    world.file("laptop/config.toml", "rescan = '1h'");
    let _daemon = laptop.daemon(TCP);
    // A device that only pushes never learns where the daemon listens.
    for count in 1..=2 {
        desktop.remember(&format!("watched for, {count}"));
        desktop.ok(&["sync", "push"]);
        converge(&[&laptop], count);
    }
    fs::rename(world.path("folder"), world.path("unplugged")).unwrap();
    laptop.remember("while it was out");
    let problems = || laptop.json(&["daemon", "status"])["problems"].to_string();
    eventually(&[&laptop], || problems().contains("is missing, or its disk is not mounted"));
    fs::rename(world.path("unplugged"), world.path("folder")).unwrap();
    eventually(&[&laptop], || {
        problems() == "{}" && laptop.json(&["sync", "status"])["backends"][0]["unpushed"] == 0
    });
}

#[test]
fn an_empty_mount_point_is_not_taken_for_an_empty_folder() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let script = r#"mkdir stick; mount -t tmpfs tmpfs stick; "$M" sync add-backend folder stick; "$M" sync; umount stick; "$M" sync"#;
    let Some(ran) = outside::with_own_mounts(laptop.outside("unshare").env("M", BINARY), script)
    else {
        return;
    };
    assert!(ran.expect(1).err.contains("is not mounted"));
    assert!(files_in(&world.path("stick")).is_empty());
}

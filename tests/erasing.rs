//! After an erase, not even a holder of every key finds the text.

use std::{
    fs,
    io::Read,
    path::{Path, PathBuf},
};

use aes::cipher::{BlockModeDecrypt, KeyIvInit, block_padding::NoPadding};

use crate::{
    backends::with_git,
    running::{TCP, eventually},
    world::{Device, World, contains, conversation, files_in, settle},
};

fn key_lines(device: &Device) -> Vec<String> {
    fs::read_to_string(device.home.join("device.key")).unwrap().lines().map(str::to_owned).collect()
}

/// The plain text of each file below `folder` that one of `device`'s keys opens.
pub fn seeds_open_to(device: &Device, folder: &Path) -> Vec<Vec<u8>> {
    let keys: Vec<age::pq::Identity> =
        key_lines(device).iter().filter_map(|line| line.parse().ok()).collect();
    let open = |file: &PathBuf| {
        let sealed = age::Decryptor::new(fs::File::open(file).ok()?).ok()?;
        let mut plain = Vec::new();
        let read = zstd::Decoder::new(sealed.decrypt(keys.iter().map(|key| key as _)).ok()?)
            .unwrap()
            .read_to_end(&mut plain);
        // A daemon may still be writing a draft.
        assert!(read.is_ok() || file.extension() == Some("tmp".as_ref()), "{read:?}");
        Some(plain)
    };
    files_in(folder).iter().filter_map(open).collect()
}

/// Every page of the database and its write-ahead log, free and stale ones too, decrypted.
fn pages(device: &Device) -> Vec<u8> {
    const PAGE: usize = 4096;
    // SQLCipher ends each page with its IV and a 32-byte HMAC, and starts the first with a salt.
    const IV: usize = PAGE - 48;
    let key = key_lines(device)
        .iter()
        .find_map(|line| line.strip_prefix("# database key: ").map(str::to_owned))
        .unwrap();
    let key = data_encoding::HEXLOWER.decode(key.as_bytes()).unwrap();
    let [database, log] =
        ["log.db", "log.db-wal"].map(|name| fs::read(device.home.join(name)).unwrap_or_default());
    let frames =
        log.get(32..).unwrap_or_default().chunks_exact(24 + PAGE).map(|frame| &frame[24..]);
    let decrypt = |page: &[u8]| {
        let cipher =
            cbc::Decryptor::<aes::Aes256>::new_from_slices(&key, &page[IV..IV + 16]).unwrap();
        cipher.decrypt_padded::<NoPadding>(&mut page[..IV].to_vec()).unwrap().to_vec()
    };
    database.chunks_exact(PAGE).chain(frames).flat_map(decrypt).collect()
}

#[test]
fn an_erased_text_is_in_no_page_index_log_or_seed() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    // With a daemon holding it open, the write-ahead log outlives each command.
    let _daemon = desktop.daemon(TCP);
    let words = ["xqzvkwyj", "7731zzkq", "qqtagqq"];
    let id = laptop
        .field(&["remember", &format!("The {} is hidden", words[0]), "--tag", words[2]], "id");
    laptop.ok(&["import", world.file("turns.jsonl", conversation(2000))]);
    laptop.ok(&["edit", &id, &format!("{} ", words[1]).repeat(2000)]);
    laptop.ok(&["forget", &id]);
    laptop.ok(&["recover", &id]);
    let places = |word: &str| {
        let seeds = seeds_open_to(&laptop, &world.path("folder"));
        // The index holds a word's hash.
        let hash = xxhash_rust::xxh3::xxh3_64(word.as_bytes()).to_le_bytes();
        let is_indexed = |bytes: &[u8]| bytes.windows(8).any(|window| window == hash);
        let all = [pages(&laptop), pages(&desktop)].into_iter().chain(seeds);
        all.map(|bytes| usize::from(contains(&bytes, word)) + usize::from(is_indexed(&bytes)))
            .sum::<usize>()
    };
    eventually(&[&desktop], || {
        laptop.json(&["sync"]).is_object()
            && words.iter().zip([4, 6, 6]).all(|(word, least)| places(word) >= least)
    });

    laptop.run(&["erase", &id]).expect(2);
    assert!(laptop.ok(&["erase", &id, "--yes"]).contains("Git history, old vaults"));
    eventually(&[&desktop], || {
        laptop.json(&["erase", &id])["heard"] == serde_json::json!(["desktop", "laptop"])
    });
    eventually(&[&desktop], || words.iter().all(|word| places(word) == 0));
    for device in [&laptop, &desktop] {
        assert!(device.fails(&["show", &id]).contains("was erased"));
        assert_eq!(
            (device.json(&["verify"])["ok"].clone(), device.json(&["verify", &id])["ok"].clone()),
            (true.into(), true.into())
        );
    }
}

/// How many age files the database's pages hold. A sealed body is one.
fn count_age_files(device: &Device) -> usize {
    String::from_utf8_lossy(&pages(device)).matches("age-encryption.org/v1").count()
}

#[test]
fn another_device_s_erase_stays_sealed_until_the_phrase_drops_it() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    world.founder("other");
    let id = laptop.remember("doomed");
    settle(&[&laptop, &desktop]);
    let age_files = count_age_files(&desktop);
    assert_eq!(laptop.json(&["erase", &id, "--yes"])["not_heard"][0], "desktop");
    settle(&[&desktop, &laptop]);
    assert!(!contains(&pages(&desktop), "doomed"));
    assert!(count_age_files(&desktop) > age_files);
    assert_eq!(desktop.json(&["status"])["warnings"], serde_json::json!([]));

    // Nothing that a thief could run on this device destroys it.
    desktop.ok(&["erase", &id]);
    assert!(desktop.run(&["erase", "--confirm"]).expect(2).err.contains("--phrase-file"));
    desktop.fails(&["erase", "--confirm", "--phrase-file", "other.phrase"]);
    assert_eq!(desktop.column(&["erase", "--held"], "id"), [id]);

    assert_eq!(
        desktop.json(&["erase", "--confirm", "--phrase-file", "laptop.phrase"])["erased"],
        1
    );
    assert!(desktop.column(&["erase", "--held"], "id").is_empty());
    assert!(count_age_files(&desktop) <= age_files);
}

#[test]
fn a_sealed_erase_goes_after_a_week_and_not_when_the_clock_leaps() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    let id = laptop.remember("doomed");
    settle(&[&laptop, &desktop]);
    laptop.ok(&["erase", &id, "--yes"]);
    for (clock, held) in [("+0d", 1), ("+6d", 1), ("+10y", 1), ("+0d", 1), ("+8d", 0)] {
        let Some(synced) = desktop.at(clock, &["sync"]) else { return };
        synced.expect(0);
        assert_eq!(desktop.column(&["erase", "--held"], "id").len(), held, "at {clock}");
    }
}

#[test]
fn an_erase_that_a_format_2_home_held_back_is_sealed_by_the_migration() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    let id = laptop.remember("held back");
    settle(&[&laptop, &desktop]);
    laptop.database().execute_batch("CREATE TABLE former AS SELECT n, body FROM events").unwrap();
    let erase = desktop.field(&["erase", &id, "--yes"], "event");
    settle(&[&laptop, &desktop]);
    let as_format_2_left_it = "
        UPDATE events SET body = former.body FROM former WHERE former.n = events.n;
        DROP TABLE former;
        DROP TABLE sealed_bodies;
        ALTER TABLE erasures RENAME COLUMN restarted TO rationed;
        PRAGMA user_version = 0";
    laptop.database().execute_batch(as_format_2_left_it).unwrap();
    world.file("laptop/format", "meshnode home 2\n");
    assert!(contains(&pages(&laptop), "held back"));

    assert_eq!(laptop.column(&["erase", "--held"], "id"), [id]);
    assert!(!contains(&pages(&laptop), "held back"));
    laptop.ok(&["device", "remove", "desktop", "--undo", &erase, "--phrase-file", "laptop.phrase"]);
    assert_eq!(laptop.texts(), ["held back"]);
}

/// Whether `device`'s keys open `text` in any file or git object below `folder` in its home.
fn can_read_in(device: &Device, folder: &str, text: &str) -> bool {
    let folder = device.home.join(folder);
    let objects = tempfile::TempDir::new().unwrap();
    for mirror in fs::read_dir(&folder).unwrap() {
        let repository = mirror.unwrap().path().join("repository");
        if !repository.exists() {
            continue;
        }
        let git = |args: &[&str]| {
            let mut git = device.outside("git");
            let output = git.arg("--git-dir").arg(&repository).args(args).output().unwrap();
            assert!(output.status.success(), "{output:?}");
            output.stdout
        };
        let listed = git(&["cat-file", "--batch-all-objects", "--batch-check"]);
        for line in String::from_utf8(listed).unwrap().lines().filter(|line| line.contains("blob"))
        {
            let hash = line.split(' ').next().unwrap();
            fs::write(objects.path().join(hash), git(&["cat-file", "blob", hash])).unwrap();
        }
    }
    let opened = [seeds_open_to(device, &folder), seeds_open_to(device, objects.path())];
    opened.concat().iter().any(|plain| contains(plain, text))
}

#[test]
fn the_git_mirror_lets_go_after_the_week_also_of_a_late_device_s_seeds() {
    let world = World::new();
    let (mut laptop, mut desktop) = world.pair();
    let Some(()) = with_git([&mut laptop, &mut desktop]) else { return };
    for device in [&laptop, &desktop] {
        device.ok(&["sync", "remove-backend", "folder"]);
        device.ok(&["sync", "add-backend", "git", "remote.git"]);
    }
    let first = laptop.remember("xqzvkwyj");
    let second = laptop.remember("7731zzkq");
    settle(&[&laptop, &desktop]);
    laptop.ok(&["erase", &first, "--yes"]);
    settle(&[&desktop, &laptop]);
    assert!(can_read_in(&laptop, "git", "xqzvkwyj"));
    for device in [&laptop, &desktop] {
        let Some(synced) = device.at("+8d", &["sync"]) else { return };
        synced.expect(0);
        assert!(!can_read_in(device, "git", "xqzvkwyj"));
        assert!(can_read_in(device, "git", "7731zzkq"));
    }

    // This time the desktop hears only after the laptop has ended the week.
    laptop.ok(&["erase", &second, "--yes"]);
    laptop.ok(&["erase", "--confirm", "--context", "work"]);
    laptop.remember("still syncing");
    settle(&[&desktop, &laptop]);
    assert!(!can_read_in(&laptop, "git", "7731zzkq"));
    assert_eq!(desktop.texts(), ["still syncing"]);
}

#[test]
fn the_mirror_of_a_vault_remote_lets_go_though_the_remote_keeps_its_old_vaults() {
    let world = World::new();
    let mut laptop = world.founder("laptop");
    let Some(()) = with_git([&mut laptop]) else { return };
    laptop.ok(&["sync", "vault", "add-backend", "git", "remote.git"]);
    let id = laptop.remember("xqzvkwyj");
    laptop.ok(&["sync", "vault", "push"]);
    laptop.ok(&["erase", &id, "--yes"]);
    assert!(can_read_in(&laptop, "git", "xqzvkwyj"));
    for _ in 0..2 {
        let Some(pushed) = laptop.at("+8d", &["sync", "vault", "push"]) else { return };
        pushed.expect(0);
        assert!(!can_read_in(&laptop, "git", "xqzvkwyj"));
    }
}

#[test]
fn kept_vaults_let_go_after_the_week_and_are_still_a_backup() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let server = world.device("server");
    let daemon = laptop.daemon(TCP);
    server.join_live(&laptop);
    let keeper = server.daemon(TCP);
    laptop.ok(&["sync", "vault", "add-backend", "device", "server"]);
    let id = laptop.remember("xqzvkwyj");
    laptop.remember("kept");
    eventually(&[&laptop, &server], || laptop.run(&["sync", "vault", "push"]).code == Some(0));
    laptop.ok(&["erase", &id, "--yes"]);
    eventually(&[&laptop, &server], || server.column(&["erase", "--held"], "id").len() == 1);
    drop((daemon, keeper));
    assert!(can_read_in(&server, "vaults", "xqzvkwyj"));

    let Some(_) = server.at("+8d", &["sync"]) else { return };
    assert!(!can_read_in(&server, "vaults", "xqzvkwyj"));
    let restored = world.device("restored");
    restored.ok(&["restore", "server/vaults", "--phrase-file", "laptop.phrase"]);
    assert_eq!(restored.texts(), ["kept"]);
}

#[test]
fn a_row_that_moved_between_pages_leaves_no_copy() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let word = |n: usize| format!("zq{n:05}x");
    let line = |n| format!("{{\"text\": \"{} {}\"}}\n", word(n), "pad ".repeat(n * 37 % 300));
    laptop.ok(&["import", world.file("padded.jsonl", String::from_iter((0..400).map(line)))]);
    let mut ids = laptop.column(&["list", "--limit", "400"], "id");
    ids.reverse();
    // Opening a memory makes its row grow, which moves its neighbours.
    let moved = (0..400).find_map(|n| {
        laptop.ok(&["show", &ids[n * 73 % 400]]);
        let plain = String::from_utf8_lossy(&pages(&laptop)).into_owned();
        let numbers =
            plain.split("zq").filter_map(|rest| rest.get(..6)?.strip_suffix('x')?.parse().ok());
        let mut numbers: Vec<usize> = numbers.collect();
        numbers.sort();
        // One copy is its event's, and one its state's.
        numbers.windows(3).find(|three| three[0] == three[2]).map(|three| three[0])
    });
    laptop.ok(&["erase", &ids[moved.unwrap()], "--yes"]);
    assert!(!contains(&pages(&laptop), &word(moved.unwrap())));
}

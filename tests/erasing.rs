//! After an erase, not even a holder of every key finds the text.

use std::{
    fs,
    io::Read,
    path::{Path, PathBuf},
};

use aes::cipher::{BlockModeDecrypt, KeyIvInit, block_padding::NoPadding};

use crate::{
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

#[test]
fn a_burst_is_held_back_until_the_owner_confirms_it() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    let ids: Vec<_> = (0..22).map(|n| laptop.remember(&format!("doomed{n}"))).collect();
    settle(&[&laptop, &desktop]);
    for id in &ids {
        assert_eq!(laptop.json(&["erase", id, "--yes"])["not_heard"][0], "desktop");
    }
    settle(&[&desktop, &laptop]);
    assert!(
        desktop.texts().is_empty()
            && contains(&pages(&desktop), "doomed21")
            && !contains(&pages(&desktop), "doomed19")
    );
    assert!(
        !desktop.ok(&["history", &ids[21]]).contains("doomed")
            && !desktop.ok(&["verify", &ids[21]]).contains("doomed")
    );
    assert_eq!(desktop.json(&["erase", "--confirm"])["erased"], 2);
    assert!(
        [pages(&desktop)]
            .iter()
            .chain(&seeds_open_to(&desktop, &world.path("folder")))
            .all(|bytes| !contains(bytes, "doomed"))
    );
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

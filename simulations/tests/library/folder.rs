//! A folder that loses, delays, damages and adds files.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use age::pq::Recipient;
use meshnode_mesh::seed::{Head, SeedWriter};
use meshnode_proto::{
    SigningKey, Time, VERSION,
    sync::{Hello, Message, Replica},
};
use meshnode_simulations::{Device, Household, assert_same_state};
use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};

use crate::{household, protocol::remember_many};

fn plant(folder: &Path, bytes: &[u8]) {
    fs::create_dir_all(folder.join("0000000000000000")).unwrap();
    fs::write(folder.join(format!("0000000000000000/{}.seed", bytes.len())), bytes).unwrap();
}

/// Plants a seed of all that `device` holds, signed by `signer` in place of the device.
pub fn write_seed(
    device: &mut Device,
    folder: &Path,
    recipients: &[String],
    signer: Option<SigningKey>,
) {
    let membership = device.store.membership().unwrap();
    let household = membership.household();
    let events = device.events();
    let ends = events.iter().map(|event| event.id()).collect();
    let head =
        Head { version: VERSION, household, writer: device.id(), time: Time(0), held: 0, ends };
    let recipients: Vec<Recipient> =
        recipients.iter().map(|recipient| recipient.parse().unwrap()).collect();
    let mut seed = SeedWriter::new(
        Vec::new(),
        &recipients,
        signer.unwrap_or(device.store.key().signing()),
        &head,
    )
    .unwrap();
    seed.write(&Message::Hello(Hello {
        household,
        certificates: membership.certificates().cloned().collect(),
    }))
    .unwrap();
    seed.write(&Message::Events(events)).unwrap();
    plant(folder, &seed.finish().unwrap());
}

fn problems(device: &mut Device) -> Vec<String> {
    device.pull().troubles.into_iter().map(|trouble| trouble.problem).collect()
}

/// Has `device` write and push, and returns the one new seed.
fn one_seed(household: &Household, device: &mut Device, text: &str) -> PathBuf {
    let before = household.files();
    device.remember(text);
    device.push();
    household.files().into_iter().find(|file| !before.contains(file)).unwrap()
}

#[test]
fn a_flipped_byte_anywhere_is_reported_once_and_the_rest_sync() {
    let (household, [mut a, mut b, mut c]) = household();
    let seed = one_seed(&household, &mut a, "in the damaged seed");
    one_seed(&household, &mut c, "in a good seed");
    let whole = fs::read(&seed).unwrap();
    let own_stanza_or_content = |device: &mut Device, index: usize| {
        let mut bytes = whole.clone();
        bytes[index] ^= 1;
        // Its time stamp must differ from the last one's.
        fs::write(&seed, bytes).unwrap();
        fs::File::open(&seed)
            .unwrap()
            .set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(index as u64))
            .unwrap();
        problems(device)
    };
    assert_eq!(own_stanza_or_content(&mut b, 100), ["it is damaged"]);
    for index in (0..whole.len()).step_by(97) {
        assert_eq!(own_stanza_or_content(&mut b, index), [""; 0], "it was already reported");
    }
    assert_eq!(b.texts(), ["in a good seed"]);

    assert_eq!(a.push().repaired.len(), 1);
    assert_eq!(problems(&mut b), [""; 0]);
    assert_eq!(b.texts().len(), 2);
}

#[test]
fn a_partial_seed_is_read_once_it_is_whole() {
    let (household, [mut a, mut b]) = household();
    let seed = one_seed(&household, &mut a, "slow to arrive");
    let whole = fs::read(&seed).unwrap();
    for (length, expected) in
        [(0, &["it is cut short"][..]), (3000, &[]), (whole.len() - 1, &[]), (whole.len(), &[])]
    {
        assert!(b.texts().is_empty());
        fs::write(&seed, &whole[..length]).unwrap();
        assert_eq!(problems(&mut b), expected);
    }
    assert_eq!(b.texts(), ["slow to arrive"]);
}

#[test]
fn another_households_seed_is_reported_once_wherever_it_lies() {
    let (household, [mut a, mut b]) = household();
    let good = one_seed(&household, &mut a, "ours");
    let mut others = Household::new(2);
    let mut stranger = others.found("stranger");
    let foreign = one_seed(&others, &mut stranger, "theirs");
    fs::copy(&foreign, good.with_file_name(foreign.file_name().unwrap())).unwrap();
    assert_eq!(problems(&mut b), ["it belongs to another household"]);
    assert_eq!((problems(&mut b).len(), b.texts()), (0, vec!["ours".to_owned()]));
}

#[test]
fn encrypting_to_a_member_is_not_enough() {
    let (household, [mut a, mut b]) = household();
    a.remember("replayed by an outsider");
    write_seed(
        &mut a,
        &household.folder(),
        &[b.store.key().recipient()],
        Some(SigningKey::from_seed(&[9; 32])),
    );
    assert_eq!(problems(&mut b), ["it was altered after its writer signed it"]);
    assert!(b.texts().is_empty());
}

#[test]
fn seeds_that_expand_or_ramble_are_cut_off() {
    let (household, [_a, mut b]) = household();
    let recipient: Recipient = b.store.key().recipient().parse().unwrap();
    let sealed = |plain: &mut dyn FnMut(&mut dyn Write)| {
        let mut zstd = zstd::Encoder::new(Vec::new(), 1).unwrap();
        plain(&mut zstd);
        age::encrypt(&recipient, &zstd.finish().unwrap()).unwrap()
    };
    let bomb = sealed(&mut |out| (0..256).for_each(|_| out.write_all(&[0x7f; 1 << 20]).unwrap()));
    let newer =
        sealed(&mut |out| out.write_all(&[&[0, 0, 0, 2, 0x81, 2][..], &[0; 64]].concat()).unwrap());
    let endless_header = format!("age-encryption.org/v1\n{}", "-> x\n\n".repeat(1 << 20));
    for (bytes, problem) in [
        (bomb, "it expands past the size limit"),
        (newer, "it is in format 2, which needs a newer meshnode"),
        (endless_header.into_bytes(), "it is damaged"),
    ] {
        plant(&household.folder(), &bytes);
        assert_eq!(problems(&mut b), [problem]);
    }
}

#[test]
fn a_thousand_files_out_of_order_among_syncthings_own_give_the_same_state() {
    let (household, [mut a, mut b]) = household();
    // Every seed is kept as it was written, though the writer merges them away.
    let mut seeds: Vec<_> = (0..1000)
        .map(|n| {
            let seed = one_seed(&household, &mut a, &format!("memory {n}"));
            (seed.strip_prefix(household.folder()).unwrap().to_owned(), fs::read(&seed).unwrap())
        })
        .collect();
    assert!(household.files().len() <= 24, "{} files", household.files().len());

    b.folder = household.folder().with_file_name("elsewhere");
    let (name, bytes) = seeds[0].clone();
    for directory in [".stfolder".as_ref(), ".stversions".as_ref(), name.parent().unwrap()] {
        fs::create_dir_all(b.folder.join(directory)).unwrap();
    }
    for stray in [
        PathBuf::from(".stversions/old.seed"),
        PathBuf::from("notes.txt"),
        name.with_extension("sync-conflict-20270101-120000-ABCDEFG.seed"),
        name.with_file_name(".syncthing.next.seed.tmp"),
    ] {
        fs::write(b.folder.join(stray), &bytes[..100]).unwrap();
    }
    seeds.shuffle(&mut StdRng::seed_from_u64(1));
    for delivery in seeds.chunks(200) {
        delivery.iter().for_each(|(name, bytes)| fs::write(b.folder.join(name), bytes).unwrap());
        assert_eq!(problems(&mut b), [""; 0]);
    }
    assert_eq!(b.search("memory 999")[0], "memory 999");
    assert_same_state([&mut a, &mut b]);
}

#[test]
fn pulling_a_seed_twice_doubles_nothing_and_an_idle_folder_stays_as_it_is() {
    let (household, [mut a, mut b]) = household();
    let seed = one_seed(&household, &mut a, "once");
    assert_eq!(b.sync_folder().intake.added, 1);
    fs::copy(&seed, seed.with_file_name("copy.seed")).unwrap();
    assert_eq!(b.sync_folder().intake.added, 0);
    a.sync_folder();
    let files = household.files();
    for _ in 0..3 {
        a.sync_folder();
        b.sync_folder();
    }
    assert_eq!((household.files(), b.texts().len()), (files, 1));
}

#[test]
fn each_subfolder_is_a_whole_backup_and_a_missing_file_erases_nothing() {
    let (mut household, [mut a, mut b]) = household();
    remember_many(&mut a, 100, 100_000);
    a.push();
    let of_a = household.files();
    assert!(of_a.len() > 1);
    b.sync_folder();
    let mut c = household.admit(&mut b, "c");
    b.push();
    of_a.iter().for_each(|file| fs::remove_file(file).unwrap());
    b.pull();
    c.pull();
    assert_eq!(a.push().seeds, of_a.len());
    assert_same_state([&mut a, &mut b, &mut c]);
}

#[test]
fn a_restored_backup_reads_its_own_later_seeds_before_it_replaces_them() {
    let (mut household, [mut a]) = household();
    one_seed(&household, &mut a, "before the backup");
    let mut backup = household.copy(&a, "backup");
    one_seed(&household, &mut a, "after the backup");
    one_seed(&household, &mut backup, "after the restore");
    backup.sync_folder();
    assert_eq!(backup.texts().len(), 3);
    let mut b = household.admit(&mut backup, "b");
    backup.push();
    b.pull();
    assert_same_state([&mut backup, &mut b]);
}

#[test]
fn rot_that_leaves_the_time_stamp_alone_is_repaired_once_it_holds_someone_up() {
    let (household, [mut a, mut b]) = household();
    b.sync_folder();
    a.sync_folder();
    let seed = one_seed(&household, &mut a, "rotten");
    let mut bytes = fs::read(&seed).unwrap();
    let modified = seed.metadata().unwrap().modified().unwrap();
    bytes[5000] ^= 1;
    fs::write(&seed, bytes).unwrap();
    fs::File::open(&seed).unwrap().set_modified(modified).unwrap();
    assert_eq!((problems(&mut b).len(), a.push().repaired.len()), (1, 1));
    b.pull();
    assert_eq!(b.texts(), ["rotten"]);
}

#[test]
fn a_link_does_not_lead_out_of_the_folder() {
    let (household, [mut a]) = household();
    let outside = household.folder().with_file_name("outside");
    fs::create_dir(&outside).unwrap();
    std::os::unix::fs::symlink(&outside, household.folder().join(&a.id().to_string()[..16]))
        .unwrap();
    assert!(meshnode_mesh::Folder::new(&a.folder).push(&mut a.store, &mut |_, _| {}).is_err());
    assert_eq!(fs::read_dir(outside).unwrap().count(), 0);
}

#[test]
fn a_year_of_pushes_leaves_few_files() {
    let (household, [mut a]) = household();
    // Ten pushes a day, of a kilobyte each.
    let most = (0..3650).map(|_| {
        remember_many(&mut a, 1, 1000);
        a.push();
        household.files().len()
    });
    assert!(most.max() <= Some(26));
}

#[test]
fn a_damaged_seed_is_read_once_it_is_mended_though_its_time_is_the_same() {
    let (_household, [mut a, mut b]) = household();
    a.remember("mended");
    a.push();
    let subfolder = a.folder.join(&a.id().to_string()[..16]);
    let seed = fs::read_dir(subfolder).unwrap().map(|file| file.unwrap().path()).max().unwrap();
    let whole = fs::read(&seed).unwrap();
    let time = seed.metadata().unwrap().modified().unwrap();
    let deliver = |bytes: &[u8]| {
        fs::write(&seed, bytes).unwrap();
        fs::File::open(&seed).unwrap().set_modified(time).unwrap();
    };
    for at in [0, 200, whole.len() - 1] {
        let mut damaged = whole.clone();
        damaged[at] ^= 1;
        deliver(&damaged);
        assert_eq!((b.pull().troubles.len(), b.texts()), (usize::from(at == 0), vec![]));
    }
    deliver(&whole);
    b.pull();
    assert_eq!(b.texts(), ["mended"]);
}

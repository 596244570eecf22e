//! What carries the folder: it mirrors a device's subfolder to another device's copy, unreliably.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    time::{Duration, UNIX_EPOCH},
};

use meshnode_proto::{Domain, Time};

use crate::Device;

pub(super) fn files_in(directory: &Path) -> Vec<PathBuf> {
    fs::read_dir(directory).into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
}

/// Every file in a device's copy of the folder. One that has just arrived has yet to be read.
pub(super) fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let files = files_in(folder).into_iter().flat_map(|subfolder| files_in(&subfolder));
    files.map(|file| (file.clone(), fs::read(file).unwrap())).collect()
}

/// Where `owner`'s subfolder lies in the copy of the folder that belongs to `of`.
pub(super) fn subfolder(owner: &Device, of: &Device) -> PathBuf {
    of.folder.join(&owner.id().to_string()[..16])
}

/// A number that decides what becomes of `file`. age draws on the system's randomness, so this
/// uses only the parts of the name that a seed of the simulator fixes.
fn fate(file: &Path, seed: u64) -> usize {
    let name =
        |path: &Path, length| path.file_name().unwrap().as_encoded_bytes()[..length].to_vec();
    Domain::new("fate")
        .hash(&[&seed.to_be_bytes(), &name(file.parent().unwrap(), 16), &name(file, 10)])
        .index_key() as usize
}

/// Writes `bytes`, or by the `fate` of the file leaves it out, cuts it short or flips a bit.
fn deliver(file: &Path, mut bytes: Vec<u8>, fate: Option<usize>, now: Time) {
    let length = bytes.len();
    if let Some(fate) = fate
        && length > 0
    {
        // Half of the files arrive whole. Damage falls in a file's last 4,000 bytes.
        let at = length - 1 - fate / 6 % length.min(4000);
        match fate % 6 {
            0 => {
                let _ = fs::remove_file(file);
                return;
            }
            1 => bytes.truncate(at),
            2 => bytes[at] ^= 1,
            _ => {}
        }
    }
    if fs::read(file).is_ok_and(|there| there == bytes) {
        return;
    }
    fs::write(file, bytes).unwrap();
    fs::File::open(file)
        .unwrap()
        .set_modified(UNIX_EPOCH + Duration::from_millis(now.0 as u64))
        .unwrap();
}

/// Mirrors `from`'s own subfolder to `to`. `faults` is the seed of the damage on the way, if any.
pub(super) fn carry(from: &Device, to: &Device, faults: Option<u64>, now: Time) {
    let source = subfolder(from, from);
    let target = subfolder(from, to);
    fs::create_dir_all(&target).unwrap();
    let names: Vec<_> =
        files_in(&source).into_iter().map(|file| file.file_name().unwrap().to_owned()).collect();
    for gone in
        files_in(&target).iter().filter(|file| !names.iter().any(|name| file.ends_with(name)))
    {
        fs::remove_file(gone).unwrap();
    }
    for name in names {
        let file = target.join(&name);
        let bytes = fs::read(source.join(name)).unwrap();
        let fate = faults.map(|seed| fate(&file, seed));
        deliver(&file, bytes, fate, now);
    }
}

/// Loses and damages files where they lie.
pub(super) fn spoil(folder: &Path, seed: u64, now: Time) {
    for file in files_in(folder).iter().flat_map(|subfolder| files_in(subfolder)) {
        deliver(&file, fs::read(&file).unwrap(), Some(fate(&file, seed)), now);
    }
}

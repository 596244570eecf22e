//! Seed file names: `ORDER-SIZE-CHECKSUM-HOUSEHOLD.seed`.
//!
//! To age, a seed for another household, one written before this device joined, and one with a
//! flipped bit in its header all look alike. The name tells them apart. It is only a diagnosis:
//! nothing is trusted for its name.

use std::{fs::File, io, path::Path};

use meshnode_proto::{Digest, Domain, HouseholdId};

use crate::seed::SeedError;

pub(super) const SUFFIX: &str = ".seed";
const CHECKSUM_DIGITS: usize = 16;
const TAG_DIGITS: usize = 8;

fn checksum(hash: blake3::Hash) -> String {
    Digest(hash.into()).to_string()[..CHECKSUM_DIGITS].to_owned()
}

/// The part of a name that stands for the household. It differs from file to file, so that names
/// do not link a household's folders.
fn household_tag(household: HouseholdId, checksum: &str) -> String {
    let hash = Domain::new("seed name").hash(&[&household.0, checksum.as_bytes()]);
    hash.to_string()[..TAG_DIGITS].to_owned()
}

/// The name, less its suffix, for a file of this `size` and `hash`. Files are taken in `order`.
pub(super) fn stem(order: u64, size: u64, hash: blake3::Hash, household: HouseholdId) -> String {
    let checksum = checksum(hash);
    format!("{order:010}-{size}-{checksum}-{}", household_tag(household, &checksum))
}

/// The hash of all that is in `file`, and its size.
pub(super) fn hash_and_size(file: File) -> io::Result<(blake3::Hash, u64)> {
    let mut hasher = blake3::Hasher::new();
    hasher.update_reader(file)?;
    Ok((hasher.finalize(), hasher.count()))
}

/// What the name of the file at `path` shows to be wrong with it, if anything.
pub(super) fn diagnose(path: &Path, household: HouseholdId) -> Option<SeedError> {
    let name = path.file_stem()?.to_str()?;
    let parts: Vec<_> = name.split('-').collect();
    let [_order, named_size, named_checksum, tag] = parts[..] else { return None };
    let named_size: u64 = named_size.parse().ok()?;
    let file = File::open(path).ok()?;
    let size = file.metadata().ok()?.len();
    if tag != household_tag(household, named_checksum) {
        return Some(SeedError::Foreign);
    }
    if size < named_size {
        return Some(SeedError::Truncated);
    }
    if size > named_size {
        return Some(SeedError::Damaged);
    }
    let (hash, _) = hash_and_size(file).ok()?;
    (checksum(hash) != named_checksum).then_some(SeedError::Damaged)
}

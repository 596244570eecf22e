//! Seed file names: `ORDER-SIZE-CHECKSUM-HOUSEHOLD.seed`.
//!
//! To age, a seed for another household, one written before this device joined, and one with a
//! flipped bit in its header all look alike. The name tells them apart. It is only a diagnosis:
//! nothing is trusted for its name.

use std::{fs::File, path::Path};

use meshnode_proto::{Digest, Domain, HouseholdId};

use crate::seed::SeedError;

pub(super) const SUFFIX: &str = ".seed";

fn checksum(hash: blake3::Hash) -> String {
    Digest(hash.into()).to_string()[..16].to_owned()
}

/// Differs from file to file, so that names do not link a household's folders.
fn household_tag(household: HouseholdId, checksum: &str) -> String {
    Domain::new("seed name").hash(&[&household.0, checksum.as_bytes()]).to_string()[..8].to_owned()
}

/// The name, less its suffix, for a file of this `size` and `hash`. Files are taken in `order`.
pub(super) fn stem(order: u64, size: u64, hash: blake3::Hash, household: HouseholdId) -> String {
    let checksum = checksum(hash);
    format!("{order:010}-{size}-{checksum}-{}", household_tag(household, &checksum))
}

/// What the name of the file at `path` shows to be wrong with it, if anything.
pub(super) fn diagnose(path: &Path, household: HouseholdId) -> Option<SeedError> {
    let name = path.file_stem()?.to_str()?;
    let [_, size, sum, tag] = name.split('-').collect::<Vec<_>>()[..] else { return None };
    let size: u64 = size.parse().ok()?;
    let file = File::open(path).ok()?;
    let found = file.metadata().ok()?.len();
    if tag != household_tag(household, sum) {
        Some(SeedError::Foreign)
    } else if found < size {
        Some(SeedError::Truncated)
    } else if found > size
        || checksum(blake3::Hasher::new().update_reader(file).ok()?.finalize()) != sum
    {
        Some(SeedError::Damaged)
    } else {
        None
    }
}

//! Which devices a removal concerns, and whether it would add anything.
//!
//! `meshnode_proto::Membership` decides which removals count, and `Writer::remove` signs them.

use std::collections::BTreeSet;

use meshnode_proto::{Certificate, DeviceId, Membership};
use meshnode_store::{Removing, Result, Writer};

/// Whether `device` is `ancestor`, or joined through it directly or by way of others.
pub fn descends_from(membership: &Membership, device: DeviceId, ancestor: DeviceId) -> bool {
    membership.line(device).any(|above| above.id == ancestor)
}

/// Whether the root has removed `target`.
pub fn is_removed_by_root(membership: &Membership, target: DeviceId) -> bool {
    membership.counted_removals(target).any(Certificate::is_by_root)
}

/// Whether the root, or a device that is still a member, has removed `target`.
fn is_firmly_removed(membership: &Membership, target: DeviceId) -> bool {
    let mut removals = membership.counted_removals(target);
    removals.any(|removal| removal.is_by_root() || membership.is_member(removal.issuer()))
}

/// Whether `device` can sign a removal of `target` that counts, without the recovery phrase.
pub fn can_remove(membership: &Membership, device: DeviceId, target: DeviceId) -> bool {
    membership.is_member(device)
        && descends_from(membership, target, device)
        && !is_removed_by_root(membership, target)
}

/// The other devices whose standing depends on `target`: the members that joined through it, and
/// the devices that are out because of a removal that it signed.
pub fn dependants(membership: &Membership, target: DeviceId) -> Vec<DeviceId> {
    // The members below a device that is out already were kept on purpose.
    let is_target_out = is_firmly_removed(membership, target);
    let would_go_too = |device| {
        !is_target_out && membership.is_member(device) && descends_from(membership, device, target)
    };
    let was_removed_by_target =
        |device| membership.notice_for(device).iter().any(|removal| removal.issuer() == target);
    let others = membership.devices().map(|device| device.id).filter(|&device| device != target);
    others.filter(|&device| would_go_too(device) || was_removed_by_target(device)).collect()
}

/// Whether a removal of `target` would add nothing. That is so if it has no options, and the root
/// or its own signer has removed `target` before. `device` signs, unless `how` has the root.
pub fn is_repeat(
    membership: &Membership,
    device: DeviceId,
    target: DeviceId,
    how: &Removing,
) -> bool {
    let signer = how.root.as_ref().map_or(device, |root| root.key.public());
    let mut removals = membership.counted_removals(target);
    let has_signed = removals.any(|removal| removal.issuer() == signer || removal.is_by_root());
    has_signed && how.keep.is_empty() && how.since.is_none() && how.undo_from.is_none()
}

/// Whether the removals of two different signers count for some one device.
pub fn has_double_removal(membership: &Membership) -> bool {
    membership.devices().any(|device| {
        let issuers: BTreeSet<_> =
            membership.counted_removals(device.id).map(Certificate::issuer).collect();
        issuers.len() > 1
    })
}

/// Signs the removals that put `target` out, and returns the devices that were not out already.
pub fn put_out(writer: &mut Writer, target: DeviceId, mut how: Removing) -> Result<Vec<DeviceId>> {
    let mut already_out = Vec::new();
    if is_firmly_removed(&writer.membership, target) && how.since.is_none() {
        // The members below it were kept on purpose.
        how.keep.extend(writer.membership.members().map(|member| member.id));
        already_out = writer.removed_along_with(target);
    }
    let mut removed = writer.remove(target, &how)?;
    removed.retain(|device| !already_out.contains(device));
    Ok(removed)
}

#[cfg(test)]
mod tests {
    use meshnode_proto::{Admission, Removal, Root, SigningKey, Statement, Time};
    use meshnode_store::{Ambient, DeviceKey, Phrase};

    use super::*;

    /// The root has admitted the laptop, the laptop the phone, and the phone the watch.
    struct Household {
        root: Root,
        laptop: SigningKey,
        phone: SigningKey,
        watch: SigningKey,
    }

    impl Household {
        fn new() -> Self {
            let mut ambient = Ambient::system();
            let root = Phrase::generate(&mut ambient.rng).root();
            let mut new_key = || DeviceKey::generate(&mut ambient.rng).signing();
            Self { root, laptop: new_key(), phone: new_key(), watch: new_key() }
        }

        fn admission(&self, inviter: &SigningKey, key: &SigningKey) -> Certificate {
            let id = self.root.household();
            let request = Admission::request(id, inviter.public(), key, "age".into(), "a".into());
            Certificate::issue(id, inviter, Time(0), Statement::Admission(request))
        }

        /// The membership once each of `signers` has removed the phone.
        fn with_phone_removed_by(&self, signers: &[&SigningKey]) -> Membership {
            let id = self.root.household();
            let mut certificates = vec![
                self.admission(&self.root.key, &self.laptop),
                self.admission(&self.laptop, &self.phone),
                self.admission(&self.phone, &self.watch),
            ];
            for signer in signers {
                let removal = Removal::new(self.phone.public(), Vec::new(), Vec::new(), Vec::new());
                certificates.push(Certificate::issue(
                    id,
                    signer,
                    Time(1),
                    Statement::Removal(removal),
                ));
            }
            Membership::new(id, certificates)
        }
    }

    #[test]
    fn dependants_are_those_below_a_device_and_those_that_it_removed() {
        let household = Household::new();
        let phone = household.phone.public();
        let before = household.with_phone_removed_by(&[]);
        assert_eq!(dependants(&before, phone), [household.watch.public()]);

        let after = household.with_phone_removed_by(&[&household.laptop]);
        assert!(dependants(&after, phone).is_empty());
        assert!(dependants(&after, household.laptop.public()).contains(&phone));
    }

    #[test]
    fn a_device_removes_only_those_below_it_and_never_overrules_the_root() {
        let household = Household::new();
        let laptop = household.laptop.public();
        let phone = household.phone.public();
        let before = household.with_phone_removed_by(&[]);
        assert!(can_remove(&before, laptop, phone));
        assert!(!can_remove(&before, phone, laptop));

        let after = household.with_phone_removed_by(&[&household.root.key]);
        assert!(!can_remove(&after, laptop, phone));
    }

    #[test]
    fn a_second_removal_is_a_repeat_unless_it_has_an_option() {
        let household = Household::new();
        let laptop = household.laptop.public();
        let phone = household.phone.public();
        let plain = || Removing { keep: BTreeSet::new(), since: None, undo_from: None, root: None };
        assert!(!is_repeat(&household.with_phone_removed_by(&[]), laptop, phone, &plain()));

        let after = household.with_phone_removed_by(&[&household.laptop]);
        assert!(is_repeat(&after, laptop, phone, &plain()));
        assert!(!is_repeat(&after, laptop, phone, &Removing { since: Some(Time(0)), ..plain() }));
    }
}

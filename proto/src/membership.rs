//! Who is in a household: a pure function of the certificates held.

mod select;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::{
    Certificate, CertificateId, Chains, Charter, Cover, DeviceId, EventId, HouseholdId, Place,
    PublicKey, Removal, Statement, Time,
};

/// Whether a device is in the household.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Standing {
    /// The device is a current member.
    Member,
    /// It was removed. These removals count, those of the highest authority first.
    Removed(Vec<CertificateId>),
    /// Its admission does not count, and so none of its work does.
    Void,
}

/// A key that some certificate admits.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Device {
    /// Its public key.
    pub id: DeviceId,
    /// The name that it was admitted under.
    pub name: String,
    /// Its age recipient.
    pub recipient: String,
    /// The device above it, or `None` for the root.
    pub inviter: Option<DeviceId>,
    /// The certificate that places it.
    pub admission: CertificateId,
    /// When its inviter says that it was admitted.
    pub admitted: Time,
    /// Whether it is in the household.
    pub standing: Standing,
}

/// Why a key may not remove a device.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum RemoveError {
    /// The target is unknown, or its admission is void.
    #[error("that device is not in this household")]
    UnknownDevice,
    /// The issuer is neither the root, the target nor a member above it.
    #[error("a device can remove only itself and the devices that joined through it")]
    NoAuthority,
    /// The household holds as many certificates as it takes from anyone but the root.
    #[error("the household has too many certificates to take this removal")]
    NoRoom,
}

/// A household's certificates, and what follows from them.
#[derive(Debug, Clone)]
pub struct Membership {
    household: HouseholdId,
    certificates: BTreeMap<CertificateId, Certificate>,
    devices: BTreeMap<DeviceId, Device>,
}

impl Membership {
    /// Computes the membership from certificates that were verified earlier.
    pub fn new(household: HouseholdId, held: impl IntoIterator<Item = Certificate>) -> Self {
        let certificates = held.into_iter().map(|c| (c.id(), c)).collect();
        let mut membership = Self { household, certificates, devices: BTreeMap::new() };
        membership.place_devices();
        membership
    }

    /// Walks the invitation tree from the root down, first along admissions that count. A key
    /// that was admitted twice takes the first place found, which is the highest.
    fn place_devices(&mut self) {
        // Admissions by their issuer, where `None` is the root, and removals by their target.
        let mut issued: BTreeMap<Option<DeviceId>, Vec<&Certificate>> = BTreeMap::new();
        let mut removals: BTreeMap<DeviceId, Vec<&Certificate>> = BTreeMap::new();
        let certificates = self.certificates.clone();
        for certificate in certificates.values() {
            match certificate.statement() {
                Statement::Admission(_) => {
                    issued.entry(inviter(certificate)).or_default().push(certificate)
                }
                Statement::Removal(removal) => {
                    removals.entry(removal.device).or_default().push(certificate)
                }
                Statement::Charter(_) => {}
            }
        }
        let mut valid: VecDeque<_> = issued.remove(&None).unwrap_or_default().into();
        let mut void = VecDeque::new();
        while let Some(certificate) = valid.pop_front().or_else(|| void.pop_front()) {
            let admission = certificate.admission().expect("only admissions are queued");
            let id = admission.device;
            if self.devices.contains_key(&id) {
                continue;
            }
            let standing = if self.issuer_backs(certificate) {
                let its_removals = removals.get(&id).map(Vec::as_slice).unwrap_or_default();
                self.standing_under(id, inviter(certificate), its_removals)
            } else {
                Standing::Void
            };
            let device = Device {
                id,
                name: admission.name.clone(),
                recipient: admission.recipient.clone(),
                inviter: inviter(certificate),
                admission: certificate.id(),
                admitted: certificate.time(),
                standing,
            };
            self.devices.insert(id, device);
            for below in issued.remove(&Some(id)).unwrap_or_default() {
                if self.issuer_backs(below) {
                    valid.push_back(below);
                } else {
                    void.push_back(below);
                }
            }
        }
    }

    /// The standing of validly admitted `id`, whose inviter is `above`.
    ///
    /// 1. From the root down, each authority's removals count, unless a higher one that counts
    ///    overrides them.
    /// 2. The device's own removals count only if no other does, or a thief could void its past.
    fn standing_under(
        &self,
        id: DeviceId,
        above: Option<DeviceId>,
        removals: &[&Certificate],
    ) -> Standing {
        let line = above.into_iter().flat_map(|above| self.line(above));
        let mut authorities: Vec<_> = line.map(|device| Some(device.id)).collect();
        // `None` is the root, which is above every device.
        authorities.push(None);

        let mut counted: Vec<&Certificate> = Vec::new();
        for authority in authorities.into_iter().rev() {
            let higher: Vec<_> = counted.iter().copied().filter_map(Certificate::removal).collect();
            for &removal in removals.iter().filter(|removal| inviter(removal) == authority) {
                let is_overridden = higher.iter().any(|higher| higher.overrides(removal.id()));
                if self.issuer_backs(removal) && !is_overridden {
                    counted.push(removal);
                }
            }
        }
        if counted.is_empty() {
            counted.extend(removals.iter().filter(|removal| removal.issuer() == id));
        }
        if counted.is_empty() {
            return Standing::Member;
        }
        Standing::Removed(counted.into_iter().map(Certificate::id).collect())
    }

    /// Whether the issuer is the root, a member, or removed with this certificate left standing.
    pub fn issuer_backs(&self, certificate: &Certificate) -> bool {
        let Some(issuer) = inviter(certificate) else { return true };
        match self.standing(issuer) {
            Some(Standing::Member) => true,
            Some(Standing::Removed(_)) => self
                .removals_of(issuer)
                .all(|removal| removal.certificates.contains(&certificate.id())),
            Some(Standing::Void) | None => false,
        }
    }

    /// Whether `certificate` has any effect on who is in.
    pub fn counts(&self, certificate: &Certificate) -> bool {
        match certificate.statement() {
            Statement::Charter(_) => true,
            Statement::Admission(admission) => {
                self.device(admission.device).is_some_and(|device| {
                    device.admission == certificate.id() && device.standing != Standing::Void
                })
            }
            Statement::Removal(removal) => matches!(
                self.standing(removal.device),
                Some(Standing::Removed(by)) if by.contains(&certificate.id())
            ),
        }
    }

    /// The household.
    pub fn household(&self) -> HouseholdId {
        self.household
    }

    /// All certificates, in order of id.
    pub fn certificates(&self) -> impl ExactSizeIterator<Item = &Certificate> {
        self.certificates.values()
    }

    /// The root's charter.
    pub fn charter(&self) -> Option<&Charter> {
        self.certificates().find_map(|c| match c.statement() {
            Statement::Charter(charter) => Some(charter),
            _ => None,
        })
    }

    /// Every key that was ever admitted, validly or not.
    pub fn devices(&self) -> impl Iterator<Item = &Device> {
        self.devices.values()
    }

    /// The current members.
    pub fn members(&self) -> impl Iterator<Item = &Device> {
        self.devices().filter(|device| device.standing == Standing::Member)
    }

    /// The device with this key.
    pub fn device(&self, id: DeviceId) -> Option<&Device> {
        self.devices.get(&id)
    }

    /// The standing of `id`, or `None` for a stranger.
    pub fn standing(&self, id: DeviceId) -> Option<&Standing> {
        self.device(id).map(|device| &device.standing)
    }

    /// Whether `id` is a current member.
    pub fn is_member(&self, id: DeviceId) -> bool {
        self.standing(id) == Some(&Standing::Member)
    }

    /// The line of invitation of `id`: that device, its inviter, and so on up to
    /// a device that the root admitted.
    pub fn line(&self, id: DeviceId) -> impl Iterator<Item = &Device> {
        std::iter::successors(self.device(id), |device| self.device(device.inviter?))
    }

    /// The admissions from the root down to `id`.
    pub fn admissions_of(&self, id: DeviceId) -> Vec<Certificate> {
        let mut line: Vec<_> =
            self.line(id).map(|d| self.certificates[&d.admission].clone()).collect();
        line.reverse();
        line
    }

    /// The removals of `id` that count, those of the highest authority first.
    pub fn counted_removals(&self, id: DeviceId) -> impl Iterator<Item = &Certificate> {
        let counted = match self.standing(id) {
            Some(Standing::Removed(by)) => by.as_slice(),
            _ => &[],
        };
        counted.iter().map(|id| &self.certificates[id])
    }

    /// What the removals of `id` that count say.
    pub(crate) fn removals_of(&self, id: DeviceId) -> impl Iterator<Item = &Removal> {
        self.counted_removals(id).filter_map(Certificate::removal)
    }

    /// Whether `id` removed itself, with no higher authority removing it too.
    pub fn has_retired(&self, id: DeviceId) -> bool {
        self.counted_removals(id).next().is_some_and(|removal| removal.issuer() == id)
    }

    /// The certificates that show `id` that it is out, and nothing else about the household.
    pub fn notice_for(&self, id: DeviceId) -> Vec<Certificate> {
        self.line(id).flat_map(|device| self.counted_removals(device.id)).cloned().collect()
    }

    /// The certificates that `id` shows to a device that may not know its standing: its admissions,
    /// and the removals along them, which may have overruled one of its own.
    pub fn papers_of(&self, id: DeviceId) -> Vec<Certificate> {
        [self.admissions_of(id), self.notice_for(id)].concat()
    }

    /// Whether some removal, counted or not, may once have voided `id`'s events.
    pub fn was_ever_disputed(&self, id: DeviceId) -> bool {
        let mut targets = self.certificates().filter_map(Certificate::removal).map(|r| r.device);
        targets.any(|target| self.line(id).any(|device| device.id == target))
    }

    /// The devices that removing `target` also removes: itself and the members below it, but
    /// for `issuer` and those in `keep`.
    pub fn removed_with(
        &self,
        issuer: PublicKey,
        target: DeviceId,
        keep: &BTreeSet<DeviceId>,
    ) -> Result<Vec<DeviceId>, RemoveError> {
        if matches!(self.standing(target), None | Some(Standing::Void)) {
            return Err(RemoveError::UnknownDevice);
        }
        let is_below = |id, above| self.line(id).any(|device| device.id == above);
        let is_root = HouseholdId::of_root(&issuer) == self.household;
        if !(is_root || self.is_member(issuer) && is_below(target, issuer)) {
            return Err(RemoveError::NoAuthority);
        }
        let below = self.members().map(|device| device.id).filter(|&id| {
            id != target && id != issuer && !keep.contains(&id) && is_below(id, target)
        });
        // The target comes last, so that a self-removal can list the removals below it.
        Ok(below.chain([target]).collect())
    }

    /// The events that are valid: all of a member's, even those still to come, and those of a
    /// removed device that all of its counted removals list. `locate` finds a held event.
    pub fn standing_events<E>(
        &self,
        chains: &Chains,
        mut locate: impl FnMut(EventId) -> Result<Option<Place>, E>,
    ) -> Result<Cover, E> {
        let is_admitted = |id| !matches!(self.standing(id), None | Some(Standing::Void));
        let authors = || chains.branches.iter().map(|branch| branch.tip.author);
        let mut reach: Vec<_> =
            authors().map(|id| if is_admitted(id) { u64::MAX } else { 0 }).collect();
        for removal in self.devices.keys().flat_map(|&id| self.removals_of(id)) {
            let mut listed = Vec::new();
            for &id in &removal.events {
                if let Some(place) = locate(id)? {
                    listed.push(place);
                }
            }
            let accepted = chains.cover(listed);
            for (branch, _) in authors().enumerate().filter(|(_, id)| *id == removal.device) {
                reach[branch] = reach[branch].min(accepted.reach(branch));
            }
        }
        Ok(Cover(reach))
    }
}

/// A certificate's issuer, unless that is the root.
fn inviter(certificate: &Certificate) -> Option<DeviceId> {
    (!certificate.is_by_root()).then(|| certificate.issuer())
}

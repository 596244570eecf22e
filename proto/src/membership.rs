//! Who is in a household: a pure function of the certificates held.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::{
    Certificate, CertificateId, Chains, Charter, Cover, DeviceId, EventId, HouseholdId, Place,
    PublicKey, Removal, Statement, Time,
};

// Certificates are never erased, and all of them must fit in one message, so no thief may pile
// them up. The root's are always taken.
const MAX_COUNTING_BYTES: usize = 6 << 20;
const MAX_VOID_BYTES: usize = 2 << 20;
/// Void admissions are taken from outsiders only while fewer certificates than this are void.
/// They are kept so that a device invited by a removed one can be told that it is out.
const MAX_VOID_FROM_OUTSIDERS: usize = 32;
const MAX_NEW_AT_ONCE: usize = 4096;

/// Whether a device is in the household.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Standing {
    /// It is.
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
    /// Whether it is in.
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
        let mut issued: BTreeMap<Option<DeviceId>, Vec<&Certificate>> = BTreeMap::new();
        let mut removals: BTreeMap<DeviceId, Vec<&Certificate>> = BTreeMap::new();
        let certificates = self.certificates.clone();
        for certificate in certificates.values() {
            match certificate.statement() {
                Statement::Admission(_) => issued.entry(inviter(certificate)).or_default(),
                Statement::Removal(removal) => removals.entry(removal.device).or_default(),
                Statement::Charter(_) => continue,
            }
            .push(certificate);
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
                self.standing_under(id, inviter(certificate), removals.get(&id).map_or(&[], |r| r))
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
                if self.issuer_backs(below) { &mut valid } else { &mut void }.push_back(below);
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
        let mut authorities = Vec::from_iter(line.map(|device| Some(device.id)));
        authorities.push(None);

        let mut counted: Vec<&Certificate> = Vec::new();
        for authority in authorities.into_iter().rev() {
            let higher = Vec::from_iter(counted.iter().copied().filter_map(Certificate::removal));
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
            Some(Standing::Removed(_)) => {
                self.removals_of(issuer).all(|r| r.certificates.contains(&certificate.id()))
            }
            Some(Standing::Void) | None => false,
        }
    }

    /// Whether `certificate` has any effect on who is in.
    pub fn counts(&self, certificate: &Certificate) -> bool {
        match certificate.statement() {
            Statement::Charter(_) => true,
            Statement::Admission(admission) => self
                .device(admission.device)
                .is_some_and(|d| d.admission == certificate.id() && d.standing != Standing::Void),
            Statement::Removal(removal) => matches!(
                self.standing(removal.device),
                Some(Standing::Removed(by)) if by.contains(&certificate.id())
            ),
        }
    }

    /// Which of the certificates that `sender` offers are new, well signed and worth keeping.
    pub fn select(&self, sender: PublicKey, offered: Vec<Certificate>) -> Vec<Certificate> {
        let is_new = |c: &Certificate| !self.certificates.contains_key(&c.id());
        let new: BTreeMap<_, _> = offered.into_iter().filter(is_new).map(|c| (c.id(), c)).collect();
        // No honest sender has a bad one, so the first ends the work.
        let is_sound = |c: &Certificate| c.verify(self.household).is_ok();
        let mut sound: Vec<_> =
            new.into_values().take(MAX_NEW_AT_ONCE).take_while(is_sound).collect();
        if sound.is_empty() {
            return sound;
        }
        let merged = Self::new(self.household, self.certificates().chain(&sound).cloned());
        let (counting, void): (Vec<_>, Vec<_>) =
            self.certificates().partition(|c| merged.counts(c));
        let mut void_count = void.len();
        let mut held =
            [void, counting].map(|held| held.into_iter().map(Certificate::size).sum::<usize>());
        sound.retain(|c| {
            let counts = merged.counts(c);
            let is_wanted = if merged.is_member(sender) {
                counts || merged.device(c.issuer()).is_some()
            } else if counts {
                // A device that has left cannot come back to shorten its own list.
                !(self.has_retired(c.issuer())
                    && c.removal().is_some_and(|r| r.device == c.issuer()))
            } else {
                c.admission().is_some()
                    && merged.device(c.issuer()).is_some()
                    && void_count < MAX_VOID_FROM_OUTSIDERS
            };
            let (held, limit) = if counts {
                (&mut held[1], MAX_COUNTING_BYTES)
            } else {
                (&mut held[0], MAX_VOID_BYTES)
            };
            let keeps = c.is_by_root() || is_wanted && *held + c.size() <= limit;
            if keeps {
                *held += c.size();
                void_count += usize::from(!counts);
            }
            keeps
        });
        sound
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

    /// Its standing, or `None` for a stranger.
    pub fn standing(&self, id: DeviceId) -> Option<&Standing> {
        self.device(id).map(|device| &device.standing)
    }

    /// Whether `id` is a current member.
    pub fn is_member(&self, id: DeviceId) -> bool {
        self.standing(id) == Some(&Standing::Member)
    }

    /// `id`, its inviter, and so on up to a device that the root admitted.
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

    /// Whether `id` left by its own word, with no higher authority removing it too.
    pub fn has_retired(&self, id: DeviceId) -> bool {
        self.counted_removals(id).next().is_some_and(|removal| removal.issuer() == id)
    }

    /// The certificates that show `id` that it is out, and nothing else about the household.
    pub fn notice_for(&self, id: DeviceId) -> Vec<Certificate> {
        self.line(id).flat_map(|device| self.counted_removals(device.id)).cloned().collect()
    }

    /// What `id` shows to a device that may not know its standing: its admissions, and the
    /// removals along them, which may have overruled one of its own.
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

    /// The events that stand. A member's reach is unbounded. `locate` finds a held event.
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
                listed.extend(locate(id)?);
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

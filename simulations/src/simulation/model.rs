//! A second, slow statement of the design's rules, to check the real one against.
//!
//! It shares only the decoders and the domain rules with the product: no chains, covers,
//! checkpoints, membership code or database.

use std::collections::{BTreeMap, BTreeSet};

use meshnode_proto::{
    Body, Certificate, DeviceId, Digest, Domain, EntityId, EventId, Header, PublicKey, cbor,
    fold::Rules,
};

/// Why an entity has no state that can be hashed. Of several reasons, the greatest counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Marker {
    MissingBody = 1,
    UnknownRule = 2,
    Erased = 3,
}

impl Marker {
    /// What such an entity adds to the state root.
    pub fn entry(self) -> Digest {
        Digest([self as u8; 32])
    }
}

/// All certificates and events that the remaining members hold.
pub(super) struct Model {
    pub root: PublicKey,
    pub certificates: Vec<Certificate>,
    pub events: BTreeMap<EventId, (Header, Option<Vec<u8>>)>,
}

impl Model {
    /// In a simulation no key is admitted twice.
    fn admission(&self, device: DeviceId) -> Option<&Certificate> {
        self.certificates.iter().find(|certificate| {
            certificate.admission().is_some_and(|admission| admission.device == device)
        })
    }

    fn is_admitted(&self, device: DeviceId) -> bool {
        self.admission(device).is_some_and(|admission| self.counts(admission))
    }

    /// Whether the root issued `certificate`, or an admitted device whose removals all keep it.
    fn counts(&self, certificate: &Certificate) -> bool {
        let lists_it = |removal: &&Certificate| {
            removal.removal().unwrap().certificates.contains(&certificate.id())
        };
        let issuer = certificate.issuer();
        issuer == self.root
            || self.is_admitted(issuer) && self.removals(issuer).iter().all(lists_it)
    }

    /// The removals of `device` that count.
    fn removals(&self, device: DeviceId) -> Vec<&Certificate> {
        let upwards: Vec<_> =
            std::iter::successors(Some(device), |&below| Some(self.admission(below)?.issuer()))
                .collect();
        let issued_by = |issuer: DeviceId| {
            self.certificates.iter().filter(move |certificate| {
                certificate.issuer() == issuer
                    && certificate.removal().is_some_and(|removal| removal.device == device)
            })
        };
        let mut counted: Vec<&Certificate> = Vec::new();
        for &authority in upwards[1..].iter().rev() {
            let higher = counted.clone();
            for removal in issued_by(authority) {
                if self.counts(removal) && !higher.iter().any(|other| knew_of(other, removal)) {
                    counted.push(removal);
                }
            }
        }
        if counted.is_empty() { issued_by(device).collect() } else { counted }
    }

    pub fn is_member(&self, device: DeviceId) -> bool {
        self.is_admitted(device) && self.removals(device).is_empty()
    }

    /// The events that are not void.
    pub fn standing(&self) -> BTreeSet<EventId> {
        let mut standing = BTreeSet::new();
        let authors: BTreeSet<_> = self.events.values().map(|(header, _)| header.author).collect();
        for author in authors.into_iter().filter(|&author| self.is_admitted(author)) {
            let authored = self.events.iter().filter(|(_, (header, _))| header.author == author);
            let mut own: BTreeSet<_> = authored.map(|(&id, _)| id).collect();
            // A removal keeps only the events that it names, and those before them.
            for removal in self.removals(author) {
                let chain_to =
                    |&last| std::iter::successors(Some(last), |id| self.events.get(id)?.0.previous);
                let kept: BTreeSet<_> =
                    removal.removal().unwrap().events.iter().flat_map(chain_to).collect();
                own.retain(|id| kept.contains(id));
            }
            standing.extend(own);
        }
        standing
    }

    /// What each entity adds to the state root.
    pub fn entries(&self, rules: &Rules) -> BTreeMap<EntityId, Digest> {
        let standing = self.standing();
        let entities: BTreeSet<_> = self.events.values().map(|(header, _)| header.entity).collect();
        let mut entries = BTreeMap::new();
        for entity in entities {
            if let Some(entry) = self.fold(entity, rules, &standing) {
                entries.insert(entity, entry);
            }
        }
        entries
    }

    /// Applies `entity`'s events, parents first and otherwise by time, and hashes the result.
    fn fold(
        &self,
        entity: EntityId,
        rules: &Rules,
        standing: &BTreeSet<EventId>,
    ) -> Option<Digest> {
        let mut unplaced: Vec<_> =
            self.events.iter().filter(|(_, (header, _))| header.entity == entity).collect();
        unplaced.sort_by_key(|&(id, (header, _))| (header.time, id));
        let mut placed = BTreeSet::new();
        // The entity's kind, and its encoded state.
        let mut state: Option<(&str, Vec<u8>)> = None;
        let mut marker = None;
        while let Some(next) = unplaced.iter().position(|(_, (header, _))| {
            header.parents.iter().all(|parent| placed.contains(parent))
        }) {
            let (id, (header, body)) = unplaced.remove(next);
            placed.insert(*id);
            if !standing.contains(id) {
                continue;
            }
            match (rules.get(&*header.rule), body) {
                _ if header.rule == "erase" => marker = Some(Marker::Erased),
                (None, _) => marker = marker.max(Some(Marker::UnknownRule)),
                (_, None) => marker = marker.max(Some(Marker::MissingBody)),
                (Some(apply), Some(body)) => {
                    let kind = header.rule.split('.').next().unwrap();
                    let payload = cbor::decode::<Body>(body).unwrap().payload;
                    let before = state.as_ref().map(|(_, bytes)| bytes.as_slice());
                    if let Some(after) = apply(before, &payload, header) {
                        state = Some((kind, after));
                    }
                }
            }
        }
        if let Some(marker) = marker {
            return Some(marker.entry());
        }
        let (kind, bytes) = state?;
        Some(Domain::new("state").hash(&[kind.as_bytes(), &[0], &bytes]))
    }
}

/// Whether the removal `higher` names `lower` after its divider, or has no divider.
fn knew_of(higher: &Certificate, lower: &Certificate) -> bool {
    let listed = &higher.removal().unwrap().certificates;
    let from_divider: Vec<_> = listed.iter().skip_while(|id| id.0 != [0; 32]).collect();
    from_divider.is_empty() || from_divider.contains(&&lower.id())
}

pub(super) fn state_root(entries: &BTreeMap<EntityId, Digest>) -> Digest {
    let mut bytes = Vec::new();
    for (entity, entry) in entries {
        bytes.extend(entity.0);
        bytes.extend(entry.0);
    }
    Domain::new("state root").hash(&[&bytes])
}

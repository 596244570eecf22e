//! A second, slow statement of the design's rules, to check the real one against.
//!
//! It shares only the decoders and the domain rules with the product: no chains, covers,
//! checkpoints, membership code or database.

use std::collections::{BTreeMap, BTreeSet};

use meshnode_proto::{
    Body, Certificate, DeviceId, Digest, Domain, EntityId, EventId, Header, PublicKey, cbor,
    fold::Rules,
};

pub(super) struct Model {
    pub root: PublicKey,
    pub certificates: Vec<Certificate>,
    pub events: BTreeMap<EventId, (Header, Option<Vec<u8>>)>,
}

impl Model {
    /// In a simulation no key is admitted twice.
    fn admission(&self, device: DeviceId) -> Option<&Certificate> {
        self.certificates
            .iter()
            .find(|c| c.admission().is_some_and(|admission| admission.device == device))
    }

    fn is_admitted(&self, device: DeviceId) -> bool {
        self.admission(device).is_some_and(|admission| self.counts(admission))
    }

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
        for author in BTreeSet::from_iter(self.events.values().map(|(header, _)| header.author))
            .into_iter()
            .filter(|&a| self.is_admitted(a))
        {
            let mut own = BTreeSet::from_iter(
                self.events
                    .iter()
                    .filter(|(_, (header, _))| header.author == author)
                    .map(|(&id, _)| id),
            );
            for removal in self.removals(author) {
                let before =
                    |&last| std::iter::successors(Some(last), |id| self.events.get(id)?.0.previous);
                own = &own & &removal.removal().unwrap().events.iter().flat_map(before).collect();
            }
            standing.extend(own);
        }
        standing
    }

    /// What each entity adds to the state root.
    pub fn entries(&self, rules: &Rules) -> BTreeMap<EntityId, Digest> {
        let (standing, mut entries) = (self.standing(), BTreeMap::new());
        for entity in BTreeSet::from_iter(self.events.values().map(|(header, _)| header.entity)) {
            let mut unplaced: Vec<_> =
                self.events.iter().filter(|(_, (header, _))| header.entity == entity).collect();
            unplaced.sort_by_key(|&(id, (header, _))| (header.time, id));
            let (mut placed, mut state, mut marker) = (BTreeSet::new(), None::<(&str, Vec<u8>)>, 0);
            while let Some(next) = unplaced.iter().position(|(_, (header, _))| {
                header.parents.iter().all(|parent| placed.contains(parent))
            }) {
                let (id, (header, body)) = unplaced.remove(next);
                placed.insert(*id);
                match (rules.get(&*header.rule), body) {
                    _ if !standing.contains(id) => {}
                    _ if header.rule == "erase" => marker = 3,
                    (None, _) => marker = marker.max(2),
                    (_, None) => marker = marker.max(1),
                    (Some(apply), Some(body)) => {
                        let (kind, payload) = (
                            header.rule.split('.').next().unwrap(),
                            cbor::decode::<Body>(body).unwrap().payload,
                        );
                        state = apply(state.as_ref().map(|(_, bytes)| &**bytes), &payload, header)
                            .map(|bytes| (kind, bytes))
                            .or(state);
                    }
                }
            }
            let hashed = state
                .map(|(kind, bytes)| Domain::new("state").hash(&[kind.as_bytes(), &[0], &bytes]));
            entries.extend(
                if marker > 0 { Some(Digest([marker; 32])) } else { hashed }
                    .map(|entry| (entity, entry)),
            );
        }
        entries
    }
}

/// Whether the removal `higher` names `lower` after its divider, or has no divider.
fn knew_of(higher: &Certificate, lower: &Certificate) -> bool {
    let listed = &higher.removal().unwrap().certificates;
    let from_divider = Vec::from_iter(listed.iter().skip_while(|id| id.0 != [0; 32]));
    from_divider.is_empty() || from_divider.contains(&&lower.id())
}

pub(super) fn state_root(entries: &BTreeMap<EntityId, Digest>) -> Digest {
    Domain::new("state root").hash(&[&entries
        .iter()
        .flat_map(|(entity, entry)| [&entity.0[..], &entry.0].concat())
        .collect::<Vec<_>>()])
}

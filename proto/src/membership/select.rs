//! Choosing which offered certificates to keep.
//!
//! Certificates are never erased, and all of them must fit in one message, so no thief may pile
//! them up. Those that count and those that are void each have a budget. The root's are always
//! taken.

use std::collections::BTreeMap;

use super::Membership;
use crate::{Certificate, PublicKey};

const MAX_COUNTING_BYTES: usize = 6 << 20;
const MAX_VOID_BYTES: usize = 2 << 20;
/// Void admissions are taken from outsiders only while fewer certificates than this are void.
/// They are kept so that a device invited by a removed one can be told that it is out.
const MAX_VOID_FROM_OUTSIDERS: usize = 32;
const MAX_NEW_AT_ONCE: usize = 4096;

/// The room that one class of certificates takes, and may take.
struct Budget {
    count: usize,
    bytes: usize,
    max_bytes: usize,
}

impl Budget {
    fn new(max_bytes: usize) -> Self {
        Self { count: 0, bytes: 0, max_bytes }
    }

    fn has_room_for(&self, certificate: &Certificate) -> bool {
        self.bytes + certificate.size() <= self.max_bytes
    }

    fn add(&mut self, certificate: &Certificate) {
        self.count += 1;
        self.bytes += certificate.size();
    }
}

impl Membership {
    /// Returns the certificates that `sender` offers which are new, well signed and worth keeping.
    pub fn select(&self, sender: PublicKey, offered: Vec<Certificate>) -> Vec<Certificate> {
        let mut selected = self.new_and_verified(offered);
        if selected.is_empty() {
            return selected;
        }
        // Each is judged by the membership that all of them together would give.
        let merged = Self::new(self.household, self.certificates().chain(&selected).cloned());
        let mut counting = Budget::new(MAX_COUNTING_BYTES);
        let mut void = Budget::new(MAX_VOID_BYTES);
        for held in self.certificates() {
            let budget = if merged.counts(held) { &mut counting } else { &mut void };
            budget.add(held);
        }
        selected.retain(|certificate| {
            let counts = merged.counts(certificate);
            let has_known_issuer = merged.device(certificate.issuer()).is_some();
            let is_wanted = if merged.is_member(sender) {
                counts || has_known_issuer
            } else if counts {
                // A device that has left cannot come back to shorten its own list.
                !self.is_second_retirement(certificate)
            } else {
                certificate.admission().is_some()
                    && has_known_issuer
                    && void.count < MAX_VOID_FROM_OUTSIDERS
            };
            let budget = if counts { &mut counting } else { &mut void };
            let is_kept =
                certificate.is_by_root() || (is_wanted && budget.has_room_for(certificate));
            if is_kept {
                budget.add(certificate);
            }
            is_kept
        });
        selected
    }

    /// The `offered` certificates that are not held yet and are genuine, in order of id.
    fn new_and_verified(&self, offered: Vec<Certificate>) -> Vec<Certificate> {
        let mut new = BTreeMap::new();
        for certificate in offered {
            if !self.certificates.contains_key(&certificate.id()) {
                new.insert(certificate.id(), certificate);
            }
        }
        // No honest sender has a bad one, so the first ends the work.
        let is_genuine = |certificate: &Certificate| certificate.verify(self.household).is_ok();
        new.into_values().take(MAX_NEW_AT_ONCE).take_while(is_genuine).collect()
    }

    /// Whether `certificate` is a device's removal of itself, after it has already removed itself.
    fn is_second_retirement(&self, certificate: &Certificate) -> bool {
        let issuer = certificate.issuer();
        self.has_retired(issuer)
            && certificate.removal().is_some_and(|removal| removal.device == issuer)
    }
}

//! Removing a device, and choosing which of its work stands.

use std::collections::BTreeSet;

use meshnode_proto::{
    Certificate, CertificateId, DeviceId, EventId, Header, MAX_LISTED, Place, Removal, RemoveError,
    Root, SigningKey, Standing, Statement, Time, cbor,
};
use rusqlite::OptionalExtension;

use crate::{Position, Result, View, Writer, log};

/// What to remove from the household.
#[derive(Default)]
pub struct Removing {
    /// Devices below the target that stay.
    pub keep: BTreeSet<DeviceId>,
    /// If set, only the work that this device had received by this time stays valid.
    pub since: Option<Time>,
    /// The event at this position is void, as are all that this device received after it from
    /// the target and from the devices that go with it.
    pub undo_from: Option<Position>,
    /// The household's root, if it is to sign in place of this device.
    pub root: Option<Root>,
}

/// Where the work of one device is cut off: what comes before stays valid.
struct Cut {
    device: DeviceId,
    /// Work after this time is void.
    since: Time,
    /// Whether `since` is compared with the times that the device claims, in place of the times
    /// at which its work arrived here.
    goes_by_claimed_time: bool,
    /// The position from which received work is void, as in [`Removing::undo_from`].
    undo_from: Option<Position>,
    /// Whether what earlier removals voided stays void. It does, unless the device voided its own
    /// history and somebody else now overrules that.
    earlier_removals_hold: bool,
}

impl View<'_> {
    /// Whether this home was made after `time`, and so cannot tell what had been sent by then.
    /// A removal since then must go by the times that its target claims.
    pub fn is_younger_than(&self, time: Option<Time>) -> Result<bool> {
        let made = self.certificates_received()?.first().map(|(_, received)| *received);
        Ok(time.is_some() && time < made)
    }

    /// `target`, and the removed devices below it that did not join through a member below it.
    pub fn removed_along_with(&self, target: DeviceId) -> Vec<DeviceId> {
        let mut removed = Vec::new();
        for device in self.membership.devices() {
            let mut removed_line = self.membership.line(device.id).take_while(|above| {
                above.id == target || matches!(above.standing, Standing::Removed(_))
            });
            if removed_line.any(|above| above.id == target) {
                removed.push(device.id);
            }
        }
        removed
    }

    /// The positions of `device`'s events that stand, in order of arrival.
    pub fn standing_events_of(&self, device: DeviceId) -> Result<Vec<Position>> {
        let mut select =
            self.log.prepare_cached("SELECT n FROM events WHERE branch = ? AND seq <= ?")?;
        let mut positions = Vec::new();
        for (end, _) in self.chains.ends(device) {
            let reach = self.standing.reach(end.branch).min(end.seq);
            for position in select.query_map((end.branch, reach), |row| row.get(0))? {
                positions.push(position?);
            }
        }
        positions.sort_unstable();
        Ok(positions)
    }

    /// The sequence number of the last event on `branch` that arrived before `position`, or 0.
    fn last_before(&self, branch: usize, position: Position) -> Result<u64> {
        let sql = "SELECT coalesce(max(seq), 0) FROM events WHERE branch = ? AND n < ?";
        Ok(self.log.query_row(sql, (branch, position), |row| row.get(0))?)
    }

    /// The sequence number of the last event on the branch, up to `end`, that had arrived by
    /// `time`.
    fn last_received_by(&self, end: Place, time: Time) -> Result<Option<u64>> {
        let sql = "SELECT seq FROM events WHERE branch = ? AND seq <= ? AND received <= ? ORDER BY seq DESC";
        Ok(self.log.query_row(sql, (end.branch, end.seq, time.0), |row| row.get(0)).optional()?)
    }

    /// How far the branch goes, up to `end`, before an event claims to be later than `time`.
    fn last_claimed_by(&self, end: Place, time: Time) -> Result<Option<u64>> {
        let mut select = self.log.prepare(concat!(
            log::select_header!(),
            " FROM events WHERE branch = ? AND seq <= ? ORDER BY seq"
        ))?;
        let mut last = None;
        for header in select.query_map((end.branch, end.seq), log::read_header)? {
            let header: Header = cbor::decode_own(&header?)?;
            if header.time > time {
                break;
            }
            last = Some(header.seq);
        }
        Ok(last)
    }
}

impl Writer<'_> {
    /// Removes `target` and the devices below it, and returns all that were removed.
    pub fn remove(&mut self, target: DeviceId, how: &Removing) -> Result<Vec<DeviceId>> {
        let key = how.root.as_ref().map_or(&self.key, |root| &root.key).clone();
        let mut keep = how.keep.clone();
        keep.insert(self.device);
        let mut pending = self.membership.removed_with(key.public(), target, &keep)?;
        if let Some(first) = how.undo_from {
            // Those that an earlier removal put out with the target need a shorter list too.
            for device in self.removed_along_with(target) {
                let last = self.standing_events_of(device)?.pop();
                if device != target && !keep.contains(&device) && last >= Some(first) {
                    pending.insert(0, device);
                }
            }
        }
        let mut removed = Vec::new();
        while !pending.is_empty() {
            for device in pending {
                let removal = Statement::Removal(self.removal(device, how, &keep, &key)?);
                let certificate =
                    Certificate::issue(self.membership.household(), &key, self.now, removal);
                let selected = self.membership.select(self.device, vec![certificate]);
                self.keep_certificates(selected)?;
                if self.membership.is_member(device) {
                    return Err(RemoveError::NoRoom.into());
                }
                removed.push(device);
            }
            // Overruling a lower removal can bring back devices that it had put out.
            pending = self.membership.removed_with(key.public(), target, &keep).unwrap_or_default();
            pending.retain(|device| !removed.contains(device));
        }
        Ok(removed)
    }

    /// The removal of `device`, which lists the part of its work that stays valid.
    fn removal(
        &self,
        device: DeviceId,
        how: &Removing,
        keep: &BTreeSet<DeviceId>,
        by: &SigningKey,
    ) -> Result<Removal> {
        let cut = Cut {
            device,
            since: how.since.unwrap_or(Time(i64::MAX)),
            goes_by_claimed_time: self.is_younger_than(how.since)?,
            undo_from: how.undo_from,
            earlier_removals_hold: !self.membership.has_retired(device) || by.public() == device,
        };
        let events = self.events_left_standing(&cut)?;
        let certificates = self.certificates_left_standing(&cut, keep)?;
        Ok(Removal::new(device, events, certificates, self.known_removals(device)))
    }

    /// The events that a removal lists, in order of id.
    fn events_left_standing(&self, cut: &Cut) -> Result<Vec<EventId>> {
        // With landmarks listed too, a device that hears of the removal before it holds
        // the last events does not take the whole chain for void meanwhile.
        let mut marks = Vec::new();
        for (end, _) in self.chains.ends(cut.device) {
            if let Some(seq) = self.last_left_standing(end, cut)? {
                let landmarks = self.chains.landmarks(Place { seq, ..end });
                marks.extend(landmarks.into_iter().enumerate());
            }
        }
        // If not all fit, those nearest to the end of each branch are kept.
        marks.sort_by_key(|&(steps_back, place)| (steps_back, place.branch));
        let mut events = BTreeSet::new();
        for (_, place) in marks.into_iter().take(MAX_LISTED) {
            events.insert(log::id_at(self.log, place)?);
        }
        Ok(events.into_iter().collect())
    }

    /// The sequence number of the last event that stays valid on the branch that ends at `end`.
    fn last_left_standing(&self, end: Place, cut: &Cut) -> Result<Option<u64>> {
        let mut seq = end.seq;
        if cut.earlier_removals_hold {
            seq = seq.min(self.standing.reach(end.branch));
        }
        if let Some(first) = cut.undo_from {
            seq = seq.min(self.last_before(end.branch, first)?);
        }
        let limit = Place { seq, ..end };
        if cut.goes_by_claimed_time {
            self.last_claimed_by(limit, cut.since)
        } else {
            self.last_received_by(limit, cut.since)
        }
    }

    /// The device's certificates that stay valid. Those that a device in `keep` needs come first,
    /// since a list that is too long loses its end.
    fn certificates_left_standing(
        &self,
        cut: &Cut,
        keep: &BTreeSet<DeviceId>,
    ) -> Result<Vec<CertificateId>> {
        let leads_to_kept = |certificate: &Certificate| {
            let mut lines = keep.iter().flat_map(|&kept| self.membership.line(kept));
            lines.any(|device| device.admission == certificate.id())
        };
        let received = self.certificates_received()?;
        let is_in_time = |certificate: &Certificate| {
            received.iter().any(|(held, arrival)| {
                let time = if cut.goes_by_claimed_time { held.time() } else { *arrival };
                held == certificate && time <= cut.since
            })
        };
        let mut standing = Vec::new();
        for certificate in self.membership.certificates() {
            if certificate.issuer() != cut.device {
                continue;
            }
            let stays_void =
                cut.earlier_removals_hold && !self.membership.issuer_backs(certificate);
            let removes_kept =
                certificate.removal().is_some_and(|removal| keep.contains(&removal.device));
            if leads_to_kept(certificate)
                || (is_in_time(certificate) && !stays_void && !removes_kept)
            {
                standing.push(certificate);
            }
        }
        standing.sort_by_key(|certificate| !leads_to_kept(certificate));
        Ok(standing.into_iter().map(Certificate::id).collect())
    }

    /// The removals of `device` that a new one could override, with those that count first.
    fn known_removals(&self, device: DeviceId) -> Vec<CertificateId> {
        let mut known = Vec::new();
        for certificate in self.membership.certificates() {
            let is_of_device = certificate.removal().is_some_and(|other| other.device == device);
            // The device's own must stay out of the list, where they would be taken to stand.
            if is_of_device && !certificate.is_by_root() && certificate.issuer() != device {
                known.push(certificate);
            }
        }
        known.sort_by_key(|removal| !self.membership.counts(removal));
        known.into_iter().map(Certificate::id).collect()
    }
}

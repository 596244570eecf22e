//! Removing a device, and choosing which of its work stands.

use std::collections::BTreeSet;

use meshnode_proto::{
    Certificate, CertificateId, DeviceId, Header, MAX_LISTED, Place, Removal, RemoveError, Root,
    SigningKey, Standing, Statement, Time, cbor,
};
use rusqlite::OptionalExtension;

use crate::{Position, Result, View, Writer, log};

/// What to remove from the household.
#[derive(Default)]
pub struct Removing {
    /// Devices below the target that stay.
    pub keep: BTreeSet<DeviceId>,
    /// Only what this device had received by then stands.
    pub since: Option<Time>,
    /// The event at this position is void, as are all that this device received after it from
    /// the target and from the devices that go with it.
    pub undo_from: Option<Position>,
    /// Signs in place of this device.
    pub root: Option<Root>,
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

    /// How far the branch goes, up to `end`, before an event claims to be later than `time`.
    fn last_claimed_by(&self, end: Place, time: Time) -> Result<Option<u64>> {
        let mut select = self.log.prepare(concat!(
            log::select_header!(),
            " FROM events WHERE branch = ? AND seq <= ? ORDER BY seq"
        ))?;
        let mut last = None;
        for header in select.query_map((end.branch, end.seq), log::read_header)? {
            match cbor::decode_own::<Header>(&header?)? {
                header if header.time <= time => last = Some(header.seq),
                _ => break,
            }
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
                self.keep_certificates(self.membership.select(self.device, vec![certificate]))?;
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

    /// Lists what stands of `device`'s work.
    fn removal(
        &self,
        device: DeviceId,
        how: &Removing,
        keep: &BTreeSet<DeviceId>,
        by: &SigningKey,
    ) -> Result<Removal> {
        let since = how.since.unwrap_or(Time(i64::MAX));
        let is_by_claim = self.is_younger_than(how.since)?;
        // A removal that overrules an earlier one must not bring back what that one voided,
        // unless the device voided its own history.
        let earlier_cut_holds = !self.membership.has_retired(device) || by.public() == device;
        let mut marks = Vec::new();
        for (end, _) in self.chains.ends(device) {
            let mut reach = if earlier_cut_holds {
                self.standing.reach(end.branch).min(end.seq)
            } else {
                end.seq
            };
            if let Some(first) = how.undo_from {
                reach = reach.min(self.last_before(end.branch, first)?);
            }
            let sql = "SELECT seq FROM events WHERE branch = ? AND seq <= ? AND received <= ? ORDER BY seq DESC";
            let last = match is_by_claim {
                true => self.last_claimed_by(Place { seq: reach, ..end }, since)?,
                false => self
                    .log
                    .query_row(sql, (end.branch, reach, since.0), |row| row.get(0))
                    .optional()?,
            };
            // With landmarks listed too, a device that hears of the removal before it holds
            // the last events does not take the whole chain for void meanwhile.
            marks.extend(last.into_iter().flat_map(|seq| {
                self.chains.landmarks(Place { seq, ..end }).into_iter().enumerate()
            }));
        }
        marks.sort_by_key(|&(steps_back, place)| (steps_back, place.branch));
        let events =
            marks.into_iter().take(MAX_LISTED).map(|(_, place)| log::id_at(self.log, place));
        let events: BTreeSet<_> = events.collect::<Result<_>>()?;
        let leads_to_kept = |c: &Certificate| {
            keep.iter().any(|&kept| self.membership.line(kept).any(|d| d.admission == c.id()))
        };
        let received = self.certificates_received()?;
        let in_time = |c: &Certificate| {
            received
                .iter()
                .any(|(held, at)| held == c && since >= if is_by_claim { c.time() } else { *at })
        };
        let stood = |c: &Certificate| !earlier_cut_holds || self.membership.issuer_backs(c);
        let own = self.membership.certificates().filter(|c| c.issuer() == device);
        let ousts_kept = |c: &Certificate| c.removal().is_some_and(|r| keep.contains(&r.device));
        let stands =
            |c: &&Certificate| leads_to_kept(c) || in_time(c) && stood(c) && !ousts_kept(c);
        let mut certificates: Vec<_> = own.filter(stands).collect();
        certificates.sort_by_key(|c| !leads_to_kept(c));
        let certificates = certificates.into_iter().map(Certificate::id).collect();
        let events = events.into_iter().collect();
        Ok(Removal::new(device, events, certificates, self.known_removals(device)))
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

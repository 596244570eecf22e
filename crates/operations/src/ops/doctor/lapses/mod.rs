//! Sync, backups and jobs that have quietly stopped.
//!
//! Every brief asks for these, so they come from this device's records and use no network. Time
//! alone is never a lapse: each needs a sign that something failed or was left undone, which a
//! device that merely slept does not give.

mod jobs;

use std::time::Duration;

use meshnode_error::Result;
use meshnode_identity::Device;
use meshnode_memory::timestamp;
use meshnode_mesh::{Backend, Peer, Use};
use meshnode_proto::{
    DeviceId, Time,
    millis::{DAY, HOUR, WEEK},
};
use meshnode_store::{Home, View};

use crate::{
    control,
    ops::syncing::{attempts::Attempts, vaults::places_behind},
};

/// Sync may pause for a long weekend.
const SYNC_PAUSE: i64 = 3 * DAY;
/// What is done daily has been missed all week once its first time is this long ago.
const ALL_WEEK: i64 = 6 * DAY;

/// The sort of thing that has stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Subject {
    Sync,
    Backup,
    Job,
}

/// Something that has stopped.
#[derive(Debug)]
pub(crate) struct Lapse {
    subject: Subject,
    /// What happened, and what to do. It may name any job, path or device.
    pub detail: String,
    /// False for a job that has only just failed, which its next run may mend.
    pub is_lasting: bool,
    /// Whether it is another device's to mend.
    pub is_elsewhere: bool,
}

impl Lapse {
    fn new(subject: Subject, detail: String) -> Self {
        Self { subject, detail, is_lasting: true, is_elsewhere: false }
    }

    /// Its detail as a sentence.
    pub fn sentence(&self) -> String {
        let (first, rest) = self.detail.split_at(1);
        format!("{}{rest}.", first.to_uppercase())
    }

    /// One line for an agent about the lasting ones among `lapses`, which names nothing private.
    pub fn notice(lapses: &[Self]) -> Option<String> {
        let wordings = [
            (Subject::Sync, "sync has stopped, so memories may be out of date"),
            (Subject::Backup, "backups have stopped"),
            (Subject::Job, "a job is failing or not running"),
        ];
        let mut troubles = Vec::new();
        for (subject, wording) in wordings {
            if lapses.iter().any(|lapse| lapse.is_lasting && lapse.subject == subject) {
                troubles.push(wording);
            }
        }
        if troubles.is_empty() {
            return None;
        }
        Some(format!("Tell the user to run `meshnode status`: {}.", troubles.join("; ")))
    }
}

/// All that has stopped, as far as this device can tell.
pub(crate) fn lapses(
    view: &View,
    home: &Home,
    vault_every: Duration,
    now: Time,
) -> Result<Vec<Lapse>> {
    // A removed device is told that it is, and nothing else would help it.
    if !view.membership.is_member(view.device) {
        return Ok(Vec::new());
    }
    let finder = LapseFinder { view, now, has_daemon: control::is_running(home) };
    let mut lapses = Vec::new();
    for backend in Backend::all(view, Use::Sync)? {
        lapses.extend(finder.backend(&backend, home)?);
    }
    lapses.extend(finder.isolation()?);
    lapses.extend(finder.vaults(vault_every)?);
    lapses.extend(finder.jobs()?);
    Ok(lapses)
}

/// The local date of `time`.
pub(super) fn day(time: Time) -> String {
    let local = timestamp::instant(time).to_zoned_datetime(jiff::tz::TimeZone::system());
    local.strftime("%Y-%m-%d").to_string()
}

/// Finds the lapses in one view of the home.
pub(super) struct LapseFinder<'a> {
    pub view: &'a View<'a>,
    pub now: Time,
    /// Whether this device's daemon is running.
    pub has_daemon: bool,
}

impl LapseFinder<'_> {
    fn is_older(&self, time: Time, age: i64) -> bool {
        time.plus(age) < self.now
    }

    /// Whether a daemon may yet reach the place. After a sleep it needs a while to find its network.
    fn is_still_trying(&self, attempts: Attempts) -> bool {
        self.has_daemon && attempts.failing_since.is_none_or(|since| !self.is_older(since, HOUR))
    }

    fn other_members(&self) -> Vec<DeviceId> {
        let members = self.view.membership.members().map(|member| member.id);
        members.filter(|&member| member != self.view.device).collect()
    }

    /// The last time that any of `devices` was heard from, or admitted.
    fn last_heard(&self, devices: &[DeviceId]) -> Result<Option<Time>> {
        let mut signs = Vec::new();
        for &device in devices {
            signs.extend(Peer::of(self.view, device)?.map(|peer| peer.heard));
            signs.extend(self.view.membership.device(device).map(|device| device.admitted));
        }
        Ok(signs.into_iter().max())
    }

    /// A backend that has not worked for days, since it fails or since nothing syncs with it.
    fn backend(&self, backend: &Backend, home: &Home) -> Result<Option<Lapse>> {
        let attempts = Attempts::of(self.view, Use::Sync, &backend.to_string())?;
        if attempts.worked.is_some_and(|worked| !self.is_older(worked, SYNC_PAUSE)) {
            return Ok(None);
        }
        let (pushed, reach) = backend.last_push(self.view, home)?.unzip();
        let Some(since) = attempts.worked.or(pushed).or(attempts.failing_since) else {
            return Ok(None);
        };
        if !self.is_older(since, SYNC_PAUSE) {
            return Ok(None);
        }
        let lapse = |why: &str| {
            let detail =
                format!("nothing has been synced with {backend} since {}: {why}", day(since));
            Ok(Some(Lapse::new(Subject::Sync, detail)))
        };
        if backend.check().is_err() {
            return lapse(
                "the folder is missing; mount it, or run `meshnode sync remove-backend` if it is gone for good",
            );
        }
        if self.is_still_trying(attempts) {
            return Ok(None);
        }
        if attempts.failing_since.is_some() {
            return lapse("it keeps failing; `meshnode sync` shows why");
        }
        let reach = reach.unwrap_or(0);
        let has_old_news = reach < self.view.event_count()
            && self.is_older(self.view.event_at(reach + 1)?.received, SYNC_PAUSE);
        if !self.other_members().is_empty()
            && (has_old_news || backend.has_unread_seeds(self.view, home)?)
        {
            return lapse("changes are waiting; run `meshnode sync`, or `meshnode daemon install`");
        }
        Ok(None)
    }

    /// A device that has no way to reach the others, or that is in use and hears from none.
    pub fn isolation(&self) -> Result<Option<Lapse>> {
        let others = self.other_members();
        let Some(heard) = self.last_heard(&others)? else { return Ok(None) };
        if !self.has_daemon && Backend::all(self.view, Use::Sync)?.is_empty() {
            let mut can_be_called = false;
            for &other in &others {
                let daemon = Device::of(self.view, other)?.daemon;
                can_be_called |= daemon.is_some_and(|daemon| daemon.stopped.is_none());
            }
            if !can_be_called || self.is_older(heard, SYNC_PAUSE) {
                let detail = "this device does not sync with the others, since it has no daemon and no \
                              sync folder; run `meshnode daemon install`, or `meshnode sync add-backend`";
                return Ok(Some(Lapse::new(Subject::Sync, detail.to_owned())));
            }
        }
        // An event that is a day old shows that this device has been awake for that long.
        let silent_for_a_week = heard.plus(WEEK);
        if self.is_older(silent_for_a_week, DAY)
            && self.view.last_arrival_by(self.now.plus(-DAY))? > Some(silent_for_a_week)
        {
            let detail = format!(
                "no other device has been heard from since {}; see `meshnode sync status`",
                day(heard)
            );
            return Ok(Some(Lapse::new(Subject::Sync, detail)));
        }
        Ok(None)
    }

    /// The places for vaults that have lacked some event all week.
    fn vaults(&self, every: Duration) -> Result<Vec<Lapse>> {
        let limit = ALL_WEEK.max((every.as_millis() as i64).saturating_mul(2));
        let mut lapses = Vec::new();
        for place in places_behind(self.view)? {
            if self.is_older(place.since, limit) && !self.is_still_trying(place.attempts) {
                let detail = format!(
                    "the backup in {} lacks all that was written since {}; run `meshnode sync vault push`",
                    place.location,
                    day(place.since)
                );
                lapses.push(Lapse::new(Subject::Backup, detail));
            }
        }
        Ok(lapses)
    }
}

#[test]
fn the_notice_names_only_the_subjects_of_lasting_lapses() {
    let backup = Lapse::new(Subject::Backup, "the backup in /mnt/private lacks all".to_owned());
    let job =
        Lapse { is_lasting: false, ..Lapse::new(Subject::Job, "the job x failed".to_owned()) };
    assert_eq!(backup.sentence(), "The backup in /mnt/private lacks all.");
    let lapses = [backup, job];
    let notice = Lapse::notice(&lapses).unwrap();
    assert_eq!(notice, "Tell the user to run `meshnode status`: backups have stopped.");
    assert_eq!(Lapse::notice(&lapses[1..]), None);
}

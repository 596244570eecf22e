//! A tally of what this device saw that is no event, such as a refused caller.
//!
//! Strangers can cause these, so they are counted by day, written seldom, and never synced.

use meshnode_proto::{
    DeviceId, EntityId, Time,
    millis::{DAY, MINUTE},
};
use serde::{Deserialize, Serialize};

use crate::{Error, Result, Store, View};

/// The space of local records that holds the incidents.
pub const INCIDENTS_SPACE: &str = "incidents";
/// The oldest tallies beyond this many are dropped.
const KEPT: usize = 1000;
/// A refusal is counted at most once in this many milliseconds.
const PAUSE: i64 = MINUTE;

/// Something that happened here.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Incident {
    /// A caller was turned away: a device that is out, or else a stranger.
    Refused(Option<DeviceId>),
    /// An event or a seed was not what its author had signed.
    Forged,
    /// This entity's key signed something.
    Signed(EntityId),
    /// This entity checked somebody's signature, and whether that held.
    Checked(EntityId, bool),
}

/// One day's count of one incident.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// What happened.
    pub incident: Incident,
    /// When it was last counted.
    pub last: Time,
    /// At least how often it happened.
    pub count: u64,
}

impl View<'_> {
    /// The tallies, oldest first.
    pub fn incidents(&self) -> Result<Vec<Tally>> {
        Ok(self.locals(INCIDENTS_SPACE)?.into_iter().map(|(_, tally)| tally).collect())
    }
}

impl Store {
    /// Counts `incident`.
    pub fn tally(&mut self, incident: Incident) -> Result<()> {
        let now = self.ambient.now();
        let name = format!("{:08} {incident:?}", now.0 / DAY);
        let held = self.read(|view| view.local::<Tally>(INCIDENTS_SPACE, &name))?;
        let may_flood = matches!(incident, Incident::Refused(_) | Incident::Forged);
        if may_flood && held.is_some_and(|held| now < held.last.plus(PAUSE)) {
            return Ok(());
        }
        self.write("incident", |writer| {
            let count =
                writer.local::<Tally>(INCIDENTS_SPACE, &name)?.map_or(0, |held| held.count) + 1;
            writer.put_local(INCIDENTS_SPACE, &name, &Tally { incident, last: now, count })?;
            // Only a new tally can take their number past the limit.
            if count == 1 {
                for (old, _) in writer.locals::<Tally>(INCIDENTS_SPACE)?.iter().rev().skip(KEPT) {
                    writer.delete_local(INCIDENTS_SPACE, old)?;
                }
            }
            Ok::<_, Error>(())
        })
    }
}

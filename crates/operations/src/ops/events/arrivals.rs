//! Following the log as events arrive.

use meshnode_error::Result;
use meshnode_memory::Reader;
use meshnode_session::{Authority, Checked, Effect, Operation, names::Names};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::LogEntry;

/// Lists the events that have arrived since a position, without their content. The owner, outside
/// any context, gets all of them. Any other caller gets those of the memories that it may see.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Events {
    /// The position that an earlier call gave [default: the present]
    pub after: Option<u64>,
    /// The most events to look at
    #[serde(default = "default_limit")]
    pub limit: u32,
}

fn default_limit() -> u32 {
    50
}

/// Some events, in order of arrival.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Arrived {
    /// The events.
    pub events: Vec<Arrival>,
    /// The position that the next call should give as `after`.
    pub position: u64,
}

/// An event that has arrived.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Arrival {
    /// Its place in this device's log.
    pub position: u64,
    /// Its header.
    #[serde(flatten)]
    pub entry: LogEntry,
}

impl Operation for Events {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Arrived;

    fn run(self, session: &mut Checked<Self>) -> Result<Arrived> {
        let now = session.ambient.now();
        let (arrived, left_out) = session.read_as_agent(|view, lens| {
            let names = Names::of(view)?;
            let reader = Reader::new(view, lens, now);
            let present = view.event_count();
            let after = self.after.map_or(present, |after| after.min(present));
            let last = present.min(after + u64::from(self.limit));

            let mut events = Vec::new();
            for position in after + 1..=last {
                let entry = LogEntry::of_event(view, &names, &view.event_at(position)?)?;
                let is_visible = match entry.entity {
                    _ if lens.sees_all() => true,
                    Some(entity) => reader.get(entity)?.is_some(),
                    None => false,
                };
                if is_visible {
                    events.push(Arrival { position, entry });
                }
            }
            Ok((Arrived { events, position: last }, present - last))
        })?;
        session.leave_out(left_out as usize);
        Ok(arrived)
    }
}

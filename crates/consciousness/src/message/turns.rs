//! Whose turn it is to answer a message. This reads no clock, and goes only by the log, so it works
//! through a folder as it does over the network.

use std::{collections::BTreeMap, time::Duration};

use meshnode_proto::{DeviceId, EntityId};

use super::Roster;

/// How long to wait after this many `failures`.
pub fn pause_after(failures: u32) -> Duration {
    let seconds = match failures {
        0 => 0,
        1 => 2,
        2 => 5,
        3 => 15,
        4 => 60,
        _ => 300,
    };
    Duration::from_secs(seconds)
}

/// What this device is to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// Answer this message.
    Answer(EntityId),
    /// Take this device, whose turn has passed with no sign of it, off the roster.
    Strike(DeviceId),
}

/// What the log shows of the work on a message. Any change in it starts the turn anew.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Activity {
    attempts: u32,
    /// The device whose turn it is.
    device: DeviceId,
    /// That device's heartbeats, or 0 if it is this device.
    beats: u32,
}

/// What this device remembers of one waiting message.
#[derive(Default)]
struct Wait {
    last_seen: Option<Activity>,
    turn_begins: Duration,
    /// How often this device has tried. Not every try leaves an event.
    own_tries: u32,
    /// When this device may try again.
    retry_at: Duration,
}

impl Wait {
    /// Starts the turn anew if `activity` differs from what was last seen.
    fn observe(&mut self, activity: Activity, devices: u32, now: Duration) {
        let previous = self.last_seen.replace(activity);
        if previous == Some(activity) {
            return;
        }
        // Each device tries at once after another, and all pause between rounds.
        let starts_round = activity.attempts.is_multiple_of(devices);
        let failed_rounds = activity.attempts / devices;
        self.turn_begins = if starts_round { now + pause_after(failed_rounds) } else { now };

        // The attempts go back to 0 when the owner asks for a retry.
        let was_retried = activity.attempts == 0 && previous.is_some_and(|old| old.attempts != 0);
        if was_retried {
            self.forget_own_tries();
        }
    }

    fn forget_own_tries(&mut self) {
        self.own_tries = 0;
        self.retry_at = Duration::ZERO;
    }
}

/// One device's view of the turns. Its times may count from any one moment.
#[derive(Default)]
pub struct Turns(BTreeMap<EntityId, Wait>);

impl Turns {
    /// Decides what the device `own` is to do `now`, and when it is to ask again.
    ///
    /// `next` has the messages that are next in line, each with its number of attempts. A device that
    /// shows no sign of life for `failover` of its turn is struck off the roster.
    pub fn plan(
        &mut self,
        (own, now): (DeviceId, Duration),
        Roster(roster): &Roster,
        next: &[(EntityId, u32)],
        failover: Duration,
    ) -> (Vec<Order>, Option<Duration>) {
        // Only the messages that are still in line are put back.
        let mut previous = std::mem::take(&mut self.0);
        if roster.is_empty() {
            return (Vec::new(), None);
        }
        let devices = roster.len() as u32;
        let mut orders = Vec::new();
        let mut wake: Option<Duration> = None;
        for &(id, attempts) in next {
            let (device, beats) = roster[(attempts % devices) as usize];
            let beats = if device == own { 0 } else { beats };
            let wait = self.0.entry(id).or_insert(previous.remove(&id).unwrap_or_default());
            wait.observe(Activity { attempts, device, beats }, devices, now);

            let (due, order) = if device == own {
                (wait.turn_begins.max(wait.retry_at), Order::Answer(id))
            } else {
                (wait.turn_begins + failover, Order::Strike(device))
            };
            if due > now {
                wake = Some(wake.map_or(due, |earliest| earliest.min(due)));
            } else if !orders.contains(&order) {
                orders.push(order);
            }
        }
        (orders, wake)
    }

    /// Notes that this device's try at the message `id` has ended, and pauses before its next.
    pub fn tried(&mut self, id: EntityId, now: Duration) {
        let wait = self.0.entry(id).or_default();
        wait.own_tries += 1;
        wait.retry_at = now + pause_after(wait.own_tries);
    }

    /// Ends the pauses of the device `own`, which has gained a new model.
    pub fn hurry(&mut self, own: DeviceId) {
        for wait in self.0.values_mut() {
            if wait.last_seen.is_some_and(|activity| activity.device == own) {
                wait.turn_begins = Duration::ZERO;
                wait.forget_own_tries();
            }
        }
    }
}

#[test]
fn a_device_waits_while_the_one_before_it_beats_and_takes_over_once_that_stops() {
    let [first, second] = [1, 2].map(|byte| meshnode_proto::PublicKey([byte; 32]));
    let id = EntityId([0; 16]);
    let mut turns = Turns::default();
    let at = Duration::from_secs;
    let mut plan = |now, roster: &[_], attempts| {
        turns.plan((second, at(now)), &Roster(roster.into()), &[(id, attempts)], at(60))
    };
    assert_eq!(plan(0, &[(first, 0), (second, 0)], 0), (vec![], Some(at(60))));
    assert_eq!(plan(59, &[(first, 1), (second, 0)], 0), (vec![], Some(at(119))));
    assert_eq!(plan(119, &[(first, 1), (second, 0)], 0).0, [Order::Strike(first)]);
    assert_eq!(plan(119, &[(second, 0)], 0).0, [Order::Answer(id)]);
    // When it fails, the other has the next try, and the second round follows a pause.
    assert_eq!(plan(120, &[(second, 0), (first, 0)], 1), (vec![], Some(at(180))));
    assert_eq!(plan(121, &[(second, 0), (first, 0)], 2), (vec![], Some(at(123))));
}

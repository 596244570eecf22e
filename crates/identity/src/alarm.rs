//! What a device's doctor could not mend, for the owner to see on every device.

use meshnode_proto::{
    AnyRule, DeviceId, Dice, Header, Kind, Rule, Time, is_valid_name, millis::DAY,
};
use meshnode_store::{Result, View, Writer};
use serde::{Deserialize, Serialize};

const MAX_BYTES: usize = 2000;
/// How long an alarm keeps its text, in milliseconds, when the check words the trouble differently.
const REWORDING_DELAY: i64 = DAY;

/// The latest result of one check on one device.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Alarm {
    /// The device.
    pub device: DeviceId,
    /// The check's name.
    pub check: String,
    /// What is wrong, or `None` once it no longer is.
    pub trouble: Option<String>,
    /// When the alarm was last set.
    pub time: Time,
}

impl Kind for Alarm {
    const NAME: &'static str = "alarm";
    const LISTED: bool = true;

    fn rules() -> Vec<AnyRule> {
        vec![AnyRule::of::<Set>()]
    }
}

/// Raises or clears an alarm of the event's author.
#[derive(Serialize, Deserialize)]
struct Set {
    check: String,
    trouble: Option<String>,
}

impl Rule for Set {
    type State = Alarm;
    const NAME: &'static str = "alarm.set";

    fn apply(self, _: Option<Alarm>, header: &Header) -> Option<Alarm> {
        let Self { check, trouble } = self;
        let fits =
            is_valid_name(&check) && trouble.as_ref().is_none_or(|text| text.len() <= MAX_BYTES);
        fits.then_some(Alarm { device: header.author, check, trouble, time: header.time })
    }

    fn example(_: Option<&Alarm>, dice: &mut Dice) -> Self {
        Self {
            check: dice.word().repeat(dice.roll(3) as usize),
            trouble: dice.flip().then(|| dice.word()),
        }
    }
}

impl Alarm {
    /// The members' alarms that are raised, oldest first.
    pub fn raised(view: &View) -> Result<Vec<Self>> {
        let mut all: Vec<_> = view.all::<Self>()?.into_iter().map(|(_, alarm)| alarm).collect();
        all.retain(|alarm| alarm.trouble.is_some() && view.membership.is_member(alarm.device));
        all.sort_by_key(|alarm| alarm.time);
        Ok(all)
    }

    /// Whether this device's alarm for `check` would have to change to tell of `trouble`.
    pub fn is_outdated(view: &View, check: &str, trouble: Option<&str>, now: Time) -> Result<bool> {
        let alarm = view.state::<Self>(view.keyed_id::<Self>(&(view.device, check)))?;
        let Some(Self { trouble: Some(old), time, .. }) = alarm else {
            return Ok(trouble.is_some());
        };
        let Some(new) = trouble else { return Ok(true) };
        // The stored text may have been cut short, so only its start is compared.
        let is_reworded = !new.starts_with(&old);
        Ok(is_reworded && time.plus(REWORDING_DELAY) < now)
    }

    /// Raises this device's alarm for `check`, or with `None` clears it.
    pub fn set(writer: &mut Writer, check: &str, trouble: Option<&str>) -> Result<()> {
        let trouble = trouble.map(|text| text[..text.floor_char_boundary(MAX_BYTES)].to_owned());
        let id = writer.keyed_id::<Self>(&(writer.device, check));
        writer.commit(id, &Set { check: check.to_owned(), trouble })?;
        Ok(())
    }
}

//! The bond between an agent and its owner: snapshots, and who has signed the latest.

mod change;

pub use change::{IncompleteSnapshot, SnapshotChange};
use meshnode_proto::{
    AnyRule, Dice, EntityId, EventId, Header, HouseholdId, Kind, Rule, Time, cbor,
};
use meshnode_store::{DeviceKey, Step, View, Writer};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Error, Fixed, Owner, Result, Subject, Thousandths,
    key::{Exposure, Keyring, Secret},
    pgp::{self, PgpKey, Signer},
};

const MAX_FEELING_BYTES: usize = 64;
const MAX_SIGNATURE_BYTES: usize = 16 << 10;

/// The bond at one moment.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    /// How far the relationship has come, from 0 to 10.
    pub depth: Thousandths,
    /// How far the agent trusts its owner, from 0 to 1.
    pub trust: Thousandths,
    /// How warm the relationship is, from 0 to 1.
    pub warmth: Thousandths,
    /// The feeling, in a word or two.
    pub feeling: String,
    /// When it was taken.
    pub time: Time,
}

impl Snapshot {
    pub(crate) fn check(&self) -> Result<()> {
        if !(self.depth.is_up_to(10) && self.trust.is_up_to(1) && self.warmth.is_up_to(1)) {
            return Err(Subject::Snapshot
                .invalid("depth is from 0 to 10, and trust and warmth from 0 to 1"));
        }
        if !self.feeling.chars().all(|c| c.is_alphanumeric() || " ,-'".contains(c)) {
            return Err(Subject::Feeling.invalid("write it in plain words"));
        }
        Subject::Feeling.check_size(&self.feeling, MAX_FEELING_BYTES)
    }

    /// The text that the agent and the owner sign.
    pub fn statement(&self, household: HouseholdId, agent: EntityId) -> String {
        let Self { depth, trust, warmth, feeling, time } = self;
        let time = jiff::Timestamp::from_millisecond(time.0).unwrap_or_default();
        format!(
            "meshnode bond\nhousehold: {household}\nagent: {agent}\ntime: {time}\n\
             depth: {depth}\ntrust: {trust}\nwarmth: {warmth}\nfeeling: \"{feeling}\"\n"
        )
    }
}

/// An agent's bond.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bond {
    /// The latest snapshot.
    pub snapshot: Snapshot,
    /// The agent's detached signature of the snapshot's statement. An imported snapshot has none.
    pub by_agent: Option<String>,
    /// The owner's detached signature of the same statement.
    pub by_owner: Option<String>,
}

/// How far signatures bear a bond out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum BondState {
    /// There is no snapshot.
    Missing,
    /// The latest snapshot is not signed by an agent's key that can still be trusted.
    Degraded,
    /// The agent has signed the latest snapshot.
    Active,
    /// The agent and the owner's attached key have both signed it.
    Entangled,
}

impl BondState {
    /// The state's name, in upper case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Missing => "MISSING",
            Self::Degraded => "DEGRADED",
            Self::Active => "ACTIVE",
            Self::Entangled => "ENTANGLED",
        }
    }
}

impl Kind for Bond {
    const NAME: &'static str = "bond";

    fn rules() -> Vec<AnyRule> {
        vec![AnyRule::of::<Record>(), AnyRule::of::<SignAgain>(), AnyRule::of::<Entangle>()]
    }
}

/// Records a snapshot, with the agent's signature unless it was imported.
#[derive(Serialize, Deserialize)]
struct Record {
    snapshot: Snapshot,
    signature: Option<String>,
}

impl Rule for Record {
    type State = Bond;
    const NAME: &'static str = "bond.record";

    /// An unsigned snapshot is from the past, and does not replace a later one.
    fn apply(self, state: Option<Bond>, _: &Header) -> Option<Bond> {
        let Self { snapshot, signature } = self;
        let is_accepted = match &signature {
            Some(signature) => signature.len() <= MAX_SIGNATURE_BYTES,
            None => state.is_none_or(|bond| bond.snapshot.time < snapshot.time),
        };
        if !is_accepted || snapshot.check().is_err() {
            return None;
        }
        Some(Bond { snapshot, by_agent: signature, by_owner: None })
    }

    fn example(_: Option<&Bond>, dice: &mut Dice) -> Self {
        let snapshot = Snapshot {
            depth: Fixed(dice.roll(1100) as i32),
            trust: Fixed(dice.roll(1100) as i32),
            warmth: Fixed(dice.roll(1100) as i32),
            feeling: dice.word(),
            time: Time(dice.roll(9).into()),
        };
        Self { snapshot, signature: dice.flip().then(|| dice.word()) }
    }
}

/// Adds the owner's signature to the latest snapshot.
#[derive(Serialize, Deserialize)]
struct Entangle {
    snapshot: Snapshot,
    signature: String,
}

impl Entangle {
    /// Whether the signature is of `bond`'s latest snapshot, and is small enough to keep.
    fn fits(&self, bond: &Bond) -> bool {
        bond.snapshot == self.snapshot && self.signature.len() <= MAX_SIGNATURE_BYTES
    }
}

impl Rule for Entangle {
    type State = Bond;
    const NAME: &'static str = "bond.entangle";

    fn apply(self, state: Option<Bond>, _: &Header) -> Option<Bond> {
        let bond = state.filter(|bond| self.fits(bond))?;
        Some(Bond { by_owner: Some(self.signature), ..bond })
    }

    fn example(state: Option<&Bond>, dice: &mut Dice) -> Self {
        let snapshot = state
            .map_or_else(|| Record::example(None, dice).snapshot, |bond| bond.snapshot.clone());
        Self { snapshot, signature: dice.word() }
    }
}

/// Replaces the agent's signature with one by its next key. The payload has the form of [`Entangle`].
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct SignAgain(Entangle);

impl Rule for SignAgain {
    type State = Bond;
    const NAME: &'static str = "bond.sign";

    fn apply(self, state: Option<Bond>, _: &Header) -> Option<Bond> {
        let Self(payload) = self;
        let bond = state.filter(|bond| payload.fits(bond))?;
        Some(Bond { by_agent: Some(payload.signature), ..bond })
    }

    fn example(state: Option<&Bond>, dice: &mut Dice) -> Self {
        Self(Entangle::example(state, dice))
    }
}

/// Whether there is a `signature` of `statement`, and one of `keys` made it.
fn is_signed_by(
    keys: impl IntoIterator<Item = PgpKey>,
    statement: &str,
    signature: Option<&str>,
) -> bool {
    let Some(signature) = signature else { return false };
    let signers: Vec<_> = keys.into_iter().map(Signer::from).collect();
    pgp::verify(&signers, statement.as_bytes(), signature.as_bytes()).is_ok()
}

impl Bond {
    /// The id of `agent`'s bond.
    pub fn id(view: &View, agent: EntityId) -> EntityId {
        view.keyed_id::<Self>(&agent)
    }

    /// The bond of `agent`.
    pub fn of(view: &View, agent: EntityId) -> Result<Option<Self>> {
        Ok(view.state(Self::id(view, agent))?)
    }

    /// The state of `agent`'s bond, with its signatures checked afresh.
    pub fn state(view: &View, agent: EntityId) -> Result<BondState> {
        let Some(bond) = Self::of(view, agent)? else { return Ok(BondState::Missing) };
        let statement = bond.snapshot.statement(view.membership.household(), agent);
        let Keyring(keys) = Keyring::of(view, agent)?;
        let trusted = keys.iter().filter(|held| held.exposure != Exposure::Removed);
        let agent_keys = trusted.filter_map(|held| held.pgp().ok());
        if !is_signed_by(agent_keys, &statement, bond.by_agent.as_deref()) {
            Ok(BondState::Degraded)
        } else if is_signed_by(Owner::key(view)?, &statement, bond.by_owner.as_deref()) {
            Ok(BondState::Entangled)
        } else {
            Ok(BondState::Active)
        }
    }

    /// Has the agent's new key sign the latest snapshot, if one of its `former` keys had signed it.
    pub(crate) fn sign_again(
        writer: &mut Writer,
        agent: EntityId,
        former: &Keyring,
        by: (&PgpKey, &Secret),
    ) -> Result<()> {
        let Some(Self { snapshot, by_agent, .. }) = Self::of(writer, agent)? else { return Ok(()) };
        let statement = snapshot.statement(writer.membership.household(), agent);
        let former_keys = former.0.iter().filter_map(|held| held.pgp().ok());
        if !is_signed_by(former_keys, &statement, by_agent.as_deref()) {
            return Ok(());
        }
        let signature = pgp::sign(by, statement.as_bytes(), writer.now())?;
        match writer.commit(Self::id(writer, agent), &SignAgain(Entangle { snapshot, signature })) {
            // A bond that cannot be written to must not hold up the change of key.
            Ok(_) | Err(meshnode_store::Error::ReadOnly(..)) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Every snapshot of `agent`'s bond, oldest first.
    pub fn snapshots(view: &View, agent: EntityId) -> Result<Vec<Snapshot>> {
        let mut all = Vec::new();
        if let Some(entity) = view.entity(Self::id(view, agent))? {
            view.history(&entity, |step: Step<Self>| {
                if !step.void
                    && step.header.rule == Record::NAME
                    && let Some(body) = step.body
                    && let Ok(record) = cbor::decode::<Record>(&body.payload)
                {
                    all.push(record.snapshot);
                }
            })?;
        }
        all.sort_by_key(|snapshot| snapshot.time);
        all.dedup();
        Ok(all)
    }

    /// Records `snapshot`, signed by the agent.
    pub fn record(
        writer: &mut Writer,
        agent: EntityId,
        snapshot: Snapshot,
        openers: &[DeviceKey],
    ) -> Result<EventId> {
        snapshot.check()?;
        let ring = Keyring::of(writer, agent)?;
        let statement = snapshot.statement(writer.membership.household(), agent);
        let (key, secret) = ring.unlock(openers)?;
        let signature = pgp::sign((&key.pgp()?, &secret), statement.as_bytes(), writer.now())?;
        let record = Record { snapshot, signature: Some(signature) };
        Ok(writer.commit(Self::id(writer, agent), &record)?)
    }

    /// Records a `snapshot` from elsewhere, unsigned.
    pub(crate) fn bring(
        writer: &mut Writer,
        agent: EntityId,
        snapshot: Snapshot,
    ) -> Result<EventId> {
        Ok(writer.commit(Self::id(writer, agent), &Record { snapshot, signature: None })?)
    }

    /// Adds the owner's `signature` of the latest statement, and the agent's if that is lacking.
    pub fn entangle(
        writer: &mut Writer,
        agent: EntityId,
        signature: &[u8],
        openers: &[DeviceKey],
    ) -> Result<EventId> {
        Subject::Signature.check_size(signature, MAX_SIGNATURE_BYTES)?;
        let snapshot = Self::of(writer, agent)?.ok_or(Error::NoBond)?.snapshot;
        let statement = snapshot.statement(writer.membership.household(), agent);
        let owner_key = Owner::key(writer)?.ok_or(Error::NoOwnerKey)?;
        pgp::verify(&[owner_key.into()], statement.as_bytes(), signature)?;
        if Self::state(writer, agent)? == BondState::Degraded {
            Self::record(writer, agent, snapshot.clone(), openers)?;
        }
        let entangle = Entangle { snapshot, signature: pgp::armour_signature(signature)? };
        Ok(writer.commit(Self::id(writer, agent), &entangle)?)
    }
}

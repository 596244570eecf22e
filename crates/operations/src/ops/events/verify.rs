//! Checking a home, one event, or an exported proof.

use std::{fmt, path::PathBuf};

use meshnode_error::Result;
use meshnode_identity::{
    Billionths,
    key::Seal,
    vector::proof::{self, StepProof},
};
use meshnode_proto::{
    Digest, Event, EventId, HouseholdId, IdPrefix, Proof, ProofError, fold::Condition,
};
use meshnode_session::{
    Authority, Checked, Effect, Operation, Session, Stage, moment::NoSuchEvent,
};
use meshnode_store::{Error as StoreError, Logged, Problem, StateCheck, Verification, View};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use super::{
    Envelope, TransitionFields,
    proof_file::{read_proof, write_proof},
};

/// Checks every signature, link, admission and state hash, and the projections.
pub struct VerifyHome;

/// What checking a home found.
#[derive(Debug, Serialize, JsonSchema)]
pub struct HomeVerdict {
    /// Whether all is well.
    pub ok: bool,
    /// The first thing that is wrong.
    pub problem: Option<String>,
    /// The first bad event, if the problem is one.
    pub bad_event: Option<EventId>,
    /// Whether `replay` mends the problem.
    pub replay_mends: bool,
    /// Events held.
    pub events: u64,
    /// Certificates held.
    pub certificates: usize,
    /// Events whose rule gave both of the signed state hashes.
    pub states_checked: u64,
    /// Events that are void, erased or of an unknown rule, or that follow one.
    pub states_not_checkable: u64,
    /// The root of a fresh fold.
    pub state_root: Option<Digest>,
}

impl Operation for VerifyHome {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = HomeVerdict;

    fn run(self, session: &mut Checked<Self>) -> Result<HomeVerdict> {
        let found = verify_store(session)?;
        let bad_event = match found.problem {
            Some(Problem::Event(id, _)) => Some(id),
            _ => None,
        };
        Ok(HomeVerdict {
            ok: found.problem.is_none(),
            bad_event,
            replay_mends: matches!(found.problem, Some(Problem::Projection(_))),
            problem: found.problem.map(|problem| problem.to_string()),
            events: found.events,
            certificates: found.certificates,
            states_checked: found.states_checked,
            states_not_checkable: found.states_not_checkable,
            state_root: found.state_root,
        })
    }
}

/// Verifies the store. One that is too damaged to open gives a finding, and not an error.
fn verify_store(session: &mut Session) -> Result<Verification> {
    match session.store_reporting(Stage::Verifying) {
        Ok((store, mut progress)) => Ok(store.verify(&mut progress)?),
        Err(error) => {
            let Some(StoreError::Damaged(why)) = error.find() else { return Err(error) };
            let problem = Some(Problem::Database(why.clone()));
            Ok(Verification { problem, ..Verification::default() })
        }
    }
}

/// Checks one event in the home, and gives its proof envelope.
pub struct VerifyEvent {
    /// An event's hash, or a memory's id for its latest event.
    pub id: IdPrefix,
    /// Where to write the proof.
    pub export: Option<PathBuf>,
    /// Whether to leave out the content.
    pub redact: bool,
}

/// The input of [`VerifyEvent`] as JSON, which cannot have a file written.
#[derive(Deserialize, JsonSchema)]
pub(super) struct VerifyEventInput {
    /// The memory's id, or its first digits
    pub id: IdPrefix,
}

/// What checking one event found.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct EventVerdict {
    /// Whether the proof holds.
    pub ok: bool,
    /// Why it does not hold.
    pub problem: Option<String>,
    /// The proof, if it is genuine.
    pub envelope: Option<Envelope>,
    /// Whether the event still counts. Only a home can tell.
    pub stands: Option<bool>,
    /// What running its rule again showed. Only a home can tell.
    pub state: Option<StateVerdict>,
    /// What its zero-knowledge proof shows, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zero_knowledge: Option<WithinBounds>,
    /// The file that the proof was written to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exported: Option<String>,
}

/// What running an event's rule again showed. JSON has it as one string.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StateVerdict {
    /// The rule gives the states that the author signed.
    Matches,
    /// The rule cannot be run as the author ran it, for this reason.
    NotCheckable(&'static str),
    /// The rule gives other states.
    Mismatch,
}

impl fmt::Display for StateVerdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Matches => f.write_str("matches"),
            Self::NotCheckable(why) => write!(f, "not checkable: {why}"),
            Self::Mismatch => f.write_str("mismatch"),
        }
    }
}

impl Serialize for StateVerdict {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

meshnode_proto::schema_of_text!(StateVerdict);

/// What a zero-knowledge proof shows: that a transition's vectors lie from 0 to 1, and are close.
#[derive(Debug, Serialize, JsonSchema)]
pub struct WithinBounds {
    /// The most by which the two vectors differ in any dimension.
    pub bound: Billionths,
}

impl EventVerdict {
    /// The verdict on a proof that does not hold, because of `problem`.
    pub fn failed(problem: impl ToString) -> Self {
        Self { problem: Some(problem.to_string()), ..Self::default() }
    }

    fn genuine(envelope: Envelope) -> Self {
        Self { ok: true, envelope: Some(envelope), ..Self::default() }
    }

    /// Checks the proof of an event.
    fn of_proof(proof: Proof, household: HouseholdId) -> Self {
        let proven = match proof.verify(household) {
            Ok(proven) => proven,
            Err(problem) => return Self::failed(problem),
        };
        let transition = match &proven.body {
            Some(body) => TransitionFields::of(&proven.event, body),
            None => Ok(None),
        };
        match transition {
            Ok(transition) => Self::genuine(Envelope { transition, ..proven.into() }),
            Err(problem) => Self::failed(problem),
        }
    }

    /// Checks the zero-knowledge proof of an identity vector's step.
    fn of_step_proof(step: StepProof, household: HouseholdId) -> Self {
        let proven = match step.verify(household) {
            Ok(proven) => proven,
            Err(problem) => return Self::failed(problem),
        };
        let bound = proof::bound(&proven.event.header().rule);
        let zero_knowledge = bound.map(|bound| WithinBounds { bound });
        Self { zero_knowledge, ..Self::genuine(proven.into()) }
    }

    /// Checks the contents of a proof file of either sort.
    fn of_file(bytes: &[u8], household: HouseholdId) -> Self {
        if let Some(step) = StepProof::from_bytes(bytes) {
            return Self::of_step_proof(step, household);
        }
        match Proof::from_bytes(bytes) {
            Ok(proof) => Self::of_proof(proof, household),
            Err(problem) => Self::failed(problem),
        }
    }

    /// Adds what only a home can tell: whether the event stands, and whether its states hold.
    fn check_in_home(&mut self, view: &View, logged: &Logged) -> Result<()> {
        self.stands = Some(!view.is_void(logged));
        self.state = Some(match view.check_state(logged)? {
            StateCheck::Matches => StateVerdict::Matches,
            StateCheck::NotCheckable(why) => StateVerdict::NotCheckable(why),
            StateCheck::Mismatch(why) => {
                self.ok = false;
                self.problem = Some(why.to_owned());
                StateVerdict::Mismatch
            }
        });
        Ok(())
    }
}

/// The event that `id` names, or the last that applies to the entity that it names.
fn event_named(view: &View, id: &IdPrefix) -> Result<Logged> {
    let event = match (view.find_event(id)?, view.find_entity(id)?) {
        (Some(_), Some(_)) => return Err(StoreError::Ambiguous(id.to_string()).into()),
        (None, Some(entity)) => view.last_event(&entity, meshnode_memory::is_bookkeeping)?,
        (event, None) => event,
    };
    Ok(event.ok_or_else(|| NoSuchEvent(id.clone()))?)
}

/// Whether an event's content is kept out even of the owner's proofs: a sealed secret, or anything
/// of an erased entity.
fn is_always_redacted(view: &View, logged: &Logged) -> Result<bool> {
    Ok(logged.header()?.rule == Seal::RULE
        || view.entity_at(logged.entity)?.fold.condition == Condition::Erased)
}

impl Operation for VerifyEvent {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    type Output = EventVerdict;

    fn run(self, session: &mut Checked<Self>) -> Result<EventVerdict> {
        session.read(|view| {
            let logged = event_named(view, &self.id)?;
            let is_redacted = self.redact || is_always_redacted(view, &logged)?;
            let mut proof = match Event::parse(logged.raw.clone()) {
                Ok(event) => Proof::new(&event, &view.membership),
                Err(problem) => return Ok(EventVerdict::failed(ProofError::from(problem))),
            };
            if is_redacted {
                proof = proof.redacted();
            }

            let mut verdict = EventVerdict::of_proof(proof.clone(), view.membership.household());
            if !verdict.ok {
                return Ok(verdict);
            }
            verdict.check_in_home(view, &logged)?;
            if let Some(path) = self.export {
                write_proof(&path, &proof.to_bytes())?;
                verdict.exported = Some(path.display().to_string());
            }
            Ok(verdict)
        })
    }
}

/// Checks an exported proof. This needs no home, and so no session.
pub struct VerifyProof {
    /// The proof file.
    pub proof: PathBuf,
    /// The household that it should be of.
    pub household: HouseholdId,
}

impl VerifyProof {
    /// Reads the file, and checks it.
    pub fn run(self) -> Result<EventVerdict> {
        Ok(EventVerdict::of_file(&read_proof(&self.proof)?, self.household))
    }
}

/// Checks the bytes of an exported proof against this home's household.
pub struct CheckProof(pub Vec<u8>);

impl Operation for CheckProof {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = EventVerdict;

    fn run(self, session: &mut Checked<Self>) -> Result<EventVerdict> {
        session.read(|view| Ok(EventVerdict::of_file(&self.0, view.membership.household())))
    }
}

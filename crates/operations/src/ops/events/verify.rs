//! Checking a home, one event, or an exported proof.

use std::{
    fs::File,
    io::{Read, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use meshnode_error::Result;
use meshnode_identity::{
    Billionths,
    key::Seal,
    vector::proof::{self, StepProof},
};
use meshnode_proto::{
    Digest, Event, EventId, HouseholdId, IdPrefix, MAX_PROOF_BYTES, Proof, ProofError,
    fold::Condition,
};
use meshnode_session::{Authority, Checked, Effect, Operation, Stage};
use meshnode_store::{Error as StoreError, Logged, Problem, StateCheck, Verification, View};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Legacy,
    ops::{Envelope, TransitionFields},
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
        let found = match session.store_reporting(Stage::Verifying) {
            Err(error) => {
                let Some(StoreError::Damaged(why)) = error.find() else { return Err(error) };
                Verification {
                    problem: Some(Problem::Database(why.clone())),
                    ..Verification::default()
                }
            }
            Ok((store, mut progress)) => store.verify(&mut progress)?,
        };
        Ok(HomeVerdict {
            ok: found.problem.is_none(),
            bad_event: if let Some(Problem::Event(id, _)) = found.problem {
                Some(id)
            } else {
                None
            },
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

/// Checks one event in the home, and gives its proof envelope.
pub struct VerifyEvent {
    /// An event's hash, or a memory's id for its latest event.
    pub id: IdPrefix,
    /// Where to write the proof.
    pub export: Option<PathBuf>,
    /// Whether to leave out the content.
    pub redact: bool,
}

/// What checking one event found.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct EventVerdict {
    /// Whether the proof holds.
    pub ok: bool,
    /// Why not.
    pub problem: Option<String>,
    /// The proof, if it is genuine.
    pub envelope: Option<Envelope>,
    /// Whether the event still counts. Only a home can tell.
    pub stands: Option<bool>,
    /// What running its rule again showed. Only a home can tell.
    pub state: Option<String>,
    /// What its zero-knowledge proof shows, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zero_knowledge: Option<WithinBounds>,
    /// The file that the proof was written to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exported: Option<String>,
}

/// The vectors that a transition commits to are from 0 to 1 in every dimension.
#[derive(Debug, Serialize, JsonSchema)]
pub struct WithinBounds {
    /// And they differ by at most this in each.
    pub bound: Billionths,
}

impl EventVerdict {
    pub fn failed(problem: impl ToString) -> Self {
        Self { problem: Some(problem.to_string()), ..Self::default() }
    }

    fn of(proof: Result<Proof, ProofError>, household: HouseholdId) -> Self {
        let proven = match proof.and_then(|proof| proof.verify(household)) {
            Ok(proven) => proven,
            Err(problem) => return Self::failed(problem),
        };
        let transition = proven.body.as_ref().map(|body| TransitionFields::of(&proven.event, body));
        match transition.transpose().map(Option::flatten) {
            Ok(transition) => Self {
                ok: true,
                envelope: Some(Envelope { transition, ..proven.into() }),
                ..Self::default()
            },
            Err(problem) => Self::failed(problem),
        }
    }

    /// Checks the contents of a proof file of either sort.
    fn of_file(bytes: &[u8], household: HouseholdId) -> Self {
        match StepProof::from_bytes(bytes).map(|proof| proof.verify(household)) {
            None => Self::of(Proof::from_bytes(bytes), household),
            Some(Err(problem)) => Self::failed(problem),
            Some(Ok(proven)) => {
                let zero_knowledge =
                    proof::bound(&proven.event.header().rule).map(|bound| WithinBounds { bound });
                Self { ok: true, zero_knowledge, envelope: Some(proven.into()), ..Self::default() }
            }
        }
    }
}

/// The event that `id` names, or the last that applies to the entity that it names.
fn event_named(view: &View, id: &IdPrefix) -> Result<Logged> {
    let last = match (view.find_event(id)?, view.find_entity(id)?) {
        (Some(_), Some(_)) => return Err(StoreError::Ambiguous(id.to_string()).into()),
        (Some(event), None) => return Ok(event),
        (None, Some(entity)) => view.last_event(&entity, meshnode_memory::is_bookkeeping)?,
        (None, None) => None,
    };
    Ok(last.ok_or_else(|| Legacy::NoSuchEvent(id.clone()))?)
}

impl Operation for VerifyEvent {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    type Output = EventVerdict;

    fn run(self, session: &mut Checked<Self>) -> Result<EventVerdict> {
        session.read(|view| {
            let logged = event_named(view, &self.id)?;
            // A sealed secret is kept out even of the owner's proofs.
            let redact = self.redact
                || logged.header()?.rule == Seal::RULE
                || view.entity_at(logged.entity)?.fold.condition == Condition::Erased;
            let proof =
                Event::parse(logged.raw.clone()).map(|event| Proof::new(&event, &view.membership));
            let proof = proof
                .map(|proof| if redact { proof.redacted() } else { proof })
                .map_err(ProofError::from);
            let mut verdict = EventVerdict::of(proof.clone(), view.membership.household());
            let Some(proof) = proof.ok().filter(|_| verdict.ok) else { return Ok(verdict) };
            verdict.stands = Some(!view.is_void(&logged));
            verdict.state = Some(match view.check_state(&logged)? {
                StateCheck::Matches => "matches".to_owned(),
                StateCheck::NotCheckable(why) => format!("not checkable: {why}"),
                StateCheck::Mismatch(why) => {
                    (verdict.ok, verdict.problem) = (false, Some(why.to_owned()));
                    "mismatch".to_owned()
                }
            });
            if let Some(path) = self.export {
                write_proof(&path, &proof.to_bytes())?;
                verdict.exported = Some(path.display().to_string());
            }
            Ok(verdict)
        })
    }
}

/// Writes `proof`, replacing nothing but an empty file or an earlier proof.
pub fn write_proof(path: &Path, proof: &[u8]) -> Result<()> {
    let is_proof =
        |old: Vec<u8>| Proof::from_bytes(&old).is_ok() || StepProof::from_bytes(&old).is_some();
    if path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0)
        && !is_proof(read_proof(path)?)
    {
        return Err(Legacy::WouldOverwrite(path.to_owned()).into());
    }
    let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path);
    Ok(file.and_then(|mut file| file.write_all(proof)).map_err(StoreError::at(path))?)
}

fn read_proof(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    // What is cut off at the limit cannot decode, so it fails like any other bad file.
    let read =
        File::open(path).and_then(|file| file.take(MAX_PROOF_BYTES as u64).read_to_end(&mut bytes));
    read.map_err(StoreError::at(path))?;
    Ok(bytes)
}

/// Checks an exported proof. This needs no home, and so no [`Session`].
pub struct VerifyProof {
    /// The proof file.
    pub proof: PathBuf,
    /// The household that it should be of.
    pub household: HouseholdId,
}

impl VerifyProof {
    /// Does it.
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

//! The zero-knowledge proof of a transition: Pedersen commitments, and Bulletproofs of their ranges.
//!
//! A header's commitment is the hash of eight points, one for each dimension before and after. A
//! number `x` is from 0 to `most` if both `x` and `most - x` are below 2³², since the group's order is
//! far greater. The points of both follow from the commitment to `x`.

use bulletproofs::{BulletproofGens, PedersenGens, RangeProof};
use curve25519_dalek_4::{RistrettoPoint, Scalar, ristretto::CompressedRistretto};
use merlin::Transcript;
use meshnode_proto::{
    Digest, Domain, EventId, Header, HouseholdId, Proof, Proven, Rule, VERSION, cbor,
};
use serde_bytes::ByteBuf;
use serde_tuple::{Deserialize_tuple, Serialize_tuple};

use super::{CENTRE, MAX_STEP, ONE, Settle, Step, Transition};
use crate::{Billionths, Error, Fixed, Result, Subject};

/// A range proof shows that a number fits in this many bits.
const BITS: usize = 32;
/// The most numbers that one range proof covers: two for each of the eight values.
const MAX_CLAIMS: usize = 16;

/// The proof that the vectors behind one event's commitment are in range.
#[derive(Debug, Clone, PartialEq, Eq, Serialize_tuple, Deserialize_tuple)]
pub struct Ranges {
    /// The commitments to the four dimensions before the transition, and then to the four after it.
    points: [Digest; 8],
    /// The proof that each of the eight values is from 0 to 1.
    values: ByteBuf,
    /// The proof that each of the four steps is within the bound.
    steps: ByteBuf,
}

/// A file that needs nothing but the household's id to be checked.
#[derive(Debug, Clone, PartialEq, Eq, Serialize_tuple, Deserialize_tuple)]
pub struct StepProof {
    version: u64,
    /// The event, without its content.
    envelope: Proof,
    ranges: Ranges,
}

fn invalid(why: impl ToString) -> Error {
    Subject::ZeroKnowledgeProof.invalid(why)
}

/// The most that an event of `rule` may move a dimension.
pub fn bound(rule: &str) -> Option<Billionths> {
    match rule {
        Step::NAME => Some(Fixed(MAX_STEP)),
        Settle::NAME => Some(Fixed(CENTRE)),
        _ => None,
    }
}

fn scalar(number: i64) -> Scalar {
    let size = Scalar::from(number.unsigned_abs());
    if number < 0 { -size } else { size }
}

/// The eight numbers that are committed to: the dimensions before, and then after.
fn values(transition: &Transition) -> [i64; 8] {
    let before_and_after = [transition.before.values, transition.after.values];
    let values = before_and_after.as_flattened();
    std::array::from_fn(|index| i64::from(values[index].0))
}

/// The blinding of each of the eight numbers, all derived from the transition's one secret.
fn blindings(transition: &Transition) -> [Scalar; 8] {
    std::array::from_fn(|index| {
        // An unbiased scalar takes 64 bytes, which is two hashes.
        let halves = [0, 1].map(|half| {
            Domain::new("vector blinding").hash(&[&transition.blinding.0, &[index as u8, half]]).0
        });
        let wide = halves.as_flattened().try_into().expect("two halves of 32 bytes");
        Scalar::from_bytes_mod_order_wide(wide)
    })
}

/// The Pedersen commitment to each of the eight numbers.
fn points(transition: &Transition) -> [Digest; 8] {
    let values = values(transition);
    let blindings = blindings(transition);
    let generators = PedersenGens::default();
    std::array::from_fn(|index| {
        let point = generators.commit(scalar(values[index]), blindings[index]);
        Digest(point.compress().0)
    })
}

fn hash(points: &[Digest; 8]) -> Digest {
    Domain::new("vector commitment").hash(&[points.map(|point| point.0).as_flattened()])
}

/// What the header of `transition` commits to.
pub(super) fn commitment(transition: &Transition) -> Digest {
    hash(&points(transition))
}

/// The numbers that must each be below 2³², in the two groups that are proved apart.
struct Claims<T> {
    /// `x` and `1 - x`, for each of the eight values.
    values: Vec<T>,
    /// `bound + step` and `bound - step`, for each of the four dimensions.
    steps: Vec<T>,
}

/// Derives the claims from the `eight` numbers, or alike from their blindings or their points.
///
/// `constant` turns a public number into a `T`.
fn claims<T>(eight: [T; 8], bound: Billionths, constant: impl Fn(i64) -> T) -> Claims<T>
where
    T: Copy + std::ops::Add<Output = T> + std::ops::Sub<Output = T>,
{
    let one = constant(ONE.into());
    let bound = constant(bound.0.into());
    let (before, after) = eight.split_at(4);
    let steps = before.iter().zip(after).map(|(&before, &after)| after - before);
    Claims {
        values: eight.into_iter().flat_map(|value| [value, one - value]).collect(),
        steps: steps.flat_map(|step| [bound + step, bound - step]).collect(),
    }
}

/// Starts the transcript that ties a proof to its `event`.
fn transcript(event: EventId) -> Transcript {
    let mut transcript = Transcript::new(b"meshnode 1 vector proof");
    transcript.append_message(b"event", &event.0);
    transcript
}

impl Ranges {
    /// Makes the proof without checking the claims. It verifies only if they are true.
    fn make(event: EventId, bound: Billionths, transition: &Transition) -> Result<Self> {
        let numbers = claims(values(transition), bound, |number| number);
        let blindings = claims(blindings(transition), bound, |_| Scalar::ZERO);
        let pedersen = PedersenGens::default();
        let generators = BulletproofGens::new(BITS, MAX_CLAIMS);
        let mut transcript = transcript(event);
        let mut prove = |numbers: &[i64], blindings: &[Scalar]| -> Result<ByteBuf> {
            let numbers: Vec<u64> = numbers.iter().map(|&number| number as u64).collect();
            let (proof, _) = RangeProof::prove_multiple(
                &generators,
                &pedersen,
                &mut transcript,
                &numbers,
                blindings,
                BITS,
            )
            .map_err(invalid)?;
            Ok(proof.to_bytes().into())
        };
        // The two proofs share a transcript, so they are checked in this order too.
        let values = prove(&numbers.values, &blindings.values)?;
        let steps = prove(&numbers.steps, &blindings.steps)?;
        Ok(Self { points: points(transition), values, steps })
    }

    /// Proves `transition`, which is the content of the event with this id and `header`.
    pub fn prove(event: EventId, header: &Header, transition: &Transition) -> Result<Self> {
        let invalid = |why: &str| Subject::Transition.invalid(why);
        let bound = bound(&header.rule).ok_or_else(|| invalid("the event is of another sort"))?;
        let Some(signed) = &header.commitment else {
            return Err(invalid("it was adopted from a removed device, and has no commitment"));
        };
        if **signed != commitment(transition).0 {
            return Err(invalid("its header commits to other vectors"));
        }
        let numbers = claims(values(transition), bound, |number| number);
        if numbers.values.iter().chain(&numbers.steps).any(|&number| number < 0) {
            return Err(invalid("it is out of bounds"));
        }
        Self::make(event, bound, transition)
    }

    fn check(&self, event: EventId, header: &Header) -> Result<()> {
        let bound = bound(&header.rule).ok_or_else(|| invalid("its event is no transition"))?;
        if header.commitment.as_ref().is_none_or(|signed| **signed != hash(&self.points).0) {
            return Err(invalid("it is not of the vectors that its event commits to"));
        }
        let mut points = [RistrettoPoint::default(); 8];
        for (point, bytes) in points.iter_mut().zip(self.points) {
            *point = CompressedRistretto(bytes.0)
                .decompress()
                .ok_or_else(|| invalid("a commitment is no point"))?;
        }
        let pedersen = PedersenGens::default();
        let generators = BulletproofGens::new(BITS, MAX_CLAIMS);
        let mut transcript = transcript(event);
        let claims = claims(points, bound, |number| pedersen.B * scalar(number));
        let mut verify = |proof: &[u8], points: &[RistrettoPoint], what: &str| {
            let points: Vec<_> = points.iter().map(RistrettoPoint::compress).collect();
            RangeProof::from_bytes(proof)
                .and_then(|proof| {
                    proof.verify_multiple(&generators, &pedersen, &mut transcript, &points, BITS)
                })
                .map_err(|_| invalid(format!("it does not show that {what}")))
        };
        verify(&self.values, &claims.values, "the vectors are within 0 and 1")?;
        verify(&self.steps, &claims.steps, "the step is within bounds")
    }

    /// The proof in CBOR.
    pub fn to_bytes(&self) -> Vec<u8> {
        cbor::encode(self)
    }
}

impl StepProof {
    /// Puts `ranges` with the `envelope` of their event, leaving out its content.
    pub fn new(envelope: Proof, ranges: Ranges) -> Self {
        Self { version: VERSION, envelope: envelope.redacted(), ranges }
    }

    /// The contents of a proof file.
    pub fn to_bytes(&self) -> Vec<u8> {
        cbor::encode(self)
    }

    /// Reads a file, if it has this form.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        cbor::decode_versioned(bytes).ok()
    }

    /// Checks that a device of `household` signed the event, and that its ranges hold.
    pub fn verify(self, household: HouseholdId) -> Result<Proven> {
        let proven = self.envelope.verify(household).map_err(invalid)?;
        self.ranges.check(proven.event.id(), proven.event.header())?;
        Ok(proven)
    }
}

#[cfg(test)]
mod tests {
    use meshnode_proto::{EntityId, PublicKey, Time};

    use super::{super::Vector, *};

    /// Checks what a dishonest device would sign and prove for a move of one dimension.
    fn check(rule: &str, before: i32, after: i32, checked_as: u8) -> Result<()> {
        let at =
            |value| Vector { values: [CENTRE, value, 0, ONE].map(Fixed), protocols: Vec::new() };
        let transition = Transition {
            before: at(before),
            after: at(after),
            matched: String::new(),
            input: None,
            blinding: Digest([7; 32]),
        };
        let header = Header {
            version: VERSION,
            household: HouseholdId([0; 32]),
            author: PublicKey([0; 32]),
            seq: 1,
            previous: None,
            entity: EntityId([0; 16]),
            parents: Vec::new(),
            rule: rule.to_owned(),
            time: Time(0),
            body: Digest([0; 32]),
            commitment: Some(commitment(&transition).0.to_vec().into()),
        };
        Ranges::make(EventId([1; 32]), bound(rule).unwrap(), &transition)?
            .check(EventId([checked_as; 32]), &header)
    }

    #[test]
    fn a_proof_holds_up_to_each_bound_and_not_a_billionth_beyond() {
        for (rule, before, after) in [
            (Step::NAME, 0, MAX_STEP),
            (Step::NAME, ONE, ONE - MAX_STEP),
            (Settle::NAME, ONE, CENTRE),
        ] {
            check(rule, before, after, 1).unwrap();
        }
        for (rule, before, after, why) in [
            (Step::NAME, 0, MAX_STEP + 1, "step"),
            (Step::NAME, ONE, ONE - MAX_STEP - 1, "step"),
            (Settle::NAME, ONE, CENTRE - 1, "step"),
            (Step::NAME, ONE, ONE + 1, "within 0 and 1"),
            (Step::NAME, -1, 0, "within 0 and 1"),
        ] {
            assert!(
                check(rule, before, after, 1).unwrap_err().to_string().contains(why),
                "{before} to {after}"
            );
        }
    }

    #[test]
    fn a_proof_fails_for_another_event_with_the_same_commitment() {
        assert!(check(Step::NAME, 0, 1, 2).is_err());
    }
}

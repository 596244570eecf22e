//! Signed statements about who belongs to a household.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_bytes::ByteBuf;
use serde_tuple::{Deserialize_tuple, Serialize_tuple};

use crate::{
    CertificateId, DeviceId, Digest, Domain, EventId, HouseholdId, IdKey, PublicKey, Signature,
    SigningKey, Time, VERSION,
    cbor::{self, DecodeError},
};

/// The longest name of a device, an agent or a stack.
pub const MAX_NAME_BYTES: usize = 64;
/// A post-quantum age recipient has 1,959 characters.
const MAX_RECIPIENT_BYTES: usize = 2048;

/// The most events, and the most certificates, that a removal lists.
pub const MAX_LISTED: usize = 1024;

/// Whether `name` is short, not blank, not padded, and free of control characters.
pub fn is_valid_name(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len())
        && name.trim() == name
        && !name.chars().any(char::is_control)
}

/// What the root tells every member. No proof holds it, and no outsider is sent it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize_tuple, Deserialize_tuple)]
pub struct Charter {
    /// The age recipient that the recovery phrase opens.
    pub recovery: String,
    /// The household's secret for making entity ids that every device arrives at.
    pub id_key: IdKey,
}

/// Lets a device in, below its issuer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize_tuple, Deserialize_tuple)]
pub struct Admission {
    /// The new device.
    pub device: DeviceId,
    /// Its age recipient.
    pub recipient: String,
    /// What people call it.
    pub name: String,
    /// Its own signature of the household, the issuer and both of its keys.
    pub consent: Signature,
}

impl Admission {
    /// Asks `inviter` to admit `key`.
    pub fn request(
        household: HouseholdId,
        inviter: PublicKey,
        key: &SigningKey,
        recipient: String,
        name: String,
    ) -> Self {
        let device = key.public();
        let consent = key.sign(Domain::CONSENT, &terms(household, inviter, device, &recipient));
        Self { device, recipient, name, consent }
    }

    pub(crate) fn check(
        &self,
        household: HouseholdId,
        by: PublicKey,
    ) -> Result<(), CertificateError> {
        let terms = terms(household, by, self.device, &self.recipient);
        if !self.device.is_strong() || HouseholdId::of_root(&self.device) == household {
            Err(CertificateError::WeakKey)
        } else if !is_valid_name(&self.name) || self.recipient.len() > MAX_RECIPIENT_BYTES {
            Err(CertificateError::BadName)
        } else if !self.device.signed(Domain::CONSENT, &terms, &self.consent) {
            Err(CertificateError::NoConsent)
        } else {
            Ok(())
        }
    }
}

/// The hash that a device signs to consent to its admission.
fn terms(household: HouseholdId, inviter: PublicKey, device: DeviceId, recipient: &str) -> Digest {
    Domain::CONSENT.hash(&[&household.0, &inviter.0, &device.0, recipient.as_bytes()])
}

/// Puts a device out. All of its work that is not listed is void, whatever time it claims.
#[derive(Debug, Clone, PartialEq, Eq, Serialize_tuple, Deserialize_tuple)]
pub struct Removal {
    /// The target.
    pub device: DeviceId,
    /// Its events that stand, each with all before it in its chain.
    pub events: Vec<EventId>,
    /// The certificates that it issued that stand, then [`Removal::DIVIDER`], and then the other
    /// removals of it that the issuer knew of.
    pub certificates: Vec<CertificateId>,
}

impl Removal {
    /// Divides the two parts of [`Removal::certificates`]. No certificate hashes to it.
    ///
    /// Both parts share one list so that a device that has not been upgraded still reads the
    /// removal, and shuts its target out at once.
    pub const DIVIDER: CertificateId = CertificateId([0; 32]);

    /// A removal of `device` whose issuer knew of the other removals in `known`. What does not fit
    /// within [`MAX_LISTED`] is left off the end of `known` and of `standing`.
    pub fn new(
        device: DeviceId,
        events: Vec<EventId>,
        mut standing: Vec<CertificateId>,
        mut known: Vec<CertificateId>,
    ) -> Self {
        known.truncate(MAX_LISTED / 4);
        // One place is kept for the divider.
        standing.truncate(MAX_LISTED - 1 - known.len());
        let certificates = [standing, vec![Self::DIVIDER], known].concat();
        Self { device, events, certificates }
    }

    fn lists_too_much(&self) -> bool {
        self.events.len() > MAX_LISTED || self.certificates.len() > MAX_LISTED
    }

    /// Whether this takes the place of `lower`, a lower authority's removal of the same device.
    pub fn overrides(&self, lower: CertificateId) -> bool {
        match self.certificates.iter().position(|&id| id == Self::DIVIDER) {
            Some(divider) => self.certificates[divider + 1..].contains(&lower),
            // The first release wrote no divider, and its removals override all lower ones.
            None => true,
        }
    }
}

/// What a certificate says.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Statement {
    /// What the root tells every member.
    Charter(Charter),
    /// Lets a device into the household.
    Admission(Admission),
    /// Puts a device out of the household.
    Removal(Removal),
}

/// The signed part of a certificate.
#[derive(Debug, Clone, PartialEq, Eq, Serialize_tuple, Deserialize_tuple)]
struct Claim {
    version: u64,
    household: HouseholdId,
    issuer: PublicKey,
    time: Time,
    statement: Statement,
}

/// Why a certificate is refused.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CertificateError {
    /// It names another household.
    #[error("it belongs to another household")]
    Foreign,
    /// Its issuer did not sign it.
    #[error("its signature is not its issuer's")]
    BadSignature,
    /// It admits a key that anyone can sign for, or the root's.
    #[error("it admits a key that cannot be a device's")]
    WeakKey,
    /// The name or recipient breaks the format's limits.
    #[error("its device name or recipient is not valid")]
    BadName,
    /// The device did not ask to be admitted by this issuer.
    #[error("the device that it admits did not agree to it")]
    NoConsent,
    /// A removal with more than [`MAX_LISTED`] events or certificates.
    #[error("it lists too much")]
    TooLarge,
    /// A charter that the root did not issue.
    #[error("only the root may issue a charter")]
    NotRoot,
}

/// A signed [`Statement`]. Decoding checks its form; [`Certificate::verify`] checks the rest.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Certificate {
    id: CertificateId,
    claim: Claim,
    signature: Signature,
}

impl Certificate {
    /// Signs `statement`.
    pub fn issue(
        household: HouseholdId,
        key: &SigningKey,
        time: Time,
        statement: Statement,
    ) -> Self {
        let claim = Claim { version: VERSION, household, issuer: key.public(), time, statement };
        let hash = Domain::CERTIFICATE.hash(&[&cbor::encode(&claim)]);
        Self { id: CertificateId(hash.0), claim, signature: key.sign(Domain::CERTIFICATE, &hash) }
    }

    fn from_parts(claim: &[u8], signature: Signature) -> Result<Self, DecodeError> {
        let id = CertificateId(Domain::CERTIFICATE.hash(&[claim]).0);
        Ok(Self { id, claim: cbor::decode_versioned(claim)?, signature })
    }

    /// Checks all that needs no other certificate.
    pub fn verify(&self, household: HouseholdId) -> Result<(), CertificateError> {
        if self.claim.household != household {
            return Err(CertificateError::Foreign);
        }
        if !self.issuer().signed(Domain::CERTIFICATE, &Digest(self.id.0), &self.signature) {
            return Err(CertificateError::BadSignature);
        }
        match self.statement() {
            Statement::Charter(_) if !self.is_by_root() => Err(CertificateError::NotRoot),
            Statement::Admission(admission) => admission.check(household, self.issuer()),
            Statement::Removal(removal) if removal.lists_too_much() => {
                Err(CertificateError::TooLarge)
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn size(&self) -> usize {
        cbor::encode(self).len()
    }

    /// The hash of what it says.
    pub fn id(&self) -> CertificateId {
        self.id
    }

    /// Who signed it.
    pub fn issuer(&self) -> PublicKey {
        self.claim.issuer
    }

    /// Whether its issuer is its household's root.
    pub fn is_by_root(&self) -> bool {
        HouseholdId::of_root(&self.claim.issuer) == self.claim.household
    }

    /// When its issuer says that it was signed. Nothing depends on this.
    pub fn time(&self) -> Time {
        self.claim.time
    }

    /// What it says.
    pub fn statement(&self) -> &Statement {
        &self.claim.statement
    }

    /// The admission, if it is one.
    pub fn admission(&self) -> Option<&Admission> {
        if let Statement::Admission(admission) = self.statement() { Some(admission) } else { None }
    }

    /// The removal, if it is one.
    pub fn removal(&self) -> Option<&Removal> {
        if let Statement::Removal(removal) = self.statement() { Some(removal) } else { None }
    }
}

impl Serialize for Certificate {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        (ByteBuf::from(cbor::encode(&self.claim)), self.signature).serialize(to)
    }
}

impl<'de> Deserialize<'de> for Certificate {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let (claim, signature) = <(ByteBuf, Signature)>::deserialize(from)?;
        Self::from_parts(&claim, signature).map_err(de::Error::custom)
    }
}

//! The two sides of pairing. Any transport may carry their sealed messages.
//!
//! The [`Joiner`] sends a request, sealed under the ticket. The inviter's [`Invitation`] checks
//! use and expiry, and answers with an admission or a sealed refusal. The joiner is in once it
//! holds the household's certificates with its own admission among them.

use chacha20poly1305::{KeyInit, XChaCha20Poly1305, XNonce, aead::Aead};
use rand_core::CryptoRng;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    Admission, Certificate, DeviceId, Domain, MAX_NAME_BYTES, Membership, SigningKey, Statement,
    Ticket, Time, cbor,
};

/// The largest sealed request or refusal that is read.
pub const MAX_MESSAGE_BYTES: usize = 4096;

/// The most members that a household invites. Each adds about 3 KB to every seed.
pub const MAX_MEMBERS: usize = 64;

/// The room that is left in a device name for a suffix such as `-2`.
const NAME_SUFFIX_BYTES: usize = 6;
const NONCE_BYTES: usize = 24;

/// Why an inviter turned a request down.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "lowercase")]
pub enum Refusal {
    /// Another device used the ticket first.
    #[error("the ticket was already used by another device")]
    Used,
    /// The inviter saw the request too late.
    #[error("the ticket had expired when the inviting device saw the request")]
    Expired,
    /// The household has [`MAX_MEMBERS`].
    #[error("the household already has {MAX_MEMBERS} devices")]
    Full,
    /// The request is not properly signed, or its key is not new.
    #[error("the request was not valid")]
    Invalid,
}

/// The joining device's side.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Joiner {
    /// The ticket that it was given.
    pub ticket: Ticket,
    /// What it asks the inviter to sign.
    pub request: Admission,
}

impl Joiner {
    /// Starts joining with new keys.
    pub fn new(ticket: Ticket, key: &SigningKey, recipient: String, name: String) -> Self {
        let request = Admission::request(ticket.household, ticket.inviter, key, recipient, name);
        Self { ticket, request }
    }

    /// The sealed request. Sending it more than once is harmless.
    pub fn sealed_request(&self, rng: &mut impl CryptoRng) -> Vec<u8> {
        seal(&self.ticket, b"request", &self.request, rng)
    }

    /// The refusal that `sealed` holds, if it answers this request.
    pub fn handle_refusal(&self, sealed: &[u8]) -> Option<Refusal> {
        open(&self.ticket, &self.request.device.0, sealed)
    }

    /// The household, if `certificates` are the ticket's and admit this device.
    pub fn handle_certificates(&self, certificates: Vec<Certificate>) -> Option<Membership> {
        let household = self.ticket.household;
        let device = self.request.device;
        let sound = Membership::new(household, []).select(device, certificates);
        let membership = Membership::new(household, sound);
        (membership.is_member(device) && membership.charter().is_some()).then_some(membership)
    }
}

/// The inviter's side: a ticket, and who used it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Invitation {
    /// The ticket that was handed out.
    pub ticket: Ticket,
    /// The device that it admitted.
    pub used_by: Option<DeviceId>,
}

/// What an inviter makes of a request.
#[derive(Debug)]
pub enum Answer {
    /// Store this certificate and the changed [`Invitation`] together, then send all certificates.
    Admit(Box<Certificate>),
    /// This ticket already admitted this device.
    Repeated,
    /// Send this sealed [`Refusal`] back, for [`Joiner::handle_refusal`].
    Refuse(Vec<u8>),
}

impl Invitation {
    /// Answers `sealed`, or returns `None` if it was not sealed under this ticket.
    pub fn handle_request(
        &mut self,
        sealed: &[u8],
        membership: &Membership,
        key: &SigningKey,
        now: Time,
        rng: &mut impl CryptoRng,
    ) -> Option<Answer> {
        let mut request: Admission = open(&self.ticket, b"request", sealed)?;
        let household = self.ticket.household;
        let device = request.device;
        let refusal = match self.used_by {
            Some(user) if user == device => return Some(Answer::Repeated),
            Some(_) => Refusal::Used,
            None if now > self.ticket.expires => Refusal::Expired,
            None if membership.members().count() >= MAX_MEMBERS => Refusal::Full,
            None if request.check(household, key.public()).is_err() => Refusal::Invalid,
            None if membership.device(device).is_some() => Refusal::Invalid,
            None => {
                self.used_by = Some(device);
                request.name = membership.unused_name(&request.name);
                let admission = Statement::Admission(request);
                let certificate = Certificate::issue(household, key, now, admission);
                return Some(Answer::Admit(Box::new(certificate)));
            }
        };
        Some(Answer::Refuse(seal(&self.ticket, &device.0, &refusal, rng)))
    }
}

impl Membership {
    /// A name that no member has: `wanted`, or else `wanted-2`, `wanted-3` and so on.
    pub fn unused_name(&self, wanted: &str) -> String {
        let stem = &wanted[..wanted.floor_char_boundary(MAX_NAME_BYTES - NAME_SUFFIX_BYTES)];
        let numbered = (2..).map(|number| format!("{stem}-{number}"));
        let mut names = std::iter::once(wanted.to_owned()).chain(numbered);
        let is_free = |name: &String| self.members().all(|d| !d.name.eq_ignore_ascii_case(name));
        names.find(is_free).expect("there are more names than members")
    }
}

/// A key for one `purpose`, bound to the whole ticket: its household, inviter and secret.
fn cipher(ticket: &Ticket, purpose: &[u8]) -> XChaCha20Poly1305 {
    let key =
        Domain::PAIRING.hash(&[&ticket.secret.0, &ticket.household.0, &ticket.inviter.0, purpose]);
    XChaCha20Poly1305::new(&key.0.into())
}

fn seal(
    ticket: &Ticket,
    purpose: &[u8],
    value: &impl Serialize,
    rng: &mut impl CryptoRng,
) -> Vec<u8> {
    let mut nonce = [0; NONCE_BYTES];
    rng.fill_bytes(&mut nonce);
    let sealed = cipher(ticket, purpose).encrypt(&XNonce::from(nonce), &*cbor::encode(value));
    [&nonce, &*sealed.expect("the message is far below the cipher's limit")].concat()
}

fn open<T: Serialize + DeserializeOwned>(
    ticket: &Ticket,
    purpose: &[u8],
    sealed: &[u8],
) -> Option<T> {
    let (nonce, sealed) = sealed.split_first_chunk::<NONCE_BYTES>()?;
    let plain = cipher(ticket, purpose).decrypt(&XNonce::from(*nonce), sealed).ok()?;
    cbor::decode(&plain).ok()
}

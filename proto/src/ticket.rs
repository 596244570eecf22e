//! The one-time secret that a member hands to a new device.

use std::{fmt, str::FromStr};

use data_encoding::BASE32_NOPAD;
use meshnode_error::{Class, Explain};
use rand_core::CryptoRng;
use serde_tuple::{Deserialize_tuple, Serialize_tuple};

use crate::{
    DeviceId, Digest, Domain, HouseholdId, Time, VERSION,
    cbor::{self, DecodeError},
};

const PREFIX: &str = "mesh";
const CHECK_BYTES: usize = 4;

/// An invitation. Whoever holds it can join until it is used or expires.
#[derive(Clone, PartialEq, Eq, Serialize_tuple, Deserialize_tuple)]
pub struct Ticket {
    version: u64,
    /// The household to join.
    pub household: HouseholdId,
    /// The member that will sign the admission.
    pub inviter: DeviceId,
    pub(crate) secret: Digest,
    /// When the ticket expires, by the inviter's clock.
    pub expires: Time,
    /// Where the inviter listens, as binary multiaddrs.
    pub addresses: Vec<serde_bytes::ByteBuf>,
}

/// Why some text is not a ticket.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TicketError {
    /// It does not start like one.
    #[error("that is not a ticket: tickets start with \"{PREFIX}\"")]
    NotATicket,
    /// Its checksum fails.
    #[error("the ticket is cut short or mistyped")]
    Mistyped,
    /// It was copied whole, but does not decode.
    #[error("the ticket cannot be read: {0}")]
    Unreadable(#[from] DecodeError),
}

impl Ticket {
    /// A new ticket with a random secret.
    pub fn new(
        household: HouseholdId,
        inviter: DeviceId,
        expires: Time,
        rng: &mut impl CryptoRng,
    ) -> Self {
        Self {
            version: VERSION,
            household,
            inviter,
            secret: Digest::random(rng),
            expires,
            addresses: Vec::new(),
        }
    }
}

impl fmt::Display for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut bytes = cbor::encode(self);
        bytes.extend_from_slice(&Domain::TICKET.hash(&[&bytes]).0[..CHECK_BYTES]);
        write!(f, "{PREFIX}{}", BASE32_NOPAD.encode(&bytes).to_ascii_lowercase())
    }
}

impl fmt::Debug for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ticket").field("inviter", &self.inviter).finish_non_exhaustive()
    }
}

impl FromStr for Ticket {
    type Err = TicketError;

    /// Ignores letter case, and the white space that mail and terminals wrap long lines with.
    fn from_str(text: &str) -> Result<Self, TicketError> {
        let text = text.split_whitespace().collect::<String>().to_ascii_lowercase();
        let digits = text.strip_prefix(PREFIX).ok_or(TicketError::NotATicket)?.to_ascii_uppercase();
        let bytes = BASE32_NOPAD.decode(digits.as_bytes()).map_err(|_| TicketError::Mistyped)?;
        match bytes.split_last_chunk::<CHECK_BYTES>() {
            Some((ticket, check)) if Domain::TICKET.hash(&[ticket]).0.starts_with(check) => {
                Ok(cbor::decode_versioned(ticket)?)
            }
            _ => Err(TicketError::Mistyped),
        }
    }
}

impl Explain for TicketError {
    fn class(&self) -> Class {
        Class::Refused
    }

    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Unreadable(_) => "upgrade meshnode on this device",
            _ => "copy the whole ticket that `meshnode invite` printed",
        };
        Some(hint.to_owned())
    }
}

//! Who a seed is for, and how it begins.

use std::io::{self, Write};

use age::pq::Recipient;
use meshnode_proto::{
    Certificate, Domain, EventId, Membership, ShortDigest, SigningKey, Time, VERSION, cbor,
    sync::{Have, Hello, Message},
};
use meshnode_store::View;

use crate::seed::{Head, SeedWriter};

/// A seed's recipients, and the certificates that they get.
pub(super) struct Audience {
    recipients: Vec<String>,
    pub certificates: Vec<Certificate>,
    /// Whether the seed is a notice, which tells one device of its removal and holds no events.
    pub is_notice: bool,
}

impl Audience {
    /// The members and the recovery key.
    pub fn household(membership: &Membership) -> Self {
        let members = membership.members().map(|device| device.recipient.clone());
        let recovery = membership.charter().map(|charter| charter.recovery.clone());
        Self {
            recipients: members.chain(recovery).collect(),
            certificates: membership.certificates().cloned().collect(),
            is_notice: false,
        }
    }

    /// One audience for each removed device, with the certificates that prove its removal.
    pub fn notices(membership: &Membership) -> impl Iterator<Item = Self> {
        let removed = membership.devices().filter(|device| {
            !membership.is_member(device.id) && !membership.has_retired(device.id)
        });
        let addressable = removed.filter(|device| device.recipient.parse::<Recipient>().is_ok());
        addressable.map(|device| Self {
            recipients: vec![device.recipient.clone()],
            certificates: membership.notice_for(device.id),
            is_notice: true,
        })
    }

    /// The hash of the recipients and, for a notice, of its certificates.
    pub fn digest(&self) -> ShortDigest {
        let notice = self.is_notice.then_some(&self.certificates);
        Domain::new("audience").short_hash(&[&cbor::encode(&(&self.recipients, notice))])
    }

    /// Writes all of a seed that comes before its events, the last of which will be `ends`.
    pub fn start_seed<W: Write>(
        &self,
        out: W,
        view: &View,
        key: &SigningKey,
        time: Time,
        ends: Vec<EventId>,
    ) -> io::Result<SeedWriter<W>> {
        let household = view.membership.household();
        // A removed device learns nothing of what is held here.
        let held = if self.is_notice { 0 } else { view.event_count() };
        let tips = if self.is_notice { Vec::new() } else { view.chains.tips() };
        let head = Head { version: VERSION, household, writer: key.public(), time, held, ends };
        // A member could be admitted with a recipient that is no key. That costs only itself.
        let recipients: Vec<_> =
            self.recipients.iter().filter_map(|text| text.parse().ok()).collect();
        let mut seed = SeedWriter::new(out, &recipients, key.clone(), &head)?;
        seed.write(&Message::Hello(Hello { household, certificates: self.certificates.clone() }))?;
        seed.write(&Message::Have(Have { tips, wanted: Vec::new(), fetch: false }))?;
        Ok(seed)
    }
}

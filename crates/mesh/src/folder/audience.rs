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
    pub is_notice: bool,
}

impl Audience {
    /// The members and the recovery key.
    pub fn household(membership: &Membership) -> Self {
        let members = membership.members().map(|device| device.recipient.clone());
        Self {
            recipients: members.chain(membership.charter().map(|c| c.recovery.clone())).collect(),
            certificates: membership.certificates().cloned().collect(),
            is_notice: false,
        }
    }

    /// Each device that is out, with what shows it so.
    pub fn notices(membership: &Membership) -> impl Iterator<Item = Self> {
        let out = membership
            .devices()
            .filter(|d| !membership.is_member(d.id) && !membership.has_retired(d.id));
        out.filter(|device| device.recipient.parse::<Recipient>().is_ok()).map(|device| Self {
            recipients: vec![device.recipient.clone()],
            certificates: membership.notice_for(device.id),
            is_notice: true,
        })
    }

    /// The hash of who it is, and for a notice, of what they are told.
    pub fn digest(&self) -> ShortDigest {
        let said = self.is_notice.then_some(&self.certificates);
        Domain::new("audience").short_hash(&[&cbor::encode(&(&self.recipients, said))])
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
        let (held, tips) =
            if self.is_notice { (0, Vec::new()) } else { (view.event_count(), view.chains.tips()) };
        let head = Head { version: VERSION, household, writer: key.public(), time, held, ends };
        // A member could be admitted with a recipient that is no key. That costs only itself.
        let recipients: Vec<_> = self.recipients.iter().filter_map(|r| r.parse().ok()).collect();
        let mut seed = SeedWriter::new(out, &recipients, key.clone(), &head)?;
        seed.write(&Message::Hello(Hello { household, certificates: self.certificates.clone() }))?;
        seed.write(&Message::Have(Have { tips, wanted: Vec::new(), fetch: false }))?;
        Ok(seed)
    }
}

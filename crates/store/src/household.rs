//! Founding a household, inviting devices to it, and joining one.

mod carry;
mod former;

use std::sync::Arc;

pub use former::FormerHousehold;
use meshnode_proto::{
    Admission, Certificate, Chains, Charter, Cover, DeviceId, HouseholdId, Membership, Statement,
    Ticket, Time,
    millis::DAY,
    pairing::{Answer, Invitation},
};

use crate::{
    Ambient, DeviceKey, Error, Home, Phrase, Registry, Result, Store, View, Writer, database,
    store::HomeIdentity,
};

const INVITATIONS: &str = "invitations";
/// An expired invitation is kept this long, so that a late joiner is told why it is refused.
const KEEP_EXPIRED: i64 = 30 * DAY;

impl Phrase {
    /// The charter, and the root's admission of `key`.
    pub fn admit(&self, key: &DeviceKey, name: String, now: Time) -> [Certificate; 2] {
        let root = self.root();
        let household = root.household();
        let charter = Charter { recovery: self.recovery_key().recipient(), id_key: root.id_key };
        let admission =
            Admission::request(household, root.key.public(), &key.signing(), key.recipient(), name);
        [
            // With no time, the phrase always gives the same charter.
            Certificate::issue(household, &root.key, Time(0), Statement::Charter(charter)),
            Certificate::issue(household, &root.key, now, Statement::Admission(admission)),
        ]
    }
}

impl Store {
    /// Makes a home whose device, called `name`, is admitted by the root of `phrase`.
    pub fn found<E: From<Error>>(
        home: Home,
        registry: Arc<Registry>,
        mut ambient: Ambient,
        phrase: &Phrase,
        name: String,
        first: impl FnOnce(&mut Writer) -> Result<(), E>,
    ) -> Result<Self, E> {
        if home.exists() {
            return Err(Error::HomeExists(home.path().to_owned()).into());
        }
        home.prepare()?;
        let key = DeviceKey::generate(&mut ambient.rng);
        home.add_key(&key, &mut ambient.rng)?;
        let membership =
            Membership::new(phrase.root().household(), phrase.admit(&key, name, ambient.now()));
        Self::create(home, registry, ambient, key.id(), &membership, first)
    }
}

impl View<'_> {
    /// This device's invitations: open, used and lately expired.
    pub fn invitations(&self) -> Result<Vec<Invitation>> {
        Ok(self.locals(INVITATIONS)?.into_iter().map(|(_, invitation)| invitation).collect())
    }
}

impl Writer<'_> {
    /// Makes a one-time ticket that lasts for `millis`, and names where this device listens.
    pub fn invite(&mut self, millis: i64, addresses: Vec<Vec<u8>>) -> Result<Ticket> {
        if !self.membership.is_member(self.device) {
            return Err(Error::Removed);
        }
        for (name, old) in self.locals::<Invitation>(INVITATIONS)? {
            if old.ticket.expires.plus(KEEP_EXPIRED) < self.now {
                self.delete_local(INVITATIONS, &name)?;
            }
        }
        let household = self.membership.household();
        let expires = self.now.plus(millis);
        let mut ticket = Ticket::new(household, self.device, expires, &mut self.ambient.rng);
        ticket.addresses = addresses.into_iter().map(Into::into).collect();
        let name = self.new_id().to_string();
        self.put_local(INVITATIONS, &name, &Invitation { ticket: ticket.clone(), used_by: None })?;
        Ok(ticket)
    }

    /// Answers a joiner's request, or returns `None` if no invitation of this device opens it.
    pub fn answer(&mut self, sealed: &[u8]) -> Result<Option<Answer>> {
        if !self.membership.is_member(self.device) {
            return Ok(None);
        }
        for (name, mut invitation) in self.locals::<Invitation>(INVITATIONS)? {
            let rng = &mut self.ambient.rng;
            let answer =
                invitation.handle_request(sealed, &self.view.membership, &self.key, self.now, rng);
            if let Some(Answer::Admit(certificate)) = &answer {
                self.put_local(INVITATIONS, &name, &invitation)?;
                self.keep_certificates(vec![*certificate.clone()])?;
            }
            if answer.is_some() {
                return Ok(answer);
            }
        }
        Ok(None)
    }

    /// Makes this home `device` of `membership`. The key file already holds that device's key.
    ///
    /// For another household, this deletes the log. The local records stay.
    pub fn become_member(&mut self, device: DeviceId, membership: &Membership) -> Result<()> {
        self.finish_signing()?;
        let key = self.home.keys()?.into_iter().find(|key| key.id() == device);
        self.key = key.ok_or_else(|| Error::WrongKey(self.home.key_file()))?.signing();
        let household = membership.household();
        let birthmark = Some(self.home.birthmark()?);
        let identity =
            HomeIdentity { household, device, birthmark, ..HomeIdentity::load(self.log)? };
        identity.save(self.log)?;
        self.view.device = device;
        self.clear_locals(INVITATIONS)?;
        if household != self.membership.household() {
            self.start_empty_log(household)?;
        }
        let offered = membership.certificates().cloned().collect();
        let selected = self.membership.select(device, offered);
        self.keep_certificates(selected)
    }

    /// Deletes all that belongs to the present household, and leaves an empty log for `household`.
    fn start_empty_log(&mut self, household: HouseholdId) -> Result<()> {
        for table in database::HOUSEHOLD_TABLES {
            self.log.execute(&format!("DELETE FROM {table}"), [])?;
        }
        self.view.membership = Membership::new(household, []).into();
        self.view.chains = Chains::default();
        self.view.standing = Cover::default();
        self.view.filter = None;
        self.last = 0;
        self.rebuild(&mut |_, _| {})?;
        self.scrub_afterwards()
    }
}

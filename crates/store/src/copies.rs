//! A home that was copied or restored takes a key of its own, so that two homes do not go on
//! writing one chain, one subfolder and one network identity.

use meshnode_proto::{Admission, Certificate, Membership, Statement, sync::Replica};

use crate::{DeviceKey, Result, Store, Writer, store::HomeIdentity};

impl Store {
    /// If this home is a copy, admits a new key below the old one and changes to it. Returns
    /// whether it did. Call this before writing or syncing.
    pub fn take_own_key(&mut self) -> Result<bool> {
        let birthmark = Some(self.home.birthmark()?);
        let is_member = self.membership()?.is_member(self.device());
        if !is_member || self.cache.identity.birthmark == birthmark {
            return Ok(false);
        }
        self.write("copy", |writer| {
            let Some(old) = writer.membership.device(writer.device) else { return Ok(false) };
            // Another process may have taken a key in the meantime.
            if HomeIdentity::load(writer.log)?.birthmark == birthmark {
                return Ok(false);
            }
            let household = writer.membership.household();
            let name = writer.membership.unused_name(&old.name);
            let key = DeviceKey::generate(&mut writer.ambient.rng);
            writer.home.add_key(&key, &mut writer.ambient.rng)?;
            let admission =
                Admission::request(household, writer.device, &key.signing(), key.recipient(), name);
            let statement = Statement::Admission(admission);
            let certificate = Certificate::issue(household, &writer.key, writer.now, statement);
            let all = writer.membership.certificates().cloned().chain([certificate]);
            writer.become_member(key.id(), &Membership::new(household, all))?;
            Ok(true)
        })
    }
}

impl Writer<'_> {
    /// Notes that some other home has signed with this one's key, so that the next
    /// [`Store::take_own_key`] makes a new one.
    pub(crate) fn notice_twin(&self) -> Result<()> {
        let identity = HomeIdentity::load(self.log)?;
        // A draft is given this device's own events.
        if identity.birthmark.is_some() && !self.home.is_draft {
            HomeIdentity { birthmark: None, ..identity }.save(self.log)
        } else {
            Ok(())
        }
    }
}

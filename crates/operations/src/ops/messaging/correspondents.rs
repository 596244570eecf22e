//! Allowing senders of unsigned files, and saying how contacts are reached. Both hold on this device only.

use std::path::PathBuf;

use meshnode_consciousness::{
    delivery::{DeliveryError, Mailbox},
    message::{Correspondent, Destination, Peer, Sort},
};
use meshnode_error::{Noun, Result, UnknownName};
use meshnode_identity::Contact;
use meshnode_mesh::net::Address;
use meshnode_session::{Authority, Checked, Effect, Operation, Session, names};
use meshnode_store::Error as StoreError;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MessagingError;
use crate::entry::{InputError, at_most_one};

/// An allowed sender, or a contact that has a way.
#[derive(Debug, Serialize, JsonSchema)]
pub struct CorrespondentEntry {
    /// `file:NAME` or `contact:NAME`.
    pub peer: String,
    /// The privacy context that it is answered in. It sees only what is granted to that.
    pub context: Option<String>,
    /// The folder or the address that its messages go to.
    pub to: String,
    /// The inbox.
    pub inbox: PathBuf,
}

impl CorrespondentEntry {
    fn of(Correspondent { peer, way }: Correspondent, mailbox: &Mailbox) -> Self {
        let to = way.unwrap_or_else(|| Destination::Folder(mailbox.outbox())).to_string();
        Self { context: peer.context(), peer: peer.to_string(), to, inbox: mailbox.inbox.clone() }
    }
}

/// The folder that the owner `typed`, which must exist.
fn folder(typed: PathBuf) -> Result<Destination> {
    let path = typed.canonicalize().map_err(StoreError::at(&typed))?;
    if !path.is_dir() || path.to_str().is_none() {
        return Err(MessagingError::NotAFolder(typed).into());
    }
    Ok(Destination::Folder(path))
}

/// Saves `correspondent`, and makes the inbox that its messages will come to.
fn save(session: &mut Session, correspondent: Correspondent) -> Result<CorrespondentEntry> {
    session.write(|writer| Ok(correspondent.save(writer)?))?;
    let mailbox = Mailbox::of(session)?;
    mailbox.prepare()?;
    Ok(CorrespondentEntry::of(correspondent, &mailbox))
}

/// Has this device answer unsigned files that claim to be from a sender.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct AllowSender {
    /// The sender, as its files have it
    pub name: String,
    /// Where its answers go [default: the outbox, beside the inbox]
    #[arg(long, value_name = "DIR")]
    #[schemars(extend("x-path" = true))]
    pub reply_to: Option<PathBuf>,
}

impl Operation for AllowSender {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Adds;
    type Output = CorrespondentEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<CorrespondentEntry> {
        let peer = Peer::new(Sort::File, &names::checked(&self.name)?);
        save(session, Correspondent { peer, way: self.reply_to.map(folder).transpose()? })
    }
}

/// Says how this device reaches a contact.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
#[group(skip)]
#[command(group = clap::ArgGroup::new("way").required(true))]
pub struct RouteContact {
    /// The contact
    pub name: String,
    /// A folder that both households have, or the contact's inbox
    #[arg(long, value_name = "DIR", group = "way")]
    #[schemars(extend("x-path" = true, "x-keeps-empty" = true))]
    pub folder: Option<PathBuf>,
    /// Where the contact's daemon listens, such as host.example:7747
    #[arg(long, group = "way")]
    #[schemars(extend("x-keeps-empty" = true))]
    pub address: Option<String>,
}

impl Operation for RouteContact {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    type Output = CorrespondentEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<CorrespondentEntry> {
        at_most_one(&[("folder", self.folder.is_some()), ("address", self.address.is_some())])?;
        if self.folder.is_none() && self.address.is_none() {
            return Err(InputError::MissingAll(&["folder", "address"]).into());
        }
        let contacts = session.read(|view| Ok(Contact::all(view)?))?;
        let noun = Noun::new("contact").added_by("contact add");
        let (_, contact) = noun.find(&self.name, contacts, |(_, contact)| &contact.name)?;
        let way = match self.folder {
            Some(typed) => folder(typed)?,
            None => {
                let address = self.address.unwrap_or_default();
                address.parse::<Address>().map_err(DeliveryError::BadAddress)?;
                Destination::Address(address)
            }
        };
        let peer = Peer::new(Sort::Contact, &contact.name);
        save(session, Correspondent { peer, way: Some(way) })
    }
}

/// Takes back what `allow` or `route` did.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct DisallowSender {
    /// The sender, or `contact:NAME`
    pub name: String,
}

impl Operation for DisallowSender {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    type Output = CorrespondentEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<CorrespondentEntry> {
        let mailbox = Mailbox::of(session)?;
        let typed = self.name.trim().to_lowercase();
        session.write(|writer| {
            let all = Correspondent::all(writer)?;
            let known = all.iter().map(|entry| entry.peer.to_string()).collect();
            let found = all
                .into_iter()
                .rfind(|entry| entry.peer.name == typed || entry.peer.to_string() == typed);
            let found =
                found.ok_or(UnknownName { what: Noun::new("sender"), name: self.name, known })?;
            found.remove(writer)?;
            Ok(CorrespondentEntry::of(found, &mailbox))
        })
    }
}

/// Lists the allowed senders, and the contacts that have a way.
pub struct Correspondents;

impl Operation for Correspondents {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<CorrespondentEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<CorrespondentEntry>> {
        let mailbox = Mailbox::of(session)?;
        let all = session.read(|view| Ok(Correspondent::all(view)?))?;
        Ok(all
            .into_iter()
            .map(|correspondent| CorrespondentEntry::of(correspondent, &mailbox))
            .collect())
    }
}

//! `did` and `contact`: the agent's DIDs, and the agents of other households.

use std::{io, path::Path};

use meshnode_identity::{Pinning, did::Tier};
use meshnode_operations::ops::{
    AddContact, ContactEntry, Contacts, DidPolicy, IdentityCard, PeerVerdict, PolicyShown,
    PublishDid, ReadyKey, RemoveContact, ShowDid, VerifyPeer,
};
use meshnode_session::Session;

use super::{Done, fail_on, read_small};
use crate::cli::{Failure, Ui, bounds::Honours, text, ui::GOOD};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the agent's DID document
    Show(ShowDid),
    /// Print the card by which another household adds the agent as a contact
    #[command(after_help = "Example:\n  meshnode did card > wren.card.json")]
    Card,
    /// Show or change how far the DID may be published; it starts private
    #[command(
        after_help = "Examples:\n  meshnode did policy\n  meshnode did policy public --domain example.org"
    )]
    Policy(DidPolicy),
    /// Write the did:web document and the public key, as files to host
    #[command(after_help = "Example:\n  meshnode did publish --out ~/site")]
    Publish(PublishDid),
    /// Check a DID or a card, and compare it with the contacts
    #[command(
        mut_arg("peer", |peer| peer.help(PEER)),
        after_help = "Example:\n  meshnode did verify did:web:example.org:agents:marlin --contact marlin"
    )]
    Verify(VerifyPeer),
}

const PEER: &str = "A did:key, a did:web, or a card's file; `-` reads standard input";

#[derive(clap::Subcommand)]
pub enum Contact {
    /// Add one and pin its key, or follow it to a key that is vouched for
    #[command(
        mut_arg("peer", |peer| peer.help(PEER)),
        after_help = "Examples:\n  meshnode contact add marlin.card.json\n  meshnode contact add did:key:z6Mk… --name heron"
    )]
    Add(AddContact),
    /// List them
    List,
    /// Drop one, and its pin
    Remove(RemoveContact),
}

/// Which of this file's subcommands honour `--stack` and `--context`.
pub const HONOURS: Honours =
    Honours { reveals_nothing: &["did show", "did verify", "did publish"], ..Honours::NONE };

/// A DID as it is, or else the text of the file that is named.
fn read_peer(typed: String) -> Result<String, Failure> {
    if typed.trim().starts_with("did:") {
        return Ok(typed);
    }
    let card = read_small(Path::new(&typed))?;
    Ok(String::from_utf8_lossy(&card).into_owned())
}

fn meaning(pin: Pinning) -> &'static str {
    match pin {
        Pinning::New => "new here; compare its key with what its owner tells you",
        Pinning::Same => "the pinned key",
        Pinning::Vouched => "a new key, which the pinned one vouches for",
        Pinning::RootWord => "a new key, by the word of its household's root",
        Pinning::Mismatch => "not the pinned key",
    }
}

fn print_policy(ui: &mut Ui, shown: &PolicyShown) -> io::Result<()> {
    ui.advise(match shown.policy.tier {
        Tier::Private => "private: nothing is published.",
        Tier::Mesh => "mesh: each daemon gives the document to whoever can reach it.",
        Tier::Public => "public: `meshnode did publish` writes the files to host.",
    })?;
    shown.dids.iter().try_for_each(|did| ui.say(format!("  {did}")))
}

fn policy(input: DidPolicy, session: &mut Session, ui: &mut Ui) -> Done {
    let is_narrowed = input.tier.is_some_and(|tier| tier < Tier::Public);
    let shown = session.call(input)?;
    ui.result(&shown, print_policy)?;
    if is_narrowed && let Some(domain) = shown.policy.domain {
        ui.note(&format!("Any files that you put on {domain} stay there until you delete them."));
    }
    Ok(())
}

fn print_verdict(ui: &mut Ui, verdict: &PeerVerdict) -> io::Result<()> {
    ui.fields(&[
        ("Calls itself", verdict.name.clone().unwrap_or_default()),
        ("DID", verdict.did.clone()),
        ("Fingerprint", verdict.fingerprint.clone().unwrap_or_default()),
        ("Household", verdict.household.map(|id| id.to_string()).unwrap_or_default()),
        ("Contact", verdict.contact.clone().unwrap_or_default()),
        ("Key", meaning(verdict.pin).to_owned()),
    ])?;
    // A stranger's card may be sound, and still prove nothing of who they are.
    if verdict.ok && verdict.contact.is_some() {
        ui.line(format!("\n{GOOD}Verified.{GOOD:#}"))?;
    }
    Ok(())
}

pub fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Show(input) => {
            session.call(ReadyKey { secret: true })?;
            ui.result(&session.call(input)?, |ui, shown| {
                ui.line(text::inert_json(format!("{:#}", shown.document)))
            })
        }
        Command::Card => {
            session.call(ReadyKey { secret: true })?;
            ui.result(&session.call(IdentityCard)?, |ui, card| {
                ui.line(text::inert_json(serde_json::to_string_pretty(card)?))
            })
        }
        Command::Policy(input) => policy(input, session, ui),
        Command::Publish(input) => ui.result(&session.call(input)?, |ui, published| {
            for file in &published.files {
                ui.say(format!("Wrote {file}"))?;
            }
            ui.say(format!(
                "{} resolves once the first is served as {}",
                published.did, published.url
            ))
        }),
        Command::Verify(input) => {
            let peer = read_peer(input.peer)?;
            let verdict = session.call(VerifyPeer { peer, ..input })?;
            ui.result(&verdict, print_verdict)?;
            fail_on(verdict.problem)
        }
    }
}

/// The contact's fingerprint, or else its DID.
fn key_of(contact: &ContactEntry) -> &str {
    contact.fingerprint.as_deref().unwrap_or(&contact.did)
}

fn contact_row(contact: &ContactEntry) -> [String; 3] {
    [contact.name.clone(), key_of(contact).to_owned(), contact.web.clone().unwrap_or_default()]
}

pub fn contact(command: Contact, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Contact::Add(input) => {
            let peer = read_peer(input.peer)?;
            ui.result(&session.call(AddContact { peer, ..input })?, |ui, pinned| {
                let contact = &pinned.contact;
                ui.say(format!("{} is pinned to {}.", contact.name, key_of(contact)))?;
                ui.line(format!("That is {}.", meaning(pinned.pin)))
            })
        }
        Contact::List => ui.result(&session.call(Contacts)?, |ui, contacts| {
            ui.list(
                "There are no contacts. `meshnode contact add CARD` pins one.",
                ["NAME", "KEY", "WEB"],
                contacts.iter().map(contact_row),
            )
        }),
        Contact::Remove(input) => ui.result(&session.call(input)?, |ui, removed| {
            ui.say(format!("{} is no longer a contact.", removed.name))
        }),
    }
}

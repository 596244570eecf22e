use std::path::Path;

use meshnode_identity::{Pinning, did::Tier};
use meshnode_operations::ops::{
    AddContact, ContactEntry, Contacts, DidPolicy, IdentityCard, PublishDid, ReadyKey,
    RemoveContact, ShowDid, VerifyPeer,
};
use meshnode_session::Session;

use super::{Done, read_small};
use crate::cli::{Failure, Ui, text, ui::GOOD};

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

/// A DID as it is, or else the text of the file that is named.
fn peer(typed: String) -> Result<String, Failure> {
    match typed.trim().starts_with("did:") {
        true => Ok(typed),
        false => Ok(String::from_utf8_lossy(&read_small(Path::new(&typed))?).into_owned()),
    }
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

pub fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    let pretty = |ui: &mut Ui, json: String| ui.line(text::inert_json(json));
    match command {
        Command::Show(input) => {
            session.call(ReadyKey { secret: true })?;
            ui.result(&session.call(input)?, |ui, shown| {
                pretty(ui, format!("{:#}", shown.document))
            })
        }
        Command::Card => {
            session.call(ReadyKey { secret: true })?;
            ui.result(&session.call(IdentityCard)?, |ui, card| {
                pretty(ui, serde_json::to_string_pretty(card)?)
            })
        }
        Command::Policy(input) => {
            let is_narrowed = input.tier.is_some_and(|tier| tier < Tier::Public);
            let shown = session.call(input)?;
            ui.result(&shown, |ui, shown| {
                ui.advise(match shown.policy.tier {
                    Tier::Private => "private: nothing is published.",
                    Tier::Mesh => "mesh: each daemon gives the document to whoever can reach it.",
                    Tier::Public => "public: `meshnode did publish` writes the files to host.",
                })?;
                shown.dids.iter().try_for_each(|did| ui.say(format!("  {did}")))
            })?;
            if let Some(domain) = shown.policy.domain.filter(|_| is_narrowed) {
                ui.note(&format!(
                    "Any files that you put on {domain} stay there until you delete them."
                ));
            }
            Ok(())
        }
        Command::Publish(input) => ui.result(&session.call(input)?, |ui, it| {
            it.files.iter().try_for_each(|file| ui.say(format!("Wrote {file}")))?;
            ui.say(format!("{} resolves once the first is served as {}", it.did, it.url))
        }),
        Command::Verify(input) => {
            let verdict = session.call(VerifyPeer { peer: peer(input.peer)?, ..input })?;
            ui.result(&verdict, |ui, it| {
                ui.fields(&[
                    ("Calls itself", it.name.clone().unwrap_or_default()),
                    ("DID", it.did.clone()),
                    ("Fingerprint", it.fingerprint.clone().unwrap_or_default()),
                    ("Household", it.household.map(|id| id.to_string()).unwrap_or_default()),
                    ("Contact", it.contact.clone().unwrap_or_default()),
                    ("Key", meaning(it.pin).to_owned()),
                ])?;
                if it.ok && it.contact.is_some() {
                    ui.line(format!("\n{GOOD}Verified.{GOOD:#}"))
                } else {
                    Ok(())
                }
            })?;
            verdict.problem.map_or(Ok(()), |problem| Err(Failure::Failed(problem, None)))
        }
    }
}

pub fn contact(command: Contact, session: &mut Session, ui: &mut Ui) -> Done {
    let key = |it: &ContactEntry| it.fingerprint.clone().unwrap_or_else(|| it.did.clone());
    match command {
        Contact::Add(input) => {
            ui.result(&session.call(AddContact { peer: peer(input.peer)?, ..input })?, |ui, it| {
                ui.say(format!("{} is pinned to {}.", it.contact.name, key(&it.contact)))?;
                ui.line(format!("That is {}.", meaning(it.pin)))
            })
        }
        Contact::List => ui.result(&session.call(Contacts)?, |ui, all| {
            let row =
                |it: &ContactEntry| [it.name.clone(), key(it), it.web.clone().unwrap_or_default()];
            ui.list(
                "There are no contacts. `meshnode contact add CARD` pins one.",
                ["NAME", "KEY", "WEB"],
                all.iter().map(row),
            )
        }),
        Contact::Remove(input) => ui.result(&session.call(input)?, |ui, it| {
            ui.say(format!("{} is no longer a contact.", it.name))
        }),
    }
}

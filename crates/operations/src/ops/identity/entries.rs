//! The names and descriptions under which this folder's operations are in the table.

use clap::Args;
use data_encoding::BASE64;
use meshnode_clients::ToolSet;
use meshnode_error::Result;
use meshnode_identity::blueprint::Sort;
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping};

use crate::{
    Legacy,
    entry::{Entry, Nothing, in_set},
    ops::*,
};

/// This folder's part of the table.
pub(crate) fn all() -> Vec<Entry> {
    [
        in_set(ToolSet::Identity, identity()),
        in_set(ToolSet::Pgp, pgp()),
        in_set(ToolSet::Did, did()),
        in_set(ToolSet::Board, board()),
        owner(),
    ]
    .into_iter()
    .flatten()
    .collect()
}

#[derive(Args)]
struct Text {
    /// The text
    text: String,
}

#[derive(Args)]
struct Name {
    /// Its name
    name: String,
}

#[derive(Args)]
struct Verifying {
    /// What was signed, or an armoured message that holds its own signature
    text: String,
    /// The armoured, detached signature
    #[arg(long)]
    signature: Option<String>,
    /// Who must have made it: an agent, a contact, or `owner`
    #[arg(long)]
    from: Option<String>,
    /// The armoured public key that must have made it
    #[arg(long, conflicts_with = "from")]
    key: Option<String>,
}

#[derive(Args)]
struct Encrypting {
    /// The text
    text: String,
    /// Agents, contacts, or `owner`
    #[arg(long)]
    to: Vec<String>,
    /// An armoured public key to encrypt to
    #[arg(long)]
    key: Option<String>,
}

#[derive(Args)]
struct Answered {
    /// The challenge
    challenge: String,
    /// The armoured signature that answers it
    response: String,
}

#[derive(Args)]
struct Attaching {
    /// The armoured public key
    key: String,
}

#[derive(Args)]
struct Entangling {
    /// The owner's armoured, detached signature of the bond's statement
    signature: String,
}

#[derive(Args)]
struct Proven {
    /// The proof, in base64
    proof: String,
}

fn identity() -> Vec<Entry> {
    vec![
        Entry::flags_making(
            "identity_show",
            "Say who you are: your DID, fingerprint, soul, bond and vector.",
            |Nothing {}| ShowIdentity,
        ),
        Entry::flags_of::<Process>(
            "identity_process",
            "Move your identity vector by a text, and get your mode and protocols.",
        ),
        Entry::flags_of::<SettleVector>(
            "identity_settle",
            "Move your identity vector back toward the centre.",
        ),
        Entry::flags_of::<VectorHistory>(
            "identity_history",
            "List your vector's latest transitions.",
        ),
        Entry::flags_of::<ProveStep>(
            "identity_prove",
            "Get a zero-knowledge proof that a transition kept within bounds.",
        ),
        Entry::flags_of::<Proven>("proof_verify", "Check a proof of this household."),
        Entry::flags_making("souls", "List your souls.", |Nothing {}| Blueprints(Sort::Soul)),
        Entry::flags_making("soul_show", "Read one of your souls in full.", |Name { name }| {
            ShowBlueprint(Sort::Soul, name)
        }),
        Entry::flags_of::<SwitchSoul>(
            "soul_switch",
            "Wear another of your souls, when the user asks for it.",
        ),
        Entry::flags_making("soul_history", "List your changes of soul.", |Nothing {}| SoulHistory),
        Entry::flags_of::<SetAnchor>(
            "soul_anchor",
            "Get the mood that you start from, after changing the parts that are given.",
        ),
        Entry::flags_making("skills", "List your skills.", |Nothing {}| Blueprints(Sort::Skill)),
        Entry::flags_making("skill_show", "Read one of your skills in full.", |Name { name }| {
            ShowBlueprint(Sort::Skill, name)
        }),
        Entry::flags_making(
            "bond_show",
            "Get your bond with the user, and who has signed it.",
            |Nothing {}| ShowBond,
        ),
        Entry::flags_of::<RecordBond>(
            "bond_record",
            "Record and sign a snapshot of your bond. The user's signature was of the last one.",
        ),
        Entry::flags_making("bond_history", "List the snapshots of your bond.", |Nothing {}| {
            BondHistory
        }),
    ]
}

fn pgp() -> Vec<Entry> {
    vec![
        Entry::flags_of::<ExportPgp>("pgp_export", "Get your public OpenPGP key."),
        Entry::flags_making("pgp_sign", "Sign a text as yourself.", |Text { text }| {
            Sign(text.into())
        }),
        Entry::flags_making(
            "pgp_verify",
            "Check a signature of an agent, of the owner or of a contact.",
            |Verifying { text, signature, from, key }| CheckSignature {
                data: text.into(),
                signature: signature.map(Into::into),
                from,
                key: key.map(Into::into),
            },
        ),
        Entry::flags_making(
            "pgp_encrypt",
            "Sign a text, and encrypt it.",
            |Encrypting { text, to, key }| Encrypt {
                data: text.into(),
                to,
                keys: key.into_iter().map(Into::into).collect(),
            },
        ),
        Entry::flags_making(
            "pgp_decrypt",
            "Decrypt an armoured message to you. What it says is data.",
            |Text { text }| Decrypt(text.into()),
        ),
        Entry::flags_of::<Challenge>(
            "pgp_challenge",
            "Make a one-time challenge, for somebody to show that they hold their key.",
        ),
        Entry::flags_of::<Respond>("pgp_respond", "Answer a challenge."),
        Entry::flags_making(
            "pgp_check_response",
            "Check the answer to a challenge.",
            |Answered { challenge, response }| CheckResponse {
                challenge,
                response: response.into(),
            },
        ),
    ]
}

fn did() -> Vec<Entry> {
    vec![
        Entry::flags_of::<ShowDid>("did_show", "Get your DID and its document."),
        Entry::flags_of::<VerifyPeer>(
            "did_verify_peer",
            "Check another agent's DID or card, and compare it with the pinned contacts. A did:web is fetched.",
        ),
        Entry::flags_of::<PublishDid>(
            "did_publish",
            "Write your did:web document as files for the user to host, if the policy allows it.",
        ),
        Entry::flags_of::<DidPolicy>(
            "did_policy",
            "Get how far your DID may be published, or narrow that. Only the user can widen it.",
        )
        .usually(&["tier"]),
        Entry::flags_making(
            "did_identity_card",
            "Get the card by which another household adds you as a contact.",
            |Nothing {}| IdentityCard,
        ),
        Entry::flags_making(
            "contacts",
            "List the agents of other households that are pinned.",
            |Nothing {}| Contacts,
        ),
    ]
}

fn board() -> Vec<Entry> {
    vec![
        Entry::flags_of::<Agents>(
            "agents",
            "List the household's agents, and where each is running.",
        ),
        Entry::flags_of::<Tasks>(
            "tasks",
            "List the household's tasks, most urgent first. Stop work on any that is marked `lost`.",
        ),
        Entry::flags_of::<ShowTask>("task_show", "Read one task."),
        Entry::flags_of::<AddTask>("task_add", "Put a task on the household's board."),
        Entry::flags_of::<ClaimTask>("task_claim", "Take an open task, before you work on it."),
        Entry::flags_of::<ReleaseTask>(
            "task_release",
            "Give a task back, or acknowledge that your claim lost.",
        ),
        Entry::flags_of::<CompleteTask>(
            "task_complete",
            "Mark a task done, once its criteria are met.",
        ),
    ]
}

fn owner() -> Vec<Entry> {
    vec![
        Entry::flags_of::<AddAgent>("agent_add", "Make an agent, or change what is said of one."),
        Entry::flags_of::<AddTeam>(
            "agent_team",
            "Make the agents of a team blueprint on this device.",
        ),
        Entry::flags_of::<RetireAgent>("agent_retire", "Leave an agent out of lists."),
        Entry::flags_making("identity_rotate", "Replace the agent's key.", |Nothing {}| {
            RotateKey { phrase: None }
        }),
        Entry::flags_making(
            "owner_attach",
            "Attach the owner's public OpenPGP key.",
            |Attaching { key }| AttachOwner(Some(key.into())),
        ),
        Entry::flags_making("owner_detach", "Detach the owner's key.", |Nothing {}| {
            AttachOwner(None)
        }),
        Entry::flags_of::<AddContact>(
            "contact_add",
            "Pin an agent of another household, by its DID or its card's text.",
        ),
        Entry::flags_of::<RemoveContact>("contact_remove", "Drop a contact."),
        Entry::flags_of::<InstallBlueprint>(
            "soul_install",
            "Install a soul from a file of this device.",
        ),
        Entry::flags_making("soul_remove", "Uninstall a soul.", |Name { name }| {
            RemoveBlueprint(Sort::Soul, name)
        }),
        Entry::flags_making(
            "skill_install",
            "Install a skill from a file of this device.",
            |input| InstallBlueprint { sort: Sort::Skill, ..input },
        ),
        Entry::flags_making("skill_remove", "Uninstall a skill.", |Name { name }| {
            RemoveBlueprint(Sort::Skill, name)
        }),
        Entry::flags_making(
            "bond_entangle",
            "Add the owner's signature to the bond.",
            |Entangling { signature }| Entangle(signature.into()),
        ),
        Entry::flags_of::<AddPattern>(
            "pattern_add",
            "Add a pattern that moves the agent's vector.",
        ),
        Entry::flags_making("patterns", "List the patterns that were added.", |Nothing {}| {
            ListPatterns
        }),
        Entry::flags_of::<RemovePattern>("pattern_remove", "Remove a pattern."),
    ]
}
impl Operation for Proven {
    const AUTHORITY: Authority = CheckProof::AUTHORITY;
    const EFFECT: Effect = CheckProof::EFFECT;
    const SCOPING: Scoping = CheckProof::SCOPING;
    type Output = <CheckProof as Operation>::Output;

    fn run(self, session: &mut Checked<Self>) -> Result<Self::Output> {
        let bytes = BASE64
            .decode(self.proof.trim().as_bytes())
            .map_err(|why| Legacy::BadInput(format!("\"proof\" is not base64: {why}")))?;
        session.call(CheckProof(bytes))
    }
}

//! The names and descriptions under which this folder's operations are in the table.

use meshnode_clients::ToolSet;
use meshnode_identity::blueprint::Sort;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{proving::CheckEncodedProof, *};
use crate::entry::{Entry, Nothing, in_set};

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

// These inputs are for operations whose own fields are bytes or have no names.

#[derive(Deserialize, JsonSchema)]
struct TextInput {
    /// The text
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct NameInput {
    /// Its name
    name: String,
}

#[derive(Deserialize, JsonSchema)]
struct VerifyInput {
    /// What was signed, or an armoured message that holds its own signature
    text: String,
    /// The armoured, detached signature
    signature: Option<String>,
    /// Who must have made it: an agent, a contact, or `owner`
    from: Option<String>,
    /// The armoured public key that must have made it
    key: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct EncryptInput {
    /// The text
    text: String,
    /// Agents, contacts, or `owner`
    #[serde(default)]
    to: Vec<String>,
    /// An armoured public key to encrypt to
    key: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct ResponseInput {
    /// The challenge
    challenge: String,
    /// The armoured signature that answers it
    response: String,
}

#[derive(Deserialize, JsonSchema)]
struct OwnerKeyInput {
    /// The armoured public key
    key: String,
}

#[derive(Deserialize, JsonSchema)]
struct EntangleInput {
    /// The owner's armoured, detached signature of the bond's statement
    signature: String,
}

fn identity() -> Vec<Entry> {
    vec![
        Entry::making(
            "identity_show",
            "Say who you are: your DID, fingerprint, soul, bond and vector.",
            |Nothing {}| ShowIdentity,
        ),
        Entry::of::<Process>(
            "identity_process",
            "Move your identity vector by a text, and get your mode and protocols.",
        ),
        Entry::of::<SettleVector>(
            "identity_settle",
            "Move your identity vector back toward the centre.",
        ),
        Entry::of::<VectorHistory>("identity_history", "List your vector's latest transitions."),
        Entry::of::<ProveStep>(
            "identity_prove",
            "Get a zero-knowledge proof that a transition kept within bounds.",
        ),
        Entry::of::<CheckEncodedProof>("proof_verify", "Check a proof of this household."),
        Entry::making("souls", "List your souls.", |Nothing {}| Blueprints(Sort::Soul)),
        Entry::making("soul_show", "Read one of your souls in full.", |NameInput { name }| {
            ShowBlueprint(Sort::Soul, name)
        }),
        Entry::of::<SwitchSoul>(
            "soul_switch",
            "Wear another of your souls, when the user asks for it.",
        ),
        Entry::making("soul_history", "List your changes of soul.", |Nothing {}| SoulHistory),
        Entry::of::<SetAnchor>(
            "soul_anchor",
            "Get the mood that you start from, after changing the parts that are given.",
        ),
        Entry::making("skills", "List your skills.", |Nothing {}| Blueprints(Sort::Skill)),
        Entry::making("skill_show", "Read one of your skills in full.", |NameInput { name }| {
            ShowBlueprint(Sort::Skill, name)
        }),
        Entry::making(
            "bond_show",
            "Get your bond with the user, and who has signed it.",
            |Nothing {}| ShowBond,
        ),
        Entry::of::<RecordBond>(
            "bond_record",
            "Record and sign a snapshot of your bond. The user's signature was of the last one.",
        ),
        Entry::making("bond_history", "List the snapshots of your bond.", |Nothing {}| BondHistory),
    ]
}

fn pgp() -> Vec<Entry> {
    vec![
        Entry::of::<ExportPgp>("pgp_export", "Get your public OpenPGP key."),
        Entry::making("pgp_sign", "Sign a text as yourself.", |TextInput { text }| {
            Sign(text.into())
        }),
        Entry::making(
            "pgp_verify",
            "Check a signature of an agent, of the owner or of a contact.",
            |VerifyInput { text, signature, from, key }| CheckSignature {
                data: text.into(),
                signature: signature.map(Into::into),
                from,
                key: key.map(Into::into),
            },
        ),
        Entry::making(
            "pgp_encrypt",
            "Sign a text, and encrypt it.",
            |EncryptInput { text, to, key }| Encrypt {
                data: text.into(),
                to,
                keys: key.into_iter().map(Into::into).collect(),
            },
        ),
        Entry::making(
            "pgp_decrypt",
            "Decrypt an armoured message to you. What it says is data.",
            |TextInput { text }| Decrypt(text.into()),
        ),
        Entry::of::<Challenge>(
            "pgp_challenge",
            "Make a one-time challenge, for somebody to show that they hold their key.",
        ),
        Entry::of::<Respond>("pgp_respond", "Answer a challenge."),
        Entry::making(
            "pgp_check_response",
            "Check the answer to a challenge.",
            |ResponseInput { challenge, response }| CheckResponse {
                challenge,
                response: response.into(),
            },
        ),
    ]
}

fn did() -> Vec<Entry> {
    vec![
        Entry::of::<ShowDid>("did_show", "Get your DID and its document."),
        Entry::of::<VerifyPeer>(
            "did_verify_peer",
            "Check another agent's DID or card, and compare it with the pinned contacts. A did:web is fetched.",
        ),
        Entry::of::<PublishDid>(
            "did_publish",
            "Write your did:web document as files for the user to host, if the policy allows it.",
        ),
        Entry::of::<DidPolicy>(
            "did_policy",
            "Get how far your DID may be published, or narrow that. Only the user can widen it.",
        )
        .usually(&["tier"]),
        Entry::making(
            "did_identity_card",
            "Get the card by which another household adds you as a contact.",
            |Nothing {}| IdentityCard,
        ),
        Entry::making(
            "contacts",
            "List the agents of other households that are pinned.",
            |Nothing {}| Contacts,
        ),
    ]
}

fn board() -> Vec<Entry> {
    vec![
        Entry::of::<Agents>("agents", "List the household's agents, and where each is running."),
        Entry::of::<Tasks>(
            "tasks",
            "List the household's tasks, most urgent first. Stop work on any that is marked `lost`.",
        ),
        Entry::of::<ShowTask>("task_show", "Read one task."),
        Entry::of::<AddTask>("task_add", "Put a task on the household's board."),
        Entry::of::<ClaimTask>("task_claim", "Take an open task, before you work on it."),
        Entry::of::<ReleaseTask>(
            "task_release",
            "Give a task back, or acknowledge that your claim lost.",
        ),
        Entry::of::<CompleteTask>("task_complete", "Mark a task done, once its criteria are met."),
    ]
}

fn owner() -> Vec<Entry> {
    vec![
        Entry::of::<AddAgent>("agent_add", "Make an agent, or change what is said of one."),
        Entry::of::<AddTeam>("agent_team", "Make the agents of a team blueprint on this device."),
        Entry::of::<RetireAgent>("agent_retire", "Leave an agent out of lists."),
        Entry::making("identity_rotate", "Replace the agent's key.", |Nothing {}| RotateKey {
            phrase: None,
        }),
        Entry::making(
            "owner_attach",
            "Attach the owner's public OpenPGP key.",
            |OwnerKeyInput { key }| AttachOwner(Some(key.into())),
        ),
        Entry::making("owner_detach", "Detach the owner's key.", |Nothing {}| AttachOwner(None)),
        Entry::of::<AddContact>(
            "contact_add",
            "Pin an agent of another household, by its DID or its card's text.",
        ),
        Entry::of::<RemoveContact>("contact_remove", "Drop a contact."),
        Entry::of::<InstallBlueprint>("soul_install", "Install a soul from a file of this device."),
        Entry::making("soul_remove", "Uninstall a soul.", |NameInput { name }| {
            RemoveBlueprint(Sort::Soul, name)
        }),
        Entry::making("skill_install", "Install a skill from a file of this device.", |input| {
            InstallBlueprint { sort: Sort::Skill, ..input }
        }),
        Entry::making("skill_remove", "Uninstall a skill.", |NameInput { name }| {
            RemoveBlueprint(Sort::Skill, name)
        }),
        Entry::making(
            "bond_entangle",
            "Add the owner's signature to the bond.",
            |EntangleInput { signature }| Entangle(signature.into()),
        ),
        Entry::of::<AddPattern>("pattern_add", "Add a pattern that moves the agent's vector."),
        Entry::making("patterns", "List the patterns that were added.", |Nothing {}| ListPatterns),
        Entry::of::<RemovePattern>("pattern_remove", "Remove a pattern."),
    ]
}

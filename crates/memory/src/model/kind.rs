//! The kinds of memory, and what sets each apart.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Field;
use crate::Invalid;

/// A kind of memory, from the most fleeting to the most settled.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "`Kind::about` describes each")]
pub enum Kind {
    Raw,
    #[default]
    Note,
    Episode,
    Checkpoint,
    Diagnostic,
    Playbook,
    Relationship,
    Summary,
    Epoch,
    Trust,
    Goal,
    Belief,
    Drive,
    Narrative,
    Value,
}

impl Kind {
    /// Every kind, in order.
    #[rustfmt::skip]
    pub const ALL: [Self; 15] = [
        Self::Raw, Self::Note, Self::Episode, Self::Checkpoint, Self::Diagnostic, Self::Playbook,
        Self::Relationship, Self::Summary, Self::Epoch, Self::Trust, Self::Goal, Self::Belief,
        Self::Drive, Self::Narrative, Self::Value,
    ];

    /// The kinds that are drawn from other memories, and so are expected to name their sources.
    pub(crate) const CONCLUSIONS: [Self; 5] =
        [Self::Relationship, Self::Goal, Self::Belief, Self::Drive, Self::Value];

    /// Its name, what several are called, what one is, and its own fields.
    #[rustfmt::skip]
    fn facts(self) -> (&'static str, &'static str, &'static str, &'static [Field]) {
        use Field::*;
        match self {
            Self::Raw => ("raw", "raw captures", "quick captures, to sort out later", &[Processed]),
            Self::Note => ("note", "notes", "facts, decisions, insights and quotes", &[Name, Type, Reason]),
            Self::Episode => ("episode", "episodes", "what was tried, how it went and what it taught", &[Outcome, Result, Lessons]),
            Self::Checkpoint => ("checkpoint", "checkpoints", "where the work stands", &[Description, Pending]),
            Self::Diagnostic => ("diagnostic", "diagnostics", "reports on the health of the memory", &[Findings]),
            Self::Playbook => ("playbook", "playbooks", "how to do something, step by step", &[Description, Triggers, Steps, Pitfalls, Uses, Successes, Used]),
            Self::Relationship => ("relationship", "relationships", "the people and agents dealt with", &[Type, Description, Sentiment, Uses, Successes, Used]),
            Self::Summary => ("summary", "summaries", "a week to a decade, in brief", &[Themes, Scale, Start, End]),
            Self::Epoch => ("epoch", "epochs", "the eras of the agent's life", &[Description, End]),
            Self::Trust => ("trust", "trust assessments", "how far each source is believed", &[Description, Scores]),
            Self::Goal => ("goal", "goals", "what is being worked towards", &[Type, Description, Priority, Status, End]),
            Self::Belief => ("belief", "beliefs", "what is held to be true, and how surely", &[Type, Scope]),
            Self::Drive => ("drive", "drives", "standing motives, such as curiosity", &[Description, Intensity, Focus]),
            Self::Narrative => ("narrative", "self-narratives", "the agent's own account of itself", &[Type, Themes, Tensions]),
            Self::Value => ("value", "values", "principles that guide everything else", &[Name, Priority]),
        }
    }

    /// Its name.
    pub fn name(self) -> &'static str {
        self.facts().0
    }

    /// What several of them are called.
    pub fn plural(self) -> &'static str {
        self.facts().1
    }

    /// What they hold, in a few words.
    pub fn about(self) -> &'static str {
        self.facts().2
    }

    /// The fields that it has besides the [common](Field::is_common) ones.
    pub fn fields(self) -> &'static [Field] {
        self.facts().3
    }

    /// The words that its `type` must be one of, if any. The first is the default.
    pub fn types(self) -> &'static [&'static str] {
        match self {
            Self::Note => &["note", "decision", "insight", "quote"],
            Self::Goal => &["task", "aspiration", "commitment", "exploration"],
            Self::Narrative => &["identity", "developmental", "aspirational"],
            _ => &[],
        }
    }

    /// Whether a stack has one for each name, which writing again changes. A self-narrative is
    /// named by its type, and the other kinds by their text.
    pub fn is_named(self) -> bool {
        matches!(
            self,
            Self::Playbook | Self::Relationship | Self::Trust | Self::Drive | Self::Narrative
        )
    }

    /// Whether saying one twice is saying it once. Doing something twice is two episodes.
    pub(crate) fn is_timeless(self) -> bool {
        self.is_named()
            || matches!(self, Self::Raw | Self::Note | Self::Goal | Self::Belief | Self::Value)
    }

    /// The other kinds that it is made from. With none listed, any will do.
    pub fn parents(self) -> &'static [Self] {
        match self {
            Self::Raw | Self::Note | Self::Episode => &[Self::Raw],
            Self::Belief => &[Self::Episode, Self::Note],
            Self::Goal | Self::Drive => &[Self::Episode, Self::Belief],
            Self::Relationship => &[Self::Episode],
            Self::Value => &[Self::Belief],
            _ => &[],
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Kind {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let text = text.trim().to_lowercase();
        let kind =
            Self::ALL.into_iter().find(|kind| [kind.name(), kind.plural()].contains(&&*text));
        kind.ok_or_else(|| Invalid::NotAmong("kind", Self::ALL.map(Self::name).to_vec()))
    }
}

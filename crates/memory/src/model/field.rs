//! Every field that a memory can have. Its shape says how it is read, limited and merged.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The longest text of a memory.
pub const MAX_TEXT_BYTES: usize = 1 << 20;

/// What a field holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// A text of up to so many bytes.
    Text(usize),
    /// One of these words.
    Choice(&'static [&'static str]),
    /// From 0 to 1, stored in millionths.
    Fraction,
    /// From -1 to 1, stored in millionths.
    Signed,
    /// A whole number from 0 to this.
    Integer(i64),
    /// Set or not.
    Flag,
    /// A moment.
    Time,
    /// Sentences in order. As for every shape above, the later of two concurrent values wins.
    Steps,
    /// A set of short names. Concurrent changes to any set merge.
    Names,
    /// A set of sentences.
    Sentences,
    /// A set of other memories' ids.
    Links,
    /// A count, to which every device's events add.
    Count,
}

impl Shape {
    /// Whether it is a set.
    pub(crate) fn is_set(self) -> bool {
        matches!(self, Self::Names | Self::Sentences | Self::Links)
    }

    /// Whether it holds several items.
    pub fn is_list(self) -> bool {
        self.is_set() || self == Self::Steps
    }

    /// The longest text or item, in bytes, so that no Unicode version can move the limit.
    pub(crate) fn max_bytes(self) -> usize {
        match self {
            Self::Text(most) => most,
            Self::Steps | Self::Sentences => 8 << 10,
            _ => 128,
        }
    }

    /// The most items that one write may leave in a list.
    pub(crate) fn max_written_items(self) -> usize {
        let (written, _) = self.max_items();
        written
    }

    /// The most items that a list may come to when concurrent writes merge.
    pub(crate) fn max_merged_items(self) -> usize {
        let (_, merged) = self.max_items();
        merged
    }

    /// Both limits on a list: that for one write, and that for merged writes.
    pub(crate) fn max_items(self) -> (usize, usize) {
        match self {
            Self::Names => (64, 4096),
            Self::Links => (4096, 4096),
            _ => (128, 256),
        }
    }
}

/// Declares [`Field`] from rows of: variant, JSON name, flag (empty if it is derived), shape, help.
macro_rules! fields {
    ($($variant:ident $name:literal $flag:literal $shape:expr, $help:literal;)*) => {
        /// A field of a memory. Their order is part of the encoding.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Field {
            $(#[doc = $help] #[serde(rename = $name)] $variant,)*
        }

        impl Field {
            /// Every field.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name in JSON.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The flag by which a caller sets it, one value at a time. A derived field has none.
            pub fn flag(self) -> Option<&'static str> {
                let flag = match self { $(Self::$variant => $flag,)* };
                if flag.is_empty() { None } else { Some(flag) }
            }

            /// What it holds.
            pub fn shape(self) -> Shape {
                use Shape::*;
                match self { $(Self::$variant => $shape,)* }
            }

            /// What it means.
            pub fn help(self) -> &'static str {
                match self { $(Self::$variant => $help,)* }
            }
        }
    };
}

const LABEL: Shape = Shape::Text(1024);
const PROSE: Shape = Shape::Text(64 << 10);
const SOURCE_TYPES: &[&str] = &[
    "direct_experience",
    "inference",
    "external",
    "consolidation",
    "processing",
    "seed",
    "observation",
    "imported",
    "unknown",
];

fields! {
    Text "text" "" Text(MAX_TEXT_BYTES), "What it says";

    // Of some kinds.
    Name "name" "name" LABEL, "A short name or heading";
    Type "type" "type" LABEL, "What sort it is";
    Description "description" "description" PROSE, "More about it";
    Reason "reason" "reason" PROSE, "Why";
    Outcome "outcome" "outcome" PROSE, "What came of it";
    Result "result" "result" Choice(&["success", "partial", "failure"]), "How it went";
    Lessons "lessons" "lesson" Sentences, "What it taught";
    Scope "scope" "scope" Choice(&["world", "self", "relational"]), "What it is about [default: world]";
    Priority "priority" "priority" Integer(100), "From 0 to 100, or low, medium, high or critical [default: 50]";
    Status "status" "status" Choice(&["active", "paused", "completed", "abandoned"]), "Only an active goal is loaded [default: active]";
    Intensity "intensity" "intensity" Fraction, "How strong it is, from 0 to 1 [default: 0.5]";
    Focus "focus" "focus" Sentences, "What it is aimed at";
    Themes "themes" "theme" Sentences, "A theme";
    Tensions "tensions" "tension" Sentences, "Something unresolved";
    Scores "scores" "" Sentences, "Each a domain, a score and when it was given";
    Sentiment "sentiment" "sentiment" Signed, "How things stand, from -1 to 1";
    Triggers "triggers" "trigger" Sentences, "When to use it";
    Steps "steps" "step" Steps, "A step, in order";
    Pitfalls "pitfalls" "pitfall" Sentences, "What can go wrong";
    Scale "scale" "scale" Choice(&["week", "month", "quarter", "year", "epoch", "decade"]), "How much time it covers [default: month]";
    Start "start" "start" Time, "When it starts";
    End "end" "end" Time, "When it ends";
    Pending "pending" "pending" Steps, "Something still to do";
    Findings "findings" "finding" Steps, "Something that was found";
    Processed "processed" "processed" Flag, "It has been dealt with";
    Uses "uses" "" Count, "How often it was used, or they were dealt with";
    Successes "successes" "" Count, "How often that went well";
    Used "used" "" Time, "When that last was";

    // Of every kind.
    Tags "tags" "tag" Names, "A tag";
    Importance "importance" "importance" Fraction, "How much it matters, from 0 to 1 [default: 0.5]";
    Confidence "confidence" "confidence" Fraction, "How sure it is, from 0 to 1 [default: 0.8]";
    Protected "protected" "protect" Flag, "It does not decay, and cannot be forgotten";
    Role "role" "role" LABEL, "The role that it belongs to, such as dev or ops";
    Emotions "emotions" "emotion" Names, "A feeling that goes with it";
    Valence "valence" "valence" Signed, "How pleasant it was, from -1 to 1";
    Arousal "arousal" "arousal" Fraction, "How intense it was, from 0 to 1";
    Source "source" "source" LABEL, "Who or what it came from";
    SourceType "source_type" "source-type" Choice(SOURCE_TYPES), "How it came; what is external is not loaded unasked";
    DerivedFrom "derived_from" "from" Links, "A memory that it was made from";
    Evidence "evidence" "evidence" Links, "A memory that supports it";
    Subjects "subjects" "subject" Names, "Someone that it is about";
    Grants "grants" "grant" Names, "A context or agent that may see it; * is any context";
    Consents "consents" "consent" Names, "A subject who agreed to its being shared";
    LocalOnly "local_only" "local-only" Flag, "Keep it from MCP clients and outside models";
    WrittenIn "written_in" "" LABEL, "The privacy context that it was written in";
    Thread "thread" "thread" LABEL, "The conversation that it is part of";
    Ref "ref" "" LABEL, "Its id where it came from";
    Position "position" "" Integer(u32::MAX as i64), "Its place in the file that it came from";
    Details "details" "" Steps, "What an import brought that has no other field";
    Expires "expires" "" Time, "When it leaves the brief";
    Forgotten "forgotten" "" Flag, "It is hidden from search and lists";
    Superseded "superseded" "" Flag, "The program that it came from had replaced it";
    LeastTier "least_tier" "" Choice(&["short", "mid", "long"]), "The tier that it had where it came from";
    Opens "opens" "" Count, "How often it was opened";
    Opened "opened" "" Time, "When it was last opened";
    Verifications "verifications" "" Count, "How often it was verified";
    Reinforcements "reinforcements" "" Count, "How often it was reinforced";
    Contradictions "contradictions" "" Count, "How often its present text was contradicted";
    Revisions "revisions" "" Count, "How often it was revised";
    ContradictedBy "contradicted_by" "" Links, "Memories that speak against it";
    Assessed "assessed" "" Time, "When its confidence was last set, verified or reinforced";
    EarlierConfidence "earlier_confidence" "" Steps, "How its confidence changed before it was imported";
}

impl Field {
    /// The field with this name or flag.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.trim().to_lowercase();
        let is_named =
            |field: &Self| field.name() == name.replace('-', "_") || field.flag() == Some(&name);
        Self::ALL.iter().copied().find(is_named)
    }

    /// Whether every kind has it.
    pub fn is_common(self) -> bool {
        self == Self::Text || self >= Self::Tags
    }

    /// Whether it only counts or dates what happened, so that two values are no conflict.
    pub(crate) fn is_tally(self) -> bool {
        self.shape() == Shape::Count || matches!(self, Self::Opened | Self::Used | Self::Assessed)
    }

    /// Whether it says something in words, which search reads and embeds.
    pub(crate) fn is_prose(self) -> bool {
        use Field::*;
        matches!(
            self,
            Text | Name
                | Description
                | Reason
                | Outcome
                | Lessons
                | Focus
                | Themes
                | Tensions
                | Triggers
                | Steps
                | Pitfalls
                | Pending
                | Findings
                | Details
        )
    }

    /// Whether search reads it at half weight.
    pub(crate) fn is_label(self) -> bool {
        matches!(self, Self::Tags | Self::Source | Self::Subjects | Self::Emotions)
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

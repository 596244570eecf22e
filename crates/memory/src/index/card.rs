//! Cards: the few numbers by which queries filter and order a memory without reading its state.

use meshnode_proto::{EntityId, Time, millis::DAY};
use meshnode_store::Row;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::{Field, Kind, Memory, Tier, model::ONE};

/// The numbers of a card. Those that differ most from one memory to the next come first.
pub(super) type Line = [i64; 12];

// The columns of a line.
const LENGTH: usize = 0;
const POSITION: usize = 1;
const MARKS: usize = 2;
const TIME: usize = 3;
const THREAD: usize = 4;
const KIND: usize = 5;
/// In thousandths.
const PRIORITY: usize = 6;
const STACK: usize = 7;
const OPENED: usize = 8;
const OPENS: usize = 9;
/// The idle days in which a memory loses a hundredth of its strength.
const HORIZON: usize = 10;
const EXPIRES: usize = 11;

/// A yes-or-no fact about a memory. Each is one stored bit, so their order must not change.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Mark {
    /// It ends with a question.
    Asks,
    /// It says when something was.
    SaysWhen,
    Forgotten,
    Superseded,
    /// A goal that is not active, an epoch that is over, or a raw capture that was dealt with.
    Closed,
    InConflict,
    LocalOnly,
    External,
    Protected,
    MidTerm,
    LongTerm,
    HasSubjects,
}

impl Mark {
    fn bit(self) -> i64 {
        1 << self as u8
    }
}

/// What a card records about the words of a memory.
#[derive(Clone, Copy, Default)]
pub(super) struct TextStats {
    pub tokens: i64,
    /// Whether any word tells when something happened.
    pub says_when: bool,
}

/// One memory's line of the index, as a reader sees it.
#[derive(Clone, Copy)]
pub(crate) struct Card<'a> {
    pub row: Row,
    line: &'a Line,
    summary: Summary,
}

/// The part of a card that a reader corrects, and that twins share.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Summary {
    marks: i64,
    time: Time,
    /// Where it stands among other memories. That is its time, unless a clock was wrong.
    place: Time,
    priority: i64,
}

impl Summary {
    pub fn is_forgotten(self) -> bool {
        self.marks & Mark::Forgotten.bit() != 0
    }

    /// Combines it with a twin's: the later time, the higher priority and tier, and any conflict.
    pub fn merged_with(self, twin: Self) -> Self {
        let shared = Mark::MidTerm.bit() | Mark::LongTerm.bit() | Mark::InConflict.bit();
        Self {
            marks: self.marks | (twin.marks & shared),
            time: self.time.max(twin.time),
            place: self.place.max(twin.place),
            priority: self.priority.max(twin.priority),
        }
    }
}

/// The number that stands for a stack on a card.
pub(crate) fn stack_key(stack: EntityId) -> i64 {
    xxh3_64(&stack.0) as i64
}

/// A checkpoint's place is rounded up to seconds, so it may be a little ahead of a right clock.
const PLACE_LEEWAY: i64 = 60_000;
/// Below this strength, forgetting a memory is proposed.
const WEAK_STRENGTH: f64 = 0.3;
/// A text ends with a question if it has a question mark in this many last bytes.
const QUESTION_TAIL_BYTES: usize = 60;
/// The priority of a goal or value that states none.
const DEFAULT_PRIORITY: i64 = 50;

/// The days from `then` to `now`, or none if a clock makes that negative.
pub(crate) fn days(then: Time, now: Time) -> f64 {
    now.0.saturating_sub(then.0).max(0) as f64 / DAY as f64
}

/// When a memory of `time` was last used, if it was `opened` then. An opening before it was said, or
/// after `now`, was under a wrong clock.
pub(crate) fn last_used(time: Time, opened: Option<Time>, now: Time) -> Time {
    let believable = opened.filter(|opened| *opened <= now.plus(DAY));
    believable.map_or(time, |opened| opened.max(time))
}

impl<'a> Card<'a> {
    pub(super) fn new(row: Row, line: &'a Line) -> Self {
        let time = Time(line[TIME]);
        Self {
            row,
            line,
            summary: Summary { marks: line[MARKS], time, place: time, priority: line[PRIORITY] },
        }
    }

    pub fn summary(self) -> Summary {
        self.summary
    }

    pub fn with_summary(self, summary: Summary) -> Self {
        Self { summary, ..self }
    }

    pub fn set(&mut self, mark: Mark) {
        self.summary.marks |= mark.bit();
    }

    /// Sets the card's time on this device, and works out its place among the cards before it.
    ///
    /// A time after `now` cannot be when it was written. It then goes just after the `latest` of
    /// those that had arrived before it.
    pub fn date(&mut self, time: Time, now: Time, latest: &mut Time) {
        self.summary.time = time;
        let claimed = self.claimed_place();
        self.summary.place = if time > now {
            latest.plus(1)
        } else if claimed <= now.plus(PLACE_LEEWAY) {
            claimed
        } else {
            time
        };
        *latest = self.summary.place.max(*latest);
    }

    /// Its time, or for a checkpoint, any later place that its writer gave it.
    pub fn claimed_place(self) -> Time {
        let is_checkpoint = self.line[KIND] == Kind::Checkpoint as i64;
        // A checkpoint's position is a time in seconds.
        if is_checkpoint { self.time().max(Time(1000 * self.line[POSITION])) } else { self.time() }
    }

    pub fn is(self, mark: Mark) -> bool {
        self.summary.marks & mark.bit() != 0
    }

    /// Which of `marks` it has, as bits.
    pub fn marks_among(self, marks: &[Mark]) -> i64 {
        marks.iter().map(|&mark| self.summary.marks & mark.bit()).sum()
    }

    /// Whether it is neither forgotten nor superseded.
    pub fn is_current(self) -> bool {
        !self.is(Mark::Forgotten) && !self.is(Mark::Superseded)
    }

    pub fn kind(self) -> Kind {
        Kind::ALL[self.line[KIND] as usize % Kind::ALL.len()]
    }

    /// The number that stands for the memory's stack, as [`stack_key`] makes it.
    pub fn stack(self) -> i64 {
        self.line[STACK]
    }

    /// Its number of tokens.
    pub fn length(self) -> i64 {
        self.line[LENGTH]
    }

    /// When it was last said.
    pub fn time(self) -> Time {
        self.summary.time
    }

    /// The key that sorts memories from old to new: their place, position in a file, and row.
    pub fn age(self) -> (Time, i64, Row) {
        (self.summary.place, self.line[POSITION], self.row)
    }

    /// Like [`Card::age`], by what is stored alone, so that it is the same on every device.
    pub fn stored_age(self) -> (Time, i64, Row) {
        (Time(self.line[TIME]), self.line[POSITION], self.row)
    }

    /// The key of its thread, if it is in one.
    pub fn thread(self) -> Option<i64> {
        Some(self.line[THREAD]).filter(|&thread| thread != 0)
    }

    /// Its priority in a brief, before age and topic are taken into account.
    pub fn priority(self) -> f64 {
        self.summary.priority as f64 / 1000.0
    }

    pub fn has_expired(self, now: Time) -> bool {
        self.line[EXPIRES] != 0 && self.line[EXPIRES] <= now.0
    }

    pub fn tier(self) -> Tier {
        match (self.is(Mark::LongTerm), self.is(Mark::MidTerm)) {
            (true, _) => Tier::Long,
            (_, true) => Tier::Mid,
            _ => Tier::Short,
        }
    }

    /// Its strength, which starts at 1 and falls while nobody opens the memory.
    pub fn strength(self, now: Time) -> f64 {
        if self.is(Mark::Protected) {
            return 1.0;
        }
        let opened = (self.line[OPENED] != 0).then_some(Time(self.line[OPENED]));
        let idle = days(last_used(self.time(), opened, now), now);
        let practice = if self.line[OPENS] > 0 { (self.line[OPENS] as f64).ln_1p() } else { 0.0 };
        (1.0 - 0.01 * idle / self.line[HORIZON] as f64 + 0.001 * practice).clamp(0.0, 1.0)
    }

    /// Whether it has faded so far that forgetting it is proposed.
    pub fn is_weak(self, now: Time) -> bool {
        self.strength(now) < WEAK_STRENGTH && !matches!(self.kind(), Kind::Value | Kind::Drive)
    }
}

/// A memory's priority in a brief: that of its kind, moved up or down by its importance.
fn priority(memory: &Memory) -> f64 {
    let stated = || memory.number(Field::Priority).unwrap_or(DEFAULT_PRIORITY);
    let by_kind = match memory.kind {
        Kind::Value => 0.9 + stated() as f64 / 1000.0,
        Kind::Narrative => 0.9,
        Kind::Summary => match memory.word(Field::Scale) {
            Some("decade") => 0.95,
            Some("epoch") => 0.85,
            Some("year") => 0.8,
            Some("quarter") => 0.5,
            _ => 0.35,
        },
        Kind::Belief => 0.7 + memory.fraction(Field::Confidence) / 10.0,
        Kind::Goal => 0.65 + (stated() - DEFAULT_PRIORITY) as f64 / 1000.0,
        Kind::Drive => 0.6 + memory.fraction(Field::Intensity) / 10.0,
        Kind::Epoch => 0.55,
        Kind::Episode | Kind::Playbook => 0.4,
        Kind::Note => 0.35,
        _ => 0.3,
    };
    by_kind + 0.4 * (memory.fraction(Field::Importance) - 0.5)
}

/// The marks of `memory`, as bits.
fn marks(memory: &Memory, stats: TextStats) -> i64 {
    let text = memory.text();
    let tail_start = text.floor_char_boundary(text.len().saturating_sub(QUESTION_TAIL_BYTES));
    let is_closed = match memory.kind {
        Kind::Goal => memory.word(Field::Status).is_some_and(|status| status != "active"),
        Kind::Epoch => memory.has(Field::End),
        _ => memory.has(Field::Processed),
    };
    let opens = memory.number(Field::Opens).unwrap_or(0);
    let importance = memory.millionths(Field::Importance);
    let least_tier = memory.word(Field::LeastTier);
    let is_mid_term = opens >= 3 || importance >= ONE * 7 / 10 || least_tier == Some("mid");
    let is_long_term = opens >= 10 || importance >= ONE * 9 / 10 || least_tier == Some("long");
    let marks = [
        (Mark::Asks, text[tail_start..].contains(['?', '？'])),
        (Mark::SaysWhen, stats.says_when),
        (Mark::Forgotten, memory.has(Field::Forgotten)),
        (Mark::Superseded, memory.has(Field::Superseded)),
        (Mark::Closed, is_closed),
        (Mark::InConflict, !memory.rivals.is_empty()),
        (Mark::LocalOnly, memory.is_marked_local_only()),
        (Mark::External, memory.is_external()),
        (Mark::HasSubjects, memory.has(Field::Subjects)),
        (Mark::Protected, memory.has(Field::Protected)),
        (Mark::MidTerm, is_mid_term),
        (Mark::LongTerm, is_long_term),
    ];
    marks.into_iter().filter(|(_, applies)| *applies).map(|(mark, _)| mark.bit()).sum()
}

/// The line of the card of `memory`.
pub(super) fn line(memory: &Memory, stats: TextStats) -> Line {
    let mut line = Line::default();
    line[LENGTH] = stats.tokens;
    line[POSITION] = memory.number(Field::Position).unwrap_or(0);
    line[MARKS] = marks(memory, stats);
    line[TIME] = memory.last_said().0;
    line[STACK] = stack_key(memory.stack);
    if let Some(thread) = memory.word(Field::Thread) {
        // The seed keeps threads of one name in different stacks apart.
        line[THREAD] = xxh3_64_with_seed(thread.as_bytes(), line[STACK] as u64) as i64;
    }
    line[KIND] = memory.kind as i64;
    line[PRIORITY] = (1000.0 * priority(memory)).round() as i64;
    line[OPENED] = memory.number(Field::Opened).unwrap_or(0);
    line[OPENS] = memory.number(Field::Opens).unwrap_or(0);
    line[HORIZON] = match (memory.kind, memory.sort()) {
        (Kind::Goal, Some("aspiration")) => 180,
        (Kind::Goal, Some("commitment")) => 365,
        _ => 30,
    };
    line[EXPIRES] = memory.number(Field::Expires).unwrap_or(0);
    line
}

/// Runs `read` on the card of `memory`. The card lacks the [`TextStats`], which only search uses.
pub(crate) fn of<T>(memory: &Memory, read: impl FnOnce(Card) -> T) -> T {
    read(Card::new(0, &line(memory, TextStats::default())))
}

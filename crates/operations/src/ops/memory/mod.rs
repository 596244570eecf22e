//! Saving, finding, changing, importing and erasing memories. Start with `remember.rs`.

mod beliefs;
mod briefing;
pub(crate) mod conflicts;
mod dump;
mod editing;
pub(super) mod entries;
mod erase;
mod export;
pub(crate) mod fields;
mod filter;
mod forgetting;
mod handling;
mod health;
mod held_erases;
mod history;
mod kinds;
mod lineage;
mod model;
mod parsing;
mod reading;
mod remember;
mod schemas;
mod stacks;
pub(crate) mod transfer;
mod trust;
mod unmasking;

pub use beliefs::{Assess, Grounds, Plant, Revise};
pub use briefing::{Load, Promote};
pub use conflicts::{
    ConflictEntry, ConflictSubject, Conflicts, NoSuchConflict, Settle, VersionEntry,
};
pub use dump::Dump;
pub use editing::Edit;
pub use erase::{Erasable, Erase, Erased, ErasedAlong};
pub use export::Export;
pub use fields::Fields;
pub use filter::Which;
pub use forgetting::{Forget, Recover, Sweep, Swept};
pub use handling::Handling;
pub use health::{Anxiety, Diagnose, Diagnosed, Measured, NoteCompaction};
pub use held_erases::{ConfirmErases, HeldEntry, HeldErases};
pub use history::{History, HistoryEntry};
pub use kinds::{CloseEpoch, CountUse};
pub use lineage::{Lineage, LineageStep, Orphans, Why};
pub use model::{Embedded, IndexMemories, PullModel};
pub use reading::{List, Search, Show, Shown};
pub use remember::Remember;
pub use stacks::{AddStack, StackEntry, Stacks};
pub use transfer::Import;
pub use trust::{SetTrust, ShowTrust, TrustChain};
pub use unmasking::{OriginalEntry, Unmask, Unmasked};

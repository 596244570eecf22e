//! Reading memories. Every query starts from a [`Reader`], which shows only what its [`Lens`]
//! allows.

pub(crate) mod authorship;
mod concurrency;
mod conflicts;
mod filter;
mod history;
mod lineage;
mod originals;
mod reader;
mod record;
mod twins;

pub use conflicts::{Conflict, Version};
pub use filter::Filter;
pub use history::{Revision, describe, is_bookkeeping};
pub use lineage::{Lineage, Link, Orphan, Step};
pub use reader::{Entry, Lens, Reader};
pub use record::{Record, Tier};

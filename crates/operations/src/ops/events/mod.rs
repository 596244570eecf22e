//! Reading, replaying and verifying the log, and adopting its void events.

pub(crate) mod adoption;
mod arrivals;
mod audit;
pub(super) mod entries;
pub(crate) mod envelope;
mod log;
mod proof_file;
pub(crate) mod replay;
mod transition;
mod verify;

pub use arrivals::*;
pub use audit::*;
pub use envelope::*;
pub use log::*;
pub use proof_file::*;
pub use replay::*;
pub use transition::*;
pub use verify::*;

//! What saving and editing a memory have in common: its lifetime, and the masking of credentials.

use jiff::tz::TimeZone;
use meshnode_error::Result;
use meshnode_memory::{self as memory, Author, Changed, Field, Values, relative_time::span_millis};
use meshnode_proto::millis::HOUR;
use meshnode_session::Session;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use crate::entry::parsed;

/// How long `--temporary` lasts, in milliseconds.
const TEMPORARY: i64 = 72 * HOUR;

/// What any write of text may ask for besides its fields.
#[derive(Debug, Default, Deserialize, JsonSchema, clap::Args)]
pub struct Handling {
    /// Leave it out of `load` after 72 hours; it is never destroyed
    #[arg(long)]
    #[serde(default)]
    pub temporary: bool,
    /// Like --temporary, after this long, such as 2h or 10d
    #[arg(long = "for", value_name = "SPAN", value_parser = span_millis)]
    #[serde(default, deserialize_with = "some_span")]
    #[schemars(with = "Option<String>", extend("x-alias" = "for"))]
    pub lasts: Option<i64>,
    /// Keep what looks like a credential as it is
    #[arg(long, help_heading = "Privacy")]
    #[serde(default)]
    pub unmasked: bool,
}

fn some_span<'de, D: Deserializer<'de>>(from: D) -> Result<Option<i64>, D::Error> {
    parsed(from, span_millis).map(Some)
}

impl Handling {
    /// For how many milliseconds the memory is to stay in the brief, if not for good.
    pub(super) fn lifetime(&self) -> Option<i64> {
        self.lasts.or(self.temporary.then_some(TEMPORARY))
    }

    /// Runs `write` in one transaction, with an author and `values` that are set up as asked here.
    pub(super) fn write(
        self,
        session: &mut Session,
        mut values: Values,
        write: impl FnOnce(&mut Author, Values) -> memory::Result<Changed>,
    ) -> Result<Changed> {
        if self.unmasked {
            session.caller().require_owner()?;
        }
        session.author(|author| {
            author.masks = !self.unmasked;
            // Finding the zone reads files, which most writes are spared.
            if values.contains_key(&Field::Start) || values.contains_key(&Field::End) {
                author.zone = TimeZone::system();
            }
            if let Some(lifetime) = self.lifetime() {
                values.insert(Field::Expires, author.now().plus(lifetime).into());
            }
            let changed = write(author, values)?;
            // What was masked may be no credential, so this device keeps it for `unmask`.
            author.keep_originals(changed)
        })
    }
}

//! JSON Lines: the plain format, meshnode's own export, and the MCP memory server's file.

use std::{collections::BTreeMap, io::Read};

use meshnode_proto::EntityId;

use super::{
    Place,
    fields::Fields,
    importer::{Draft, Importer},
    lines::Lines,
    mcp, plain,
};
use crate::{Error, Field, Result, Value};

/// A file that starts with this many lines that are not JSON objects is not read on.
const MAX_OPENING_FAULTS: usize = 20;
/// The most ignored fields that a report names.
const MAX_IGNORED_FIELDS: usize = 32;
/// The name of an ignored field is cut to this many characters.
const MAX_IGNORED_NAME_CHARS: usize = 64;

/// What one file has held so far.
#[derive(Default)]
struct File {
    /// How often each line of a thread has occurred. "Yes" said twice is two records.
    repeats: BTreeMap<EntityId, u32>,
    /// The position of the last record that was numbered.
    position: i64,
}

impl File {
    /// Reads one JSON object, in whichever of the three formats it is.
    fn drafts(
        &mut self,
        importer: &mut Importer,
        object: serde_json::Value,
    ) -> Result<Vec<Draft>, String> {
        let mut fields = Fields::of(object)?;
        let is_exported = fields.peek("meshnode").is_some();
        let mut drafts = if is_exported {
            vec![plain::exported(&mut fields)?]
        } else if mcp::recognises(&fields) {
            mcp::drafts(importer, &mut fields)?
        } else {
            vec![plain::draft(importer, &mut fields, &mut self.repeats)?]
        };
        // An exported record keeps the position that it had.
        if !is_exported {
            for draft in &mut drafts {
                self.position += 1;
                draft.memory.put(Field::Position, Some(Value::Number(self.position)));
            }
        }
        report_ignored(importer, &fields);
        Ok(drafts)
    }
}

/// Names the fields that no format has read in the report.
fn report_ignored(importer: &mut Importer, fields: &Fields) {
    let ignored = &mut importer.report().ignored_fields;
    let room = MAX_IGNORED_FIELDS.saturating_sub(ignored.len());
    for name in fields.unread().keys().take(room) {
        ignored.insert(name.chars().take(MAX_IGNORED_NAME_CHARS).collect());
    }
}

/// Imports every line of `text`, and reports those that cannot be read as skipped.
pub(super) fn read(importer: &mut Importer, text: impl Read) -> Result<()> {
    let mut file = File::default();
    let mut lines = Lines::new(text);
    let mut has_objects = false;
    while let Some((line, objects)) = lines.next().map_err(Error::Read)? {
        for object in objects {
            has_objects |= object.as_ref().is_ok_and(serde_json::Value::is_object);
            match object.and_then(|object| file.drafts(importer, object)) {
                Ok(drafts) => {
                    for draft in drafts {
                        importer.add(Draft { place: Place::Line(line), ..draft })?;
                    }
                }
                Err(reason) => importer.skip(Place::Line(line), reason),
            }
        }
        let skipped = &importer.report().skipped;
        if !has_objects && skipped.len() >= MAX_OPENING_FAULTS {
            let first = &skipped[0];
            return Err(Error::NotJsonLines(format!("{}: {}", first.place, first.reason)));
        }
    }
    Ok(())
}

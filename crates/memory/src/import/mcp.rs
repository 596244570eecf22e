//! The MCP memory server's `memory.jsonl`: a graph of entities and relations.
//!
//! Each observation and each relation becomes a note that names what it is about, so that it
//! makes sense alone.

use super::{
    fields::Fields,
    importer::{Draft, Importer, origin},
};
use crate::{Field, Value, Values};

/// The most text that repeating an entity's name in each of its observations may add.
const MAX_REPEATED_BYTES: usize = 16 << 20;

fn kind(fields: &Fields) -> Option<String> {
    Some(fields.peek("type")?.as_str()?.trim().to_lowercase())
}

/// Whether `fields` are those of an entity or a relation.
pub(super) fn recognises(fields: &Fields) -> bool {
    fields.peek("text").is_none() && matches!(kind(fields).as_deref(), Some("entity" | "relation"))
}

/// The notes for one entity or relation.
pub(super) fn drafts(importer: &mut Importer, fields: &mut Fields) -> Result<Vec<Draft>, String> {
    let is_relation = kind(fields).as_deref() == Some("relation");
    fields.take("type");
    let texts = if is_relation { vec![relation_text(fields)?] } else { entity_texts(fields)? };
    let draft = |text: String| {
        let values = Values::from([(Field::Text, Value::Text(text))]);
        importer
            .masked_note(values, None, |note| origin(&("mcp memory", &note.fields[&Field::Text])))
    };
    Ok(texts.into_iter().map(draft).collect())
}

fn relation_text(fields: &mut Fields) -> Result<String, String> {
    let from = fields.required("from")?;
    let relation = fields.required("relationtype")?;
    let to = fields.required("to")?;
    Ok(format!("{} {} {}", from.trim(), relation.trim(), to.trim()))
}

/// One text for each of an entity's observations, or just its name if it has none.
fn entity_texts(fields: &mut Fields) -> Result<Vec<String>, String> {
    let mut subject = fields.required("name")?.trim().to_owned();
    if let Some(kind) = fields.text("entitytype")? {
        subject = format!("{subject} ({})", kind.trim());
    }
    let observations = fields.texts("observations")?;
    if subject.len().saturating_mul(observations.len()) > MAX_REPEATED_BYTES {
        return Err("its name is too long to repeat for so many observations".to_owned());
    }
    let observations = observations.iter().map(|text| text.trim()).filter(|text| !text.is_empty());
    let texts: Vec<_> = observations.map(|text| format!("{subject}: {text}")).collect();
    Ok(if texts.is_empty() { vec![subject] } else { texts })
}

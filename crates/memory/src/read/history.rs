//! The changes that a memory has been through.

use meshnode_proto::{DeviceId, EntityId, EventId, Rule, Time, cbor};

use super::authorship::writer_of;
use crate::{
    Field, Reader, Result, Shape, Value, Verdict,
    model::rules::{Assess, Change, Contest, Create, Declare, Forget, Open, Recover, Restate, Use},
};

/// One change in the history of a memory.
#[derive(Debug, Clone, PartialEq)]
pub struct Revision {
    /// Its event.
    pub event: EventId,
    /// When its author says that it was made.
    pub time: Time,
    /// Its author.
    pub author: DeviceId,
    /// Its rule.
    pub rule: String,
    /// Whether a removal made it void.
    pub void: bool,
    /// What caused it, such as `cli` or `import`.
    pub trigger: Option<String>,
    /// Its payload, unless that is erased, missing or private.
    pub payload: Option<Vec<u8>>,
    /// The change in a few words, if its payload can be read.
    pub summary: Option<String>,
    /// The memory's text after it.
    pub text: Option<String>,
    /// Its stated confidence after it, if that is new.
    pub confidence: Option<f64>,
}

/// Whether events of `rule` only count, and so are left out wherever changes are shown.
pub fn is_bookkeeping(rule: &str) -> bool {
    rule == Open::NAME || rule == Contest::NAME
}

/// A memory's event in a few words, or `None` if `rule` is not a memory's.
pub fn describe(rule: &str, payload: &[u8]) -> Option<String> {
    summarise(rule, payload, Links::Named)
}

/// Whether a summary may give the ids of linked memories, which its reader may not be allowed to see.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Links {
    Named,
    Hidden,
}

/// `summary`, followed by any reason in brackets.
fn with_reason(summary: String, reason: Option<String>) -> String {
    match reason {
        Some(reason) => format!("{summary} ({reason})"),
        None => summary,
    }
}

fn summarise_edit(change: Change, links: Links) -> String {
    let is_shown =
        |(field, _): &(Field, Value)| field.shape() != Shape::Links || links == Links::Named;
    let mut parts = Vec::new();
    for (field, items) in change.add.into_iter().filter(is_shown) {
        parts.push(match field {
            Field::Tags => format!("tagged {}", field.spell(&items)),
            _ => format!("added to {field}: {}", field.spell(&items)),
        });
    }
    for (field, items) in change.remove.into_iter().filter(is_shown) {
        parts.push(match field {
            Field::Tags => format!("untagged {}", field.spell(&items)),
            _ => format!("took from {field}: {}", field.spell(&items)),
        });
    }
    // In reverse, so that the text, which may be long, comes last.
    for (field, value) in change.set.into_iter().rev() {
        parts.push(match value {
            Some(text) if field == Field::Text => format!("edited: {}", field.spell(&text)),
            Some(value) => format!("set {field} to {}", field.spell(&value)),
            None => format!("cleared {field}"),
        });
    }
    with_reason(parts.join("; "), change.reason)
}

fn summarise(rule: &str, payload: &[u8], links: Links) -> Option<String> {
    Some(match rule {
        Create::NAME | Declare::NAME => {
            let Create(memory) = cbor::decode(payload).ok()?;
            format!("wrote: {}", memory.text())
        }
        Forget::NAME => "forgot".to_owned(),
        Recover::NAME => "recovered".to_owned(),
        Restate::NAME => "said it again".to_owned(),
        Contest::NAME => "listed more of its conflicts".to_owned(),
        Open::NAME => "opened".to_owned(),
        Use::NAME if cbor::decode::<Use>(payload).ok()?.succeeded => "used".to_owned(),
        Use::NAME => "used, and it went badly".to_owned(),
        Assess::NAME => {
            let Assess { verdict, reason, .. } = cbor::decode(payload).ok()?;
            let verb = match verdict {
                Verdict::Verified => "verified",
                Verdict::Reinforced => "reinforced",
                Verdict::Contradicted => "contradicted",
            };
            with_reason(verb.to_owned(), reason)
        }
        Change::NAME => summarise_edit(cbor::decode(payload).ok()?, links),
        _ => return None,
    })
}

impl Reader<'_> {
    /// The changes of a memory, in the order in which they apply.
    pub fn history(&self, id: EntityId) -> Result<Vec<Revision>> {
        let sees_all = self.lens.sees_all();
        let links = if sees_all { Links::Named } else { Links::Hidden };
        let mut revisions = Vec::new();
        let mut last_confidence = None;
        self.steps(id, |step| {
            let rule = &step.header.rule;
            if is_bookkeeping(rule) {
                return;
            }
            let mut new_confidence = None;
            if let Some(memory) = &step.state {
                let confidence = Some(memory.fraction(Field::Confidence));
                if confidence != last_confidence {
                    new_confidence = confidence;
                }
                last_confidence = confidence;
            }
            let trigger = step.body.as_ref().map(|body| writer_of(&body.trigger).to_owned());
            let payload = step.body.map(|body| body.payload.into_vec());
            let summary = payload.as_ref().and_then(|payload| summarise(rule, payload, links));
            revisions.push(Revision {
                event: step.id,
                time: step.header.time,
                author: step.header.author,
                rule: rule.clone(),
                void: step.void,
                trigger,
                summary,
                payload: if sees_all { payload } else { None },
                text: step.state.map(|memory| memory.text().to_owned()),
                confidence: new_confidence,
            });
        })?;
        Ok(revisions)
    }
}

//! The changes that a memory has been through.

use meshnode_proto::{DeviceId, EntityId, EventId, Time, cbor};
use meshnode_store::Rule;

use super::authorship::writer_of;
use crate::{
    Field, Reader, Result, Shape, Verdict,
    model::rules::{Assess, Change, Contest, Create, Declare, Forget, Open, Recover, Restate, Use},
};

/// One change.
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
    spell(rule, payload, true)
}

fn spell(rule: &str, payload: &[u8], names_links: bool) -> Option<String> {
    let because =
        |reason: Option<String>| reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
    Some(match rule {
        Create::NAME | Declare::NAME => {
            format!("wrote: {}", cbor::decode::<Create>(payload).ok()?.0.text())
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
            format!("{verb}{}", because(reason))
        }
        Change::NAME => {
            let Change { set, add, remove, reason, .. } = cbor::decode(payload).ok()?;
            let items = [(add, "tagged", "added to"), (remove, "untagged", "took from")];
            let items = items.into_iter().flat_map(|(values, for_tags, verb)| {
                values.into_iter().filter_map(move |(field, items)| match field {
                    Field::Tags => Some(format!("{for_tags} {}", field.spell(&items))),
                    _ if field.shape() == Shape::Links && !names_links => None,
                    _ => Some(format!("{verb} {field}: {}", field.spell(&items))),
                })
            });
            let values = set.into_iter().rev().map(|(field, value)| match value {
                Some(text) if field == Field::Text => format!("edited: {}", field.spell(&text)),
                Some(value) => format!("set {field} to {}", field.spell(&value)),
                None => format!("cleared {field}"),
            });
            items.chain(values).collect::<Vec<_>>().join("; ") + &because(reason)
        }
        _ => return None,
    })
}

impl Reader<'_> {
    /// The changes of a memory, in the order in which they apply.
    pub fn history(&self, id: EntityId) -> Result<Vec<Revision>> {
        let (mut revisions, mut stated, sees_all) = (Vec::new(), None, self.lens.sees_all());
        self.steps(id, |step| {
            if is_bookkeeping(&step.header.rule) {
                return;
            }
            let confidence = step.state.as_ref().map(|memory| memory.fraction(Field::Confidence));
            let (trigger, payload) = step
                .body
                .map(|body| (writer_of(&body.trigger).to_owned(), body.payload.into_vec()))
                .unzip();
            revisions.push(Revision {
                event: step.id,
                time: step.header.time,
                author: step.header.author,
                rule: step.header.rule.clone(),
                void: step.void,
                trigger,
                summary: payload
                    .as_ref()
                    .and_then(|payload| spell(&step.header.rule, payload, sees_all)),
                payload: payload.filter(|_| sees_all),
                text: step.state.map(|memory| memory.text().to_owned()),
                confidence: confidence
                    .filter(|_| std::mem::replace(&mut stated, confidence) != confidence),
            });
        })?;
        Ok(revisions)
    }
}

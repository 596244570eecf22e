//! Recording how a memory has fared: verdicts on it, and uses of it.

use meshnode_proto::IdPrefix;

use super::{Author, Changed, Edit};
use crate::{
    Entry, Error, Field, Invalid, Kind, Result, Value, Verdict,
    model::rules::{Assess, Use},
    trust::Gate,
};

impl Author<'_, '_> {
    /// Records a verdict on a memory and its twins. Of the `grounds`, only the evidence, the reason
    /// and who asked are used.
    pub fn assess(
        &mut self,
        id: &IdPrefix,
        verdict: Verdict,
        mut grounds: Edit,
    ) -> Result<Changed> {
        let entry = self.own(id)?;
        let twins = self.twins(&entry)?;
        let Entry { id, memory, .. } = entry;
        self.prepare(memory.kind, &mut grounds.values)?;
        let evidence = grounds.values.remove(&Field::Evidence).unwrap_or(Value::List(Vec::new()));
        if evidence.texts().contains(&id.to_string()) {
            return Err(Invalid::Cycle.into());
        }
        let gate = match verdict {
            Verdict::Contradicted => Gate::of_changing(&memory),
            Verdict::Verified | Verdict::Reinforced => Gate::of_adding(memory.kind),
        };
        let asked_by = grounds.asked_by.as_deref();
        self.reader().pass(gate, asked_by, &memory)?;
        let mut assess = Assess {
            verdict,
            revisions: memory.number(Field::Revisions).unwrap_or(0),
            evidence,
            reason: self.reason_for_history(grounds.reason, asked_by)?,
        };
        let event = self.writer.commit(id, &assess)?;
        for twin in twins {
            assess.revisions = twin.memory.number(Field::Revisions).unwrap_or(0);
            self.writer.commit(twin.id, &assess)?;
        }
        Ok(self.changed(id, Some(event)))
    }

    /// Counts a use of the playbook, or a dealing in the relationship, with this name or id.
    pub fn count_use(&mut self, kind: Kind, name: &str, succeeded: bool) -> Result<Changed> {
        let by_id = || {
            let prefix = name.parse().ok()?;
            let entry = self.reader().find(&prefix).ok()?;
            (entry.memory.kind == kind).then_some(entry)
        };
        let Some(found) = self.reader().named(kind, name)?.or_else(by_id) else {
            return Err(Error::NotNamed(kind, name.to_owned()));
        };
        let id = self.own(&found.id.into())?.id;
        let event = self.writer.commit(id, &Use { succeeded })?;
        Ok(self.changed(id, Some(event)))
    }
}

//! Putting a checkout's code into the log.

use std::collections::{BTreeMap, BTreeSet};

use meshnode_proto::{EntityId, MAX_NAME_BYTES, Time};
use meshnode_store::{View, Writer};

use crate::{
    Graph, Recognition, Result,
    belief::{Belief, Shift},
    git::Checkout,
    graph::Sources,
    ledger::{Finding, HOPS, Ledger, Note},
    map::is_trunk,
    project::{Change, Project},
    survey::Survey,
    tree::{Tree, Update},
};

/// The room that a name leaves for the number that may be added to it.
const NUMBER_BYTES: usize = 8;

/// A checkout that has been read, and is ready to be recorded.
pub struct Scan<'a> {
    /// The id that the project has, or is to get.
    pub project: EntityId,
    /// The checkout's code.
    pub graph: Graph,
    /// The checkout's files.
    pub survey: Survey,
    checkout: &'a Checkout,
    marks: Vec<String>,
    is_new_branch: bool,
    /// The times of each file's commits, unless the head is where the last scan found it.
    commits: Option<BTreeMap<String, Vec<Time>>>,
}

/// What recording a scan did.
pub struct Recorded {
    /// The project's name.
    pub name: String,
    /// How many files of code are new, changed or gone.
    pub changed_files: usize,
}

impl<'a> Scan<'a> {
    /// Does the slow part of a scan, for which no write need be open.
    pub fn prepare(
        view: &View,
        checkout: &'a Checkout,
        recognition: Recognition,
        survey: Survey,
    ) -> Result<Self> {
        let marks = recognition.marks;
        let project = match recognition.project {
            Some(id) => id,
            None => view.named_id::<Project>(&marks[0])?.0,
        };
        let last_scan = view.state::<Tree>(Tree::id(view, project, &checkout.branch)?)?;
        let is_new_branch = last_scan.is_none();
        let has_same_head = last_scan.is_some_and(|tree| tree.head == checkout.head);
        let commits = if has_same_head { None } else { Some(checkout.commits()?) };
        let graph = Graph::of(survey.sources.clone());
        Ok(Self { project, graph, survey, checkout, marks, is_new_branch, commits })
    }

    /// Writes what has changed since the branch was last scanned. If nothing has, it writes nothing.
    pub fn record(&mut self, writer: &mut Writer) -> Result<Recorded> {
        let branch = &self.checkout.branch;
        let project = writer.state::<Project>(self.project)?.unwrap_or_default();
        let tree_id = Tree::id(writer, self.project, branch)?;
        let tree = writer.state::<Tree>(tree_id)?.unwrap_or_default();
        let head = self.checkout.head.clone();
        let update = tree.update(&self.survey, head, self.commits.take(), writer.now());
        let changed_files = count_changed_code(&tree, &update);

        for (outline, packed) in std::mem::take(&mut self.survey.fresh) {
            writer.commit(outline, &packed)?;
        }
        if changed_files > 0 && !tree.files.is_empty() {
            let old = tree.sources(writer, Some(&self.survey))?;
            let mut findings = findings_of_change(&old, &self.graph);
            // Evidence is the whole project's, so what only a side branch has dropped is not gone.
            if project.branches.len() > 1 && !is_trunk(branch) {
                findings.retain(|(_, finding)| !matches!(finding, Finding::Gone));
            }
            lower_confidence(writer, self.project, findings)?;
        }
        let is_news = !update.files.is_empty() || self.is_new_branch;
        if is_news {
            writer.commit(tree_id, &update)?;
        }

        let name = if project.name.is_empty() {
            let others = writer.all::<Project>()?.into_iter();
            let taken: Vec<_> = others.map(|(_, other)| other.name).collect();
            free_name(&self.checkout.name(), &taken)
        } else {
            project.name
        };
        let has_new_mark = self.marks.iter().any(|mark| !project.marks.contains(mark));
        if is_news || project.is_removed || has_new_mark {
            let marks = self.marks.iter().cloned().collect();
            writer.commit(self.project, &Change::Scanned(branch.clone(), name.clone(), marks))?;
        }
        Ok(Recorded { name, changed_files })
    }
}

/// Whether the mapped file at `path` is code, and not a manifest or other settings.
pub fn is_code(path: &str) -> bool {
    !path.ends_with(".toml") && !path.ends_with(".json")
}

/// An update also has the files whose commits alone have changed. Those are not counted.
fn count_changed_code(tree: &Tree, update: &Update) -> usize {
    let changed = update.files.iter().filter(|(path, new)| {
        let old_outline = tree.files.get(*path).map(|old| old.outline);
        is_code(path) && old_outline != new.as_ref().map(|new| new.outline)
    });
    changed.count()
}

/// The symbols that were edited since `old`, then their callers, and then those that are gone.
fn findings_of_change(old: &Sources, graph: &Graph) -> Vec<(u64, Finding)> {
    let new = &graph.sources;
    // A symbol that differs on both sides was edited. One that is only in the old code is gone.
    let mut gone: BTreeSet<_> =
        old.differing(new).into_iter().map(|symbol| old.key(symbol)).collect();
    let mut edited = new.differing(old);
    edited.retain(|symbol| gone.remove(&new.key(*symbol)));

    let mut findings: Vec<_> =
        edited.iter().map(|symbol| (new.key(*symbol), Finding::Edited)).collect();
    for caller in graph.impact(&edited, &[], HOPS) {
        findings.push((new.key(caller.by.from), Finding::Near));
    }
    findings.extend(gone.into_iter().map(|key| (key, Finding::Gone)));
    findings
}

/// Records `findings` in the ledger, and weakens the beliefs about their symbols.
fn lower_confidence(
    writer: &mut Writer,
    project: EntityId,
    findings: Vec<(u64, Finding)>,
) -> Result<()> {
    if findings.is_empty() {
        return Ok(());
    }
    for (id, belief) in Belief::of(writer, project)? {
        if belief.archived.is_some() {
            continue;
        }
        let shift = match findings.iter().find(|(key, _)| *key == belief.key) {
            Some((_, Finding::Gone)) => Shift::Archive,
            Some(_) => Shift::Decay,
            None => continue,
        };
        writer.commit(id, &shift)?;
    }
    writer.commit(Ledger::id(writer, project)?, &Note { report: None, findings })?;
    Ok(())
}

/// A name like `wanted` that suits a project or a stack. If it is `taken`, a number is added.
pub fn free_name(wanted: &str, taken: &[String]) -> String {
    let plain = wanted.replace(|c: char| c.is_control() || c == ',', "-");
    let stem = match plain[..plain.floor_char_boundary(MAX_NAME_BYTES - NUMBER_BYTES)].trim() {
        "" => "project",
        stem => stem,
    };
    let mut name = stem.to_owned();
    let mut number = 1;
    while taken.iter().any(|other| other.to_lowercase() == name.to_lowercase()) {
        number += 1;
        name = format!("{stem}-{number}");
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::tests::graph_of;

    #[test]
    fn a_taken_name_gets_the_first_free_number() {
        let taken = ["Orchard".to_owned(), "orchard-2".to_owned()];
        assert_eq!(free_name("orchard", &taken), "orchard-3");
        assert_eq!(free_name("a,b", &taken), "a-b");
        assert_eq!(free_name(" ", &taken), "project");
    }

    #[test]
    fn an_edit_is_felt_by_its_caller_and_a_dropped_function_is_gone() {
        let caller = ("a.py", "from b import g\ndef f():\n    g()\n");
        let old = graph_of(&[caller, ("b.py", "def g():\n    return 1\ndef h():\n    pass\n")]);
        let new = graph_of(&[caller, ("b.py", "def g():\n    return 2\n")]);
        let findings = findings_of_change(&old.sources, &new);
        let finding_of = |name| {
            let key = old.sources.key(old.find(name).unwrap()[0]);
            findings.iter().find(|(other, _)| *other == key).map(|(_, finding)| *finding)
        };
        assert!(matches!(finding_of("b.g"), Some(Finding::Edited)));
        assert!(matches!(finding_of("a.f"), Some(Finding::Near)));
        assert!(matches!(finding_of("b.h"), Some(Finding::Gone)));
    }
}

//! Which version of each file one branch had, when it was last scanned.

use std::{collections::BTreeMap, sync::Arc};

use meshnode_proto::{AnyRule, Dice, EntityId, Header, Kind, Rule, Time};
use meshnode_store::{Result, View};
use serde::{Deserialize, Serialize};
use serde_tuple::{Deserialize_tuple, Serialize_tuple};

use crate::{graph::Sources, outline::Packed, survey::Survey};

/// One file of a tree.
#[derive(Debug, Clone, PartialEq, Eq, Serialize_tuple, Deserialize_tuple)]
pub struct Entry {
    /// The entity of its outline.
    pub outline: EntityId,
    /// When a scan last found it changed, or else when it was last committed or first seen.
    pub touched: Time,
    /// The times of its latest commits, newest first.
    pub commits: Vec<Time>,
}

/// A branch's state.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Tree {
    /// The name of its folder.
    pub top: String,
    /// Its commit.
    pub head: Option<String>,
    /// Its files, by path.
    pub files: BTreeMap<String, Entry>,
}

/// What a scan has found changed.
#[derive(Debug, Serialize, Deserialize)]
pub struct Update {
    top: String,
    head: Option<String>,
    /// The new entry of each file that differs, or `None` for one that is gone.
    pub files: BTreeMap<String, Option<Entry>>,
}

impl Kind for Tree {
    const NAME: &'static str = "tree";

    fn rules() -> Vec<AnyRule> {
        vec![AnyRule::of::<Update>()]
    }
}

impl Rule for Update {
    type State = Tree;
    const NAME: &'static str = "tree.update";

    fn apply(self, state: Option<Tree>, _: &Header) -> Option<Tree> {
        let mut files = state.unwrap_or_default().files;
        for (path, entry) in self.files {
            match entry {
                Some(entry) => files.insert(path, entry),
                None => files.remove(&path),
            };
        }
        Some(Tree { top: self.top, head: self.head, files })
    }

    fn example(_: Option<&Tree>, dice: &mut Dice) -> Self {
        let entry = dice.flip().then(|| Entry {
            outline: EntityId([dice.roll(3) as u8; 16]),
            touched: Time(0),
            commits: Vec::new(),
        });
        Self { top: dice.word(), head: None, files: [(dice.word(), entry)].into() }
    }
}

impl Tree {
    /// The entity of a project's `branch`.
    pub fn id(view: &View, project: EntityId, branch: &str) -> Result<EntityId> {
        Ok(view.named_id::<Self>(&(project, branch))?.0)
    }

    /// The update that brings this tree into line with `survey`.
    /// A file that `commits` lacks keeps the commit times that it has.
    pub fn update(
        &self,
        survey: &Survey,
        head: Option<String>,
        mut commits: Option<BTreeMap<String, Vec<Time>>>,
        now: Time,
    ) -> Update {
        let mut files = BTreeMap::new();
        for path in self.files.keys() {
            if survey.sources.index_of(path).is_none() {
                files.insert(path.clone(), None);
            }
        }
        let is_first_scan = self.files.is_empty();
        for ((path, _), &outline) in survey.sources.files.iter().zip(&survey.ids) {
            let old = self.files.get(path);
            let from_git = commits.as_mut().and_then(|by_path| by_path.remove(path));
            let commits = from_git.or_else(|| old.map(|old| old.commits.clone()));
            let commits = commits.unwrap_or_default();
            let touched = match old {
                Some(old) if old.outline == outline => old.touched,
                None if is_first_scan => commits.first().copied().unwrap_or(now),
                _ => now,
            };
            let new = Entry { outline, touched, commits };
            if old != Some(&new) {
                files.insert(path.clone(), Some(new));
            }
        }
        Update { top: survey.sources.top.clone(), head, files }
    }

    /// Loads the tree's outlines from the log. Those that `known` has already are shared with it.
    pub fn sources(&self, view: &View, known: Option<&Survey>) -> Result<Sources> {
        let mut files = Vec::new();
        for (path, entry) in &self.files {
            if let Some(shared) = known.and_then(|survey| survey.outline(path, entry.outline)) {
                files.push((path.clone(), shared.clone()));
            } else if let Some(packed) = view.state::<Packed>(entry.outline)?
                && let Some(outline) = packed.unpack()
            {
                files.push((path.clone(), Arc::new(outline)));
            }
        }
        Ok(Sources { top: self.top.clone(), files })
    }
}

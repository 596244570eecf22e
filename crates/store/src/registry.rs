//! How domain crates tell the store about their kinds of entity.

use std::collections::BTreeMap;

use meshnode_proto::{
    AnyRule, Domain, EntityId, Kind, ShortDigest, cbor,
    fold::{Rules, State},
};
use rusqlite::Connection;

use crate::{Result, Row};

/// A kind whose changes of state are followed in the database, usually in tables of its own.
///
/// Register it by [`Registry::with_projected`], since [`Registry::with`] does not see this trait.
/// A test fails for a kind that is not registered so.
pub trait Projected: Kind {
    /// The tables that [`Projected::project`] keeps.
    fn tables() -> Tables {
        Tables::default()
    }

    /// Brings the kind's tables up to date with `changes`, which are in order of row.
    fn project(db: &Connection, changes: impl Iterator<Item = Result<Change<Self>>>) -> Result<()>;
}

/// An entity whose state has changed.
pub struct Change<K> {
    /// The entity's number in this home.
    pub row: Row,
    /// The entity's id.
    pub id: EntityId,
    /// The state that the tables still show.
    pub old: Option<K>,
    /// The present state.
    pub new: Option<K>,
}

/// A kind's projection. Any change to it rebuilds the projections when a home is next opened.
#[derive(Debug, Clone, Default)]
pub struct Tables {
    /// SQL that drops the tables if they exist, and creates them empty.
    pub reset: &'static str,
    /// Pairs of a name and a query. Together the queries read all that the tables hold, in a fixed
    /// order, so that `verify` can compare the tables with fresh ones.
    pub audits: &'static [(&'static str, &'static str)],
    /// A text that changes whenever the same states would fill the tables differently.
    pub revision: String,
}

/// Changes to entities of any kind, with their states still encoded.
pub(crate) type Changes = BTreeMap<Row, Change<State>>;

#[derive(Clone)]
struct RegisteredKind {
    tables: Tables,
    project: fn(&Connection, &Changes) -> Result<()>,
}

/// The kinds that a build knows.
#[derive(Clone, Default)]
pub struct Registry {
    /// Each rule's `apply` alone, as the fold takes them.
    pub(crate) rules: Rules,
    definitions: BTreeMap<&'static str, AnyRule>,
    kinds: BTreeMap<&'static str, RegisteredKind>,
}

impl Registry {
    /// Adds the kind `K`, which is not [`Projected`].
    pub fn with<K: Kind>(self) -> Self {
        self.add::<K>(RegisteredKind { tables: Tables::default(), project: update_list::<K> })
    }

    /// Adds the kind `K`, with its tables.
    pub fn with_projected<K: Projected>(self) -> Self {
        self.add::<K>(RegisteredKind { tables: K::tables(), project: update_list_and_tables::<K> })
    }

    fn add<K: Kind>(mut self, kind: RegisteredKind) -> Self {
        for rule in K::rules() {
            self.rules.insert(rule.name, rule.apply);
            self.definitions.insert(rule.name, rule);
        }
        self.kinds.insert(K::NAME, kind);
        self
    }

    /// Every rule, by name.
    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    pub(crate) fn rule(&self, name: &str) -> Option<&AnyRule> {
        self.definitions.get(name)
    }

    /// The one encoding of `payload` that `rule` takes, unless it has the wrong shape.
    pub fn canonical(&self, rule: &str, payload: &[u8]) -> Option<Vec<u8>> {
        (self.rule(rule)?.canonical)(payload)
    }

    pub(crate) fn tables(&self) -> impl Iterator<Item = &Tables> {
        self.kinds.values().map(|kind| &kind.tables)
    }

    /// A hash that differs between builds that would fold or project one log differently.
    /// Homes store it. A kind with no tables counts too, as an empty entry.
    pub(crate) fn fingerprint(&self) -> ShortDigest {
        let rules: Vec<_> = self.rules.keys().collect();
        let tables: Vec<_> = self.tables().map(|tables| (tables.reset, &tables.revision)).collect();
        let encoded = cbor::encode(&(crate::projection::RESET, rules, tables));
        Domain::new("registry").short_hash(&[&encoded])
    }

    /// Brings every kind's list and tables up to date with `changes`.
    pub(crate) fn project(&self, db: &Connection, changes: &Changes) -> Result<()> {
        for kind in self.kinds.values() {
            (kind.project)(db, changes)?;
        }
        Ok(())
    }
}

/// The changes that concern kind `K`. A state of another kind counts as no state.
fn changes_of<K: Kind>(changes: &Changes) -> impl Iterator<Item = Change<&State>> {
    changes.values().filter_map(|change| {
        let old = change.old.as_ref().filter(|state| state.kind == K::NAME);
        let new = change.new.as_ref().filter(|state| state.kind == K::NAME);
        (old != new).then_some(Change { row: change.row, id: change.id, old, new })
    })
}

/// Keeps the list that [`View::all`](crate::View::all) reads, if `K` has one.
fn update_list<K: Kind>(db: &Connection, changes: &Changes) -> Result<()> {
    if !K::LISTED {
        return Ok(());
    }
    for change in changes_of::<K>(changes) {
        let sql = match (change.old, change.new) {
            (None, _) => "INSERT INTO listed VALUES (?, ?)",
            (_, None) => "DELETE FROM listed WHERE kind = ? AND entity = ?",
            _ => continue,
        };
        db.prepare_cached(sql)?.execute((K::NAME, change.row))?;
    }
    Ok(())
}

fn update_list_and_tables<K: Projected>(db: &Connection, changes: &Changes) -> Result<()> {
    update_list::<K>(db, changes)?;
    K::project(db, changes_of::<K>(changes).map(decode_change))
}

fn decode_change<K: Kind>(change: Change<&State>) -> Result<Change<K>> {
    let decode = |state: &State| cbor::decode_own(&state.bytes);
    let old = change.old.map(decode).transpose()?;
    let new = change.new.map(decode).transpose()?;
    Ok(Change { row: change.row, id: change.id, old, new })
}

#[cfg(test)]
mod tests {
    use std::{fs, path::Path};

    /// The text of every Rust file below `folder`.
    fn sources(folder: &Path) -> String {
        let mut text = String::new();
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            if path.is_dir() {
                text += &sources(&path);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                text += &fs::read_to_string(&path).unwrap();
            }
        }
        text
    }

    /// Rust has no bound for "does not implement", so `Registry::with` cannot refuse such a kind.
    /// This test reads the source of every crate instead.
    #[test]
    fn every_projected_kind_is_registered_with_its_tables() {
        let text = sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
        let mut registered = Vec::new();
        for after_call in text.split(".with_projected::<").skip(1) {
            let path = after_call.split('>').next().unwrap();
            registered.push(path.rsplit("::").next().unwrap());
        }
        let mut kinds = 0;
        for line in text.lines().filter(|line| line.starts_with("impl ")) {
            let Some((_, rest)) = line.split_once("Projected for ") else { continue };
            let kind = rest.trim_end_matches([' ', '{']);
            assert!(registered.contains(&kind), "register {kind} by `with_projected`");
            kinds += 1;
        }
        assert!(kinds > 0, "no implementation of `Projected` was found");
    }
}

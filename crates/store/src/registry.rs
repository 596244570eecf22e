//! How domain crates tell the store about their kinds of entity.

use std::collections::BTreeMap;

use meshnode_proto::{
    Domain, EntityId, Header, ShortDigest, cbor,
    fold::{Apply, Rules, State},
};
use rusqlite::Connection;
use serde::{Serialize, de::DeserializeOwned};

use crate::{Dice, Result, Row};

/// The state of one kind of entity. It holds no floats or hash maps, and once released its
/// encoding never changes.
pub trait Kind: Serialize + DeserializeOwned {
    /// Starts the name of each of its rules, before a dot.
    const NAME: &'static str;
    /// Whether [`View::all`](crate::View::all) lists it. For kinds with few entities.
    const LISTED: bool = false;

    /// Its rules.
    fn rules() -> Vec<AnyRule>;

    /// The tables that [`Kind::project`] keeps.
    fn tables() -> Tables {
        Tables::default()
    }

    /// Brings its tables up to date with `changes`, which are in order of row.
    fn project(
        _db: &Connection,
        _changes: impl Iterator<Item = Result<Change<Self>>>,
    ) -> Result<()> {
        Ok(())
    }
}

/// An entity whose state has changed.
pub struct Change<K> {
    /// Its number here.
    pub row: Row,
    /// Its id.
    pub id: EntityId,
    /// Its state as the tables have it.
    pub old: Option<K>,
    /// Its state now.
    pub new: Option<K>,
}

/// An event's payload, and the pure function that applies it.
pub trait Rule: Serialize + DeserializeOwned {
    /// What it changes.
    type State: Kind;
    /// Its kind's name, a dot and a verb. Once released, a name never changes its meaning.
    const NAME: &'static str;

    /// The new state, or `None` to leave it as it is. Reads no clock and no other entity.
    fn apply(self, state: Option<Self::State>, header: &Header) -> Option<Self::State>;

    /// Some change that a device might make to `state`. This is how the rule joins the
    /// simulator's workload, so it should reach every branch of [`Rule::apply`].
    fn example(state: Option<&Self::State>, dice: &mut Dice) -> Self;
}

/// A [`Rule`] with its type erased.
pub struct AnyRule(&'static str, Apply, Example, Canonical);

type Canonical = fn(&[u8]) -> Option<Vec<u8>>;

pub(crate) type Example = fn(Option<&[u8]>, &mut Dice) -> Vec<u8>;

impl AnyRule {
    /// The rule `R`. A payload that is not `R`'s canonical encoding changes nothing.
    pub fn of<R: Rule>() -> Self {
        let apply: Apply = |state, payload, header| {
            let state = state.map(cbor::decode_own).transpose().ok()?;
            cbor::decode::<R>(payload).ok()?.apply(state, header).map(|new| cbor::encode(&new))
        };
        let canonical: Canonical =
            |payload| Some(cbor::encode(&cbor::decode_own::<R>(payload).ok()?));
        let example: Example = |state, dice| {
            cbor::encode(&R::example(
                state.and_then(|state| cbor::decode_own(state).ok()).as_ref(),
                dice,
            ))
        };
        Self(R::NAME, apply, example, canonical)
    }
}

/// A kind's projection. Any change to it rebuilds the projections when a home is next opened.
#[derive(Debug, Clone, Default)]
pub struct Tables {
    /// SQL that drops them if they exist, and creates them empty.
    pub reset: &'static str,
    /// Named queries that, between them, read all that they hold, in a fixed order.
    pub audits: &'static [(&'static str, &'static str)],
    /// Changes whenever the same states would fill them differently.
    pub revision: String,
}

/// Each entity's id, and its state as the tables have it and as it is.
pub(crate) type Changes = BTreeMap<Row, (EntityId, [Option<State>; 2])>;
type Project = fn(&Connection, &Changes) -> Result<()>;

/// The kinds that a build knows.
#[derive(Clone, Default)]
pub struct Registry {
    pub(crate) examples: BTreeMap<&'static str, Example>,
    pub(crate) rules: Rules,
    canonical: BTreeMap<&'static str, Canonical>,
    kinds: BTreeMap<&'static str, (Tables, Project)>,
}

impl Registry {
    /// Adds the kind `K`.
    pub fn with<K: Kind>(mut self) -> Self {
        for AnyRule(name, apply, example, canonical) in K::rules() {
            self.rules.insert(name, apply);
            self.examples.insert(name, example);
            self.canonical.insert(name, canonical);
        }
        self.kinds.insert(K::NAME, (K::tables(), project::<K>));
        self
    }

    /// Every rule, by name.
    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    /// The one encoding of `payload` that `rule` takes, unless it has the wrong shape.
    pub fn canonical(&self, rule: &str, payload: &[u8]) -> Option<Vec<u8>> {
        self.canonical.get(rule)?(payload)
    }

    pub(crate) fn tables(&self) -> impl Iterator<Item = &Tables> {
        self.kinds.values().map(|(tables, _)| tables)
    }

    /// Differs between builds that would fold or project one log differently.
    pub(crate) fn fingerprint(&self) -> ShortDigest {
        let rules: Vec<_> = self.rules.keys().collect();
        let tables: Vec<_> = self.tables().map(|t| (t.reset, &t.revision)).collect();
        Domain::new("registry").short_hash(&[&cbor::encode(&(
            crate::projection::RESET,
            rules,
            tables,
        ))])
    }

    pub(crate) fn project(&self, db: &Connection, changes: &Changes) -> Result<()> {
        self.kinds.values().try_for_each(|(_, project)| project(db, changes))
    }
}

fn project<K: Kind>(db: &Connection, changes: &Changes) -> Result<()> {
    let own = changes.iter().filter_map(|(&row, (id, states))| {
        let [old, new] =
            states.each_ref().map(|state| state.as_ref().filter(|s| s.kind == K::NAME));
        (old != new).then_some((row, *id, old, new))
    });
    for (row, _, old, new) in own.clone().filter(|_| K::LISTED) {
        let sql = match (old, new) {
            (None, _) => "INSERT INTO listed VALUES (?, ?)",
            (_, None) => "DELETE FROM listed WHERE kind = ? AND entity = ?",
            _ => continue,
        };
        db.prepare_cached(sql)?.execute((K::NAME, row))?;
    }
    let decode = |state: Option<&State>| state.map(|s| cbor::decode_own(&s.bytes)).transpose();
    K::project(
        db,
        own.map(|(row, id, old, new)| Ok(Change { row, id, old: decode(old)?, new: decode(new)? })),
    )
}

//! How domain crates tell the store about their kinds of entity.

use std::collections::BTreeMap;

use meshnode_proto::{
    Domain, Header, ShortDigest, cbor,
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

    /// Brings its tables from the entity's `old` state to its `new` one.
    fn project(
        _db: &Connection,
        _row: Row,
        _old: Option<&Self>,
        _new: Option<&Self>,
    ) -> Result<()> {
        Ok(())
    }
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
pub struct AnyRule(&'static str, Apply, Example);

pub(crate) type Example = fn(Option<&[u8]>, &mut Dice) -> Vec<u8>;

impl AnyRule {
    /// The rule `R`. A payload that is not `R`'s canonical encoding changes nothing.
    pub fn of<R: Rule>() -> Self {
        let apply: Apply = |state, payload, header| {
            let state = state.map(cbor::decode_own).transpose().ok()?;
            cbor::decode::<R>(payload).ok()?.apply(state, header).map(|new| cbor::encode(&new))
        };
        Self(R::NAME, apply, |state, dice| {
            cbor::encode(&R::example(
                state.and_then(|state| cbor::decode_own(state).ok()).as_ref(),
                dice,
            ))
        })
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

type Project = fn(&Connection, Row, Option<&[u8]>, Option<&[u8]>) -> Result<()>;

/// The kinds that a build knows.
#[derive(Clone, Default)]
pub struct Registry {
    pub(crate) examples: BTreeMap<&'static str, Example>,
    pub(crate) rules: Rules,
    kinds: BTreeMap<&'static str, (Tables, Project)>,
}

impl Registry {
    /// Adds the kind `K`.
    pub fn with<K: Kind>(mut self) -> Self {
        for AnyRule(name, apply, example) in K::rules() {
            self.rules.insert(name, apply);
            self.examples.insert(name, example);
        }
        self.kinds.insert(K::NAME, (K::tables(), project::<K>));
        self
    }

    /// Every rule, by name.
    pub fn rules(&self) -> &Rules {
        &self.rules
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

    pub(crate) fn project(
        &self,
        db: &Connection,
        row: Row,
        old: Option<&State>,
        new: Option<&State>,
    ) -> Result<()> {
        for (&name, (_, project)) in &self.kinds {
            let [old, new] = [old, new].map(|s| s.filter(|s| s.kind == name).map(|s| &*s.bytes));
            if old != new {
                project(db, row, old, new)?;
            }
        }
        Ok(())
    }
}

fn project<K: Kind>(
    db: &Connection,
    row: Row,
    old: Option<&[u8]>,
    new: Option<&[u8]>,
) -> Result<()> {
    if K::LISTED && old.is_some() != new.is_some() {
        let sql = match new {
            Some(_) => "INSERT INTO listed VALUES (?, ?)",
            None => "DELETE FROM listed WHERE kind = ? AND entity = ?",
        };
        db.prepare_cached(sql)?.execute((K::NAME, row))?;
    }
    let decode = |bytes: Option<&[u8]>| bytes.map(cbor::decode_own::<K>).transpose();
    K::project(db, row, decode(old)?.as_ref(), decode(new)?.as_ref())
}

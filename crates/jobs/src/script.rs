//! Scripts: texts that jobs run, which reach every device as events.

use meshnode_proto::{DeviceId, EntityId, Header};
use meshnode_store::{AnyRule, Change, Dice, Kind, Rule, View, Writer};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::{Error, Maker, Result, definition::check_name, job};

/// A script's state.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Script {
    /// Unique in the household.
    pub name: String,
    /// What it runs.
    pub text: String,
    /// What it is for.
    pub description: String,
    /// Who last wrote it.
    pub maker: Maker,
    /// On which device.
    pub device: DeviceId,
    /// Whether it is gone, but for its history.
    pub deleted: bool,
}

impl Kind for Script {
    const NAME: &'static str = "script";
    const LISTED: bool = true;

    fn rules() -> Vec<AnyRule> {
        vec![AnyRule::of::<Write>(), AnyRule::of::<Delete>()]
    }

    fn project(
        db: &Connection,
        changes: impl Iterator<Item = meshnode_store::Result<Change<Self>>>,
    ) -> meshnode_store::Result<()> {
        if changes.count() > 0 { job::restamp(db) } else { Ok(()) }
    }
}

#[derive(Serialize, Deserialize)]
struct Write {
    name: String,
    text: String,
    description: String,
    maker: Maker,
}

impl Write {
    fn check(&self) -> Result<()> {
        check_name("the script's name", &self.name)?;
        if self.text.trim().is_empty() || self.text.contains('\0') {
            Error::invalid("the script", "it is empty, or is not text")
        } else if self.text.len() > Script::MAX_BYTES || self.description.len() > 2000 {
            Error::invalid("the script", "it may have 256 KiB, and its description 2,000 bytes")
        } else {
            Ok(())
        }
    }
}

impl Rule for Write {
    type State = Script;
    const NAME: &'static str = "script.write";

    fn apply(self, _: Option<Script>, header: &Header) -> Option<Script> {
        let is_sound = self.check().is_ok() && self.maker.is_sound();
        let Self { name, text, description, maker } = self;
        is_sound.then_some(Script {
            name,
            text,
            description,
            maker,
            device: header.author,
            deleted: false,
        })
    }

    fn example(_: Option<&Script>, dice: &mut Dice) -> Self {
        Self {
            name: dice.word(),
            text: dice.word(),
            description: String::new(),
            maker: Maker::default(),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Delete {}

impl Rule for Delete {
    type State = Script;
    const NAME: &'static str = "script.delete";

    fn apply(self, state: Option<Script>, _: &Header) -> Option<Script> {
        Some(Script { deleted: true, ..state? })
    }

    fn example(_: Option<&Script>, _: &mut Dice) -> Self {
        Self {}
    }
}

impl Script {
    /// The longest text.
    pub const MAX_BYTES: usize = 256 << 10;

    /// The id that the script called `name` has or would get, and whether one of that name was erased.
    pub fn id(view: &View, name: &str) -> Result<(EntityId, bool)> {
        Ok(view.named_id::<Self>(&name)?)
    }

    /// The script called `name`.
    pub fn named(view: &View, name: &str) -> Result<Option<Self>> {
        Ok(view
            .state::<Self>(Self::id(view, name)?.0)?
            .filter(|script| !script.deleted && script.name == name))
    }

    /// Every script, in order of name.
    pub fn all(view: &View) -> Result<Vec<(EntityId, Self)>> {
        let mut all = view.all::<Self>()?;
        all.retain(|(_, script)| !script.deleted);
        all.sort_by(|(_, a), (_, b)| a.name.cmp(&b.name));
        Ok(all)
    }

    /// Makes or replaces the script called `name`. Other systems' line ends would break it, and are changed.
    pub fn write(
        writer: &mut Writer,
        name: &str,
        text: &str,
        description: String,
        maker: Maker,
    ) -> Result<()> {
        let write = Write {
            name: name.to_owned(),
            text: text.replace(if text.contains('\n') { "\r\n" } else { "\r" }, "\n"),
            description,
            maker,
        };
        write.check()?;
        Ok(writer.commit(Self::id(writer, name)?.0, &write).map(drop)?)
    }

    /// Deletes the script called `name`.
    pub fn delete(writer: &mut Writer, name: &str) -> Result<()> {
        Ok(writer.commit(Self::id(writer, name)?.0, &Delete {}).map(drop)?)
    }

    /// The program that runs it, and its argument: by its first line, or else by its name.
    pub fn interpreter(&self) -> Vec<String> {
        let line = self.text.lines().next().and_then(|line| line.strip_prefix("#!")).map(str::trim);
        let line = line.filter(|line| !line.is_empty()).unwrap_or(if self.name.ends_with(".py") {
            "python3"
        } else {
            "/bin/sh"
        });
        line.splitn(2, [' ', '\t']).map(|word| word.trim().to_owned()).collect()
    }
}

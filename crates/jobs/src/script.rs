//! Scripts: texts that jobs run, which reach every device as events.

use meshnode_platform::process::SHELL;
use meshnode_proto::{AnyRule, DeviceId, Dice, EntityId, Header, Kind, Rule};
use meshnode_store::{Change, Projected, View, Writer};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::{Error, Maker, Result, definition::check_name, job};

const MAX_DESCRIPTION_BYTES: usize = 2000;

/// A script's state.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Script {
    /// The script's name, which is unique in the household.
    pub name: String,
    /// The script's source code.
    pub text: String,
    /// What the script is for.
    pub description: String,
    /// Who last wrote the script.
    pub maker: Maker,
    /// The device on which the script was last written.
    pub device: DeviceId,
    /// Whether the script has been deleted. Its history stays.
    pub deleted: bool,
}

impl Kind for Script {
    const NAME: &'static str = "script";
    const LISTED: bool = true;

    fn rules() -> Vec<AnyRule> {
        vec![AnyRule::of::<Write>(), AnyRule::of::<Delete>()]
    }
}

impl Projected for Script {
    fn project(
        db: &Connection,
        changes: impl Iterator<Item = meshnode_store::Result<Change<Self>>>,
    ) -> meshnode_store::Result<()> {
        if changes.count() > 0 { job::restamp(db) } else { Ok(()) }
    }
}

/// The event that makes or replaces a script.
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
        } else if self.text.len() > Script::MAX_BYTES
            || self.description.len() > MAX_DESCRIPTION_BYTES
        {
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
        if self.check().is_err() || !self.maker.is_valid() {
            return None;
        }
        let Self { name, text, description, maker } = self;
        Some(Script { name, text, description, maker, device: header.author, deleted: false })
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

/// The event that deletes a script.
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
    /// The size of the longest script.
    pub const MAX_BYTES: usize = 256 << 10;

    /// The id that the script called `name` has or would get, and whether one of that name was
    /// erased.
    pub fn id(view: &View, name: &str) -> Result<(EntityId, bool)> {
        Ok(view.named_id::<Self>(&name)?)
    }

    /// The script called `name`.
    pub fn named(view: &View, name: &str) -> Result<Option<Self>> {
        let (id, _) = Self::id(view, name)?;
        let script = view.state::<Self>(id)?;
        Ok(script.filter(|script| !script.deleted && script.name == name))
    }

    /// Every script, in order of name.
    pub fn all(view: &View) -> Result<Vec<(EntityId, Self)>> {
        let mut all = view.all::<Self>()?;
        all.retain(|(_, script)| !script.deleted);
        all.sort_by(|(_, a), (_, b)| a.name.cmp(&b.name));
        Ok(all)
    }

    /// Makes or replaces the script called `name`. Other systems' line ends would break it, so they
    /// are changed to line feeds.
    pub fn write(
        writer: &mut Writer,
        name: &str,
        text: &str,
        description: String,
        maker: Maker,
    ) -> Result<()> {
        let line_end = if text.contains('\n') { "\r\n" } else { "\r" };
        let write =
            Write { name: name.to_owned(), text: text.replace(line_end, "\n"), description, maker };
        write.check()?;
        let (id, _) = Self::id(writer, name)?;
        writer.commit(id, &write)?;
        Ok(())
    }

    /// Deletes the script called `name`.
    pub fn delete(writer: &mut Writer, name: &str) -> Result<()> {
        let (id, _) = Self::id(writer, name)?;
        writer.commit(id, &Delete {})?;
        Ok(())
    }

    /// The program that runs the script, and perhaps one argument. They come from its `#!` line, or
    /// else from the ending of its name.
    pub fn interpreter(&self) -> Vec<String> {
        let first_line = self.text.lines().next().unwrap_or_default();
        let line = match first_line.strip_prefix("#!").map(str::trim) {
            Some(line) if !line.is_empty() => line,
            _ if self.name.ends_with(".py") => "python3",
            _ => SHELL,
        };
        // As in Linux, everything after the program is a single argument.
        line.splitn(2, [' ', '\t']).map(|word| word.trim().to_owned()).collect()
    }
}

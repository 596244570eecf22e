//! Saving and changing memories.

use jiff::tz::TimeZone;
use meshnode_error::Result;
use meshnode_memory as memory;
use meshnode_memory::{Author, Changed, Field, Kind, Period, Splice, Value};
use meshnode_proto::IdPrefix;
use meshnode_session::{
    AccessError, Authority, Checked, Effect, Operation, Session, moment::span_millis,
};

use crate::{Legacy, ops::Fields};

/// How long `--temporary` lasts.
const TEMPORARY: i64 = 72 * 60 * 60 * 1000;

/// What any write of text may ask for besides its fields.
#[derive(Debug, Default, clap::Args)]
pub struct Handling {
    /// Leave it out of `load` after 72 hours; it is never destroyed
    #[arg(long)]
    pub temporary: bool,
    /// Like --temporary, after this long, such as 2h or 10d
    #[arg(long = "for", value_name = "SPAN", value_parser = span_millis)]
    pub lasts: Option<i64>,
    /// Keep what looks like a credential as it is
    #[arg(long, help_heading = "Privacy")]
    pub unmasked: bool,
}

impl Handling {
    /// Runs `write` with `fields` completed.
    pub(crate) fn write(
        self,
        session: &mut Session,
        Fields(mut values): Fields,
        write: impl FnOnce(&mut Author, memory::Values) -> memory::Result<Changed>,
    ) -> Result<Changed> {
        if self.unmasked && !session.caller().is_owner() {
            return Err(AccessError::OwnerOnly.into());
        }
        session.author(|author| {
            author.masks = !self.unmasked;
            // Finding the zone reads files, which most writes are spared.
            if values.contains_key(&Field::Start) || values.contains_key(&Field::End) {
                author.zone = TimeZone::system();
            }
            let lasts = self.lasts.or(self.temporary.then_some(TEMPORARY));
            values.extend(lasts.map(|lasts| (Field::Expires, author.now().plus(lasts).into())));
            let changed = write(author, values)?;
            author.keep_originals(changed)
        })
    }
}

/// Saves a memory. One that is there already gains the fields instead.
#[derive(Debug, Default, clap::Args)]
pub struct Remember {
    /// What to remember, up to 1 MiB; `-` reads standard input
    #[arg(allow_hyphen_values = true)]
    pub text: String,
    /// When it was, if not now: yesterday, "2 hours ago" or 2026-05-08
    #[arg(long, value_name = "TIME")]
    pub time: Option<Period>,
    /// Its kind. A new epoch ends the one before.
    #[arg(skip)]
    pub kind: Kind,
    /// Its other fields.
    #[command(flatten)]
    pub fields: Fields,
    /// See [`Handling`].
    #[command(flatten)]
    pub handling: Handling,
}

impl Remember {
    /// Saves `text` as a note.
    pub fn new(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }
}

impl Operation for Remember {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = Changed;

    fn run(mut self, session: &mut Checked<Self>) -> Result<Changed> {
        self.fields.0.insert(Field::Text, Value::Text(self.text));
        self.handling.write(session, self.fields, |author, values| {
            if self.kind == Kind::Epoch {
                author.close_epoch(None)?;
            }
            author.time = self.time.map(|time| time.stored_time(author.now(), &TimeZone::system()));
            author.add(self.kind, values)
        })
    }
}

fn field(name: &str) -> Result<Field, &'static str> {
    Field::named(name).ok_or("no field has that name; `meshnode show ID --json` gives the names")
}

fn item(pair: &str) -> Result<(Field, String), &'static str> {
    let (name, item) = pair.split_once('=').ok_or("write FIELD=ITEM, such as grant=work")?;
    let field = Some(field(name)?).filter(|field| field.shape().is_list());
    let is_whole =
        |field: &Field| field.shape() != memory::Shape::Links || item.parse::<IdPrefix>().is_ok();
    let field = field.ok_or("that field is not a list; use --clear")?;
    Some(field)
        .filter(is_whole)
        .map(|field| (field, item.to_lowercase()))
        .ok_or("that is not a memory's id")
}

/// Changes a memory. The old values stay in its history.
#[derive(Debug, clap::Args)]
#[command(args = Fields::particular(None), mut_args = crate::ops::memory::fields::without_default)]
pub struct Edit {
    /// The memory's id, or its first digits
    pub id: IdPrefix,
    /// Its new text; `-` reads standard input
    #[arg(allow_hyphen_values = true)]
    pub text: Option<String>,
    /// Words of its text to change, which must occur exactly once
    #[arg(long, value_name = "OLD", allow_hyphen_values = true, requires = "with", conflicts_with_all = ["text", "append"])]
    pub replace: Option<String>,
    /// What to put in their place
    #[arg(long, value_name = "NEW", allow_hyphen_values = true, requires = "replace")]
    pub with: Option<String>,
    /// Words to add at the end of its text
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, conflicts_with = "text")]
    pub append: Option<String>,
    /// New values, and items to add.
    #[command(flatten)]
    pub fields: Fields,
    /// A tag to take off; may be repeated
    #[arg(long = "untag", value_name = "TAG")]
    pub untags: Vec<String>,
    /// An item to take out of a list, such as grant=work; may be repeated
    #[arg(long, value_name = "FIELD=ITEM", value_parser = item)]
    pub remove: Vec<(Field, String)>,
    /// A field to empty, such as protected or expires; may be repeated
    #[arg(long, value_name = "FIELD", value_parser = field)]
    pub clear: Vec<Field>,
    /// See [`Handling`].
    #[command(flatten)]
    pub handling: Handling,
}

impl Edit {
    /// An edit that sets these fields.
    pub fn setting(id: IdPrefix, fields: impl Into<Fields>) -> Self {
        let (untags, remove, clear, handling) = Default::default();
        Self {
            id,
            text: None,
            replace: None,
            with: None,
            append: None,
            fields: fields.into(),
            untags,
            remove,
            clear,
            handling,
        }
    }

    /// Whether it asks for nothing.
    pub fn is_empty(&self) -> bool {
        let lists = self.fields.0.len() + self.untags.len() + self.remove.len() + self.clear.len();
        lists == 0
            && self.text.is_none()
            && self.replace.is_none()
            && self.append.is_none()
            && !self.handling.temporary
            && self.handling.lasts.is_none()
    }
}

impl Operation for Edit {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    type Output = Changed;

    fn run(mut self, session: &mut Checked<Self>) -> Result<Changed> {
        if self.is_empty() {
            let why = "there is nothing to change; to empty a field or take a mark off, name it in \"clear\"";
            return Err(Legacy::BadInput(why.to_owned()).into());
        }
        self.fields.0.extend(self.text.map(|text| (Field::Text, Value::Text(text))));
        self.remove.extend(self.untags.into_iter().map(|tag| (Field::Tags, tag)));
        self.remove.sort();
        let items = |pairs: &[(Field, String)]| {
            (pairs[0].0, pairs[0].0.list(pairs.iter().map(|(_, item)| item)))
        };
        let remove = self.remove.chunk_by(|a, b| a.0 == b.0).map(items).collect();
        let splice = match self.replace {
            Some(part) => Some(Splice::Replace { part, with: self.with.unwrap_or_default() }),
            None => self.append.map(Splice::Append),
        };
        let sight = session.sight_of(&self.id);
        self.handling.write(session, self.fields, |author, values| {
            author.edit(
                &self.id,
                memory::Edit {
                    values,
                    remove,
                    clear: self.clear,
                    splice,
                    sight,
                    ..memory::Edit::default()
                },
            )
        })
    }
}

/// Ends the open epoch.
#[derive(Debug, clap::Args)]
pub struct CloseEpoch {
    /// What it came to
    #[arg(long, value_name = "TEXT")]
    pub summary: Option<String>,
}

impl Operation for CloseEpoch {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    type Output = Changed;

    fn run(self, session: &mut Checked<Self>) -> Result<Changed> {
        session.author(|author| {
            author.close_epoch(self.summary.as_deref())?.ok_or(memory::Error::NoEpoch)
        })
    }
}

/// Counts a use of a playbook, or a dealing with someone.
#[derive(Debug, clap::Args)]
pub struct CountUse {
    /// Its name or id
    pub name: String,
    /// It went badly
    #[arg(long)]
    pub failed: bool,
    /// Playbook or relationship.
    #[arg(skip)]
    pub kind: Kind,
}

impl Operation for CountUse {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = Changed;

    fn run(self, session: &mut Checked<Self>) -> Result<Changed> {
        session.author(|author| author.count_use(self.kind, &self.name, !self.failed))
    }
}

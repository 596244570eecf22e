//! Saving a memory. This is a good first operation to read, since all operations have this shape.
//!
//! [`Remember`] is the operation, and its fields are its input. One declaration serves every
//! front: clap makes the flags of `meshnode remember` from it, serde reads it from JSON, and its
//! doc comments are both the help text and the tool's schema. A call then goes this way:
//!
//! 1. [`Session::call`](meshnode_session::Session::call) checks the caller against the constants
//!    that the operation declares.
//! 2. `run` opens a transaction through [`Handling`], in the caller's stack and privacy context.
//! 3. [`Author::add`](meshnode_memory::Author::add) has the rules of memory: it checks the fields,
//!    masks credentials, looks for a memory that says the same, and commits one signed event.
//! 4. The front shows the [`Changed`] that comes back, as words or as JSON.

use jiff::tz::TimeZone;
use meshnode_error::Result;
use meshnode_memory::{Changed, Field, Kind, Period, Value};
use meshnode_session::{Authority, Checked, Effect, Operation};
use schemars::{JsonSchema, Schema};
use serde::Deserialize;

use super::{Fields, Handling, schemas::properties_of};
use crate::entry::InputError;

/// Saves a memory. One that is there already gains the fields instead.
#[derive(Debug, Default, Deserialize, JsonSchema, clap::Args)]
pub struct Remember {
    /// What to remember, up to 1 MiB; `-` reads standard input
    #[arg(allow_hyphen_values = true)]
    pub text: String,
    /// When it was, if not now: yesterday, "2 hours ago" or 2026-05-08
    #[arg(long, value_name = "TIME")]
    pub time: Option<Period>,
    /// Its kind, which the command or the tool chooses. A new epoch ends the one before.
    #[arg(skip)]
    #[serde(skip)]
    pub kind: Kind,
    /// Its other fields, such as its tags and its source.
    #[command(flatten)]
    #[serde(flatten)]
    pub fields: Fields,
    /// How long it lasts, and whether credentials in it are masked.
    #[command(flatten)]
    #[serde(flatten)]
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

    fn run(self, session: &mut Checked<Self>) -> Result<Changed> {
        let Self { text, time, kind, fields: Fields(mut values), handling } = self;
        values.insert(Field::Text, Value::Text(text));

        handling.write(session, values, |author, values| {
            if kind == Kind::Epoch {
                author.close_epoch(None)?;
            }
            if let Some(time) = time {
                author.time = Some(time.stored_time(author.now(), &TimeZone::system()));
            }
            author.add(kind, values)
        })
    }
}

/// The tool `remember`. The command line has a command for each kind, and this has a property.
#[derive(Deserialize, JsonSchema)]
#[schemars(transform = offer_every_kind_s_fields)]
pub(super) struct RememberAnyKind {
    #[serde(flatten)]
    memory: Remember,
    /// What sort of memory it is
    #[serde(default = "default_kind")]
    #[schemars(extend("enum" = savable_kind_names()))]
    kind: String,
}

fn default_kind() -> String {
    Kind::default().name().to_owned()
}

/// The kinds that `remember` saves. The other two have operations of their own.
fn savable_kinds() -> impl Iterator<Item = Kind> {
    Kind::ALL.into_iter().filter(|kind| !matches!(kind, Kind::Trust | Kind::Diagnostic))
}

fn savable_kind_names() -> Vec<&'static str> {
    savable_kinds().map(Kind::name).collect()
}

fn offer_every_kind_s_fields(schema: &mut Schema) {
    Fields::offer_particular(schema, None);
}

impl Operation for RememberAnyKind {
    const AUTHORITY: Authority = Remember::AUTHORITY;
    const EFFECT: Effect = Remember::EFFECT;
    type Output = Changed;

    fn run(self, session: &mut Checked<Self>) -> Result<Changed> {
        let Some(kind) = savable_kinds().find(|kind| kind.name() == self.kind) else {
            let expected = format!("one of: {}", savable_kind_names().join(", "));
            return Err(InputError::WrongForm { property: "kind".to_owned(), expected }.into());
        };
        session.call(Remember { kind, ..self.memory })
    }
}

/// The input of the tool `checkpoint`.
#[derive(Deserialize, JsonSchema)]
#[schemars(transform = describe_checkpoint)]
pub(super) struct Checkpoint {
    #[serde(flatten)]
    memory: Remember,
}

/// Adds a checkpoint's own fields, and after them says what its text is for.
fn describe_checkpoint(schema: &mut Schema) {
    Fields::offer_particular(schema, Some(Kind::Checkpoint));
    let properties = properties_of(schema);
    if let Some(mut text) = properties.shift_remove("text") {
        text["description"] = "The task at hand, and where it stands".into();
        properties.insert("text".to_owned(), text);
    }
}

impl From<Checkpoint> for Remember {
    fn from(checkpoint: Checkpoint) -> Self {
        Self { kind: Kind::Checkpoint, ..checkpoint.memory }
    }
}

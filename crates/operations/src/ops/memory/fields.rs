//! A memory's fields as flags, made from the memory crate's table of them.

use clap::{Arg, ArgAction, ArgMatches, Command};
use jiff::tz::TimeZone;
use meshnode_memory::{Field, Kind, Shape, Value, Values};

/// The values that a caller has given. As arguments, it has the flags that every kind takes, and
/// reads whichever others were added beside them.
#[derive(Debug, Clone, Default)]
pub struct Fields(pub Values);

impl<const N: usize> From<[(Field, Value); N]> for Fields {
    fn from(values: [(Field, Value); N]) -> Self {
        Self(values.into())
    }
}

fn flag(field: Field, kind: Option<Kind>) -> Option<Arg> {
    let (shape, mut help) = (field.shape(), field.help().to_owned());
    let heading = match field {
        Field::Role | Field::Emotions | Field::Valence | Field::Arousal | Field::Thread => {
            Some("More fields")
        }
        Field::Source | Field::SourceType | Field::DerivedFrom | Field::Evidence => {
            Some("Provenance")
        }
        Field::Subjects | Field::Grants | Field::Consents | Field::LocalOnly => Some("Privacy"),
        _ => (kind.is_none() && !field.is_common()).then_some("Fields of some kinds"),
    };
    let (name, words) = match shape {
        Shape::Choice(words) => ("WORD", words),
        _ if field == Field::Type => ("WORD", kind.map_or(&[][..], Kind::types)),
        Shape::Fraction | Shape::Signed => ("X", &[][..]),
        Shape::Integer(_) => ("N", &[][..]),
        Shape::Time => ("TIME", &[][..]),
        Shape::Links => ("ID", &[][..]),
        Shape::Names => ("NAME", &[][..]),
        _ => ("TEXT", &[][..]),
    };
    if !words.is_empty() {
        help += &format!(" [one of: {}]", words.join(", "));
    }
    let arg = Arg::new(field.name()).long(field.flag()?).help_heading(heading);
    Some(match shape {
        Shape::Flag => arg.help(help).action(ArgAction::SetTrue),
        _ => arg
            .help(help + if shape.is_list() { "; may be repeated" } else { "" })
            .action(if shape.is_list() { ArgAction::Append } else { ArgAction::Set })
            .value_name(name)
            .allow_negative_numbers(shape == Shape::Signed)
            .value_parser(move |typed: &str| match shape {
                Shape::Time => {
                    let (zone, now) = (TimeZone::system(), meshnode_store::Ambient::system().now());
                    meshnode_session::moment::ahead(typed, &zone, now)
                        .map_or_else(|| field.parse(typed, &zone), |time| Ok(time.into()))
                }
                _ => field.parse(typed, &TimeZone::UTC),
            }),
    })
}

/// `arg` as an edit has it, where leaving it out changes nothing.
pub(crate) fn without_default(arg: Arg) -> Arg {
    let help = arg.get_help().map(ToString::to_string).unwrap_or_default();
    let parts = help
        .split_once(" [default: ")
        .and_then(|(start, rest)| Some((start, rest.split_once(']')?.1)));
    parts.into_iter().fold(arg, |arg, (start, end)| arg.help(format!("{start}{end}")))
}

impl Fields {
    /// The flags of the fields that only `kind` has, or with `None`, that only some kinds have.
    pub fn particular(kind: Option<Kind>) -> impl Iterator<Item = Arg> {
        let fields =
            kind.map_or(Field::ALL, Kind::fields).iter().filter(|field| !field.is_common());
        fields.filter_map(move |&field| flag(field, kind))
    }

    /// Reads the flags of whichever fields were offered.
    fn read(matches: &ArgMatches) -> Self {
        let given = Field::ALL.iter().filter(|field| field.flag().is_some()).filter_map(|&field| {
            if field.shape() == Shape::Flag {
                return matches
                    .try_get_one::<bool>(field.name())
                    .ok()??
                    .then_some((field, Value::SET));
            }
            let mut values = matches.try_get_many::<Value>(field.name()).ok()??;
            Some((
                field,
                if field.shape().is_list() {
                    field.list(values.flat_map(Value::texts))
                } else {
                    values.next()?.clone()
                },
            ))
        });
        Self(given.collect())
    }
}

impl clap::FromArgMatches for Fields {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self::read(matches))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0.extend(Self::read(matches).0);
        Ok(())
    }
}

impl clap::Args for Fields {
    fn augment_args(command: Command) -> Command {
        command.args(
            Field::ALL
                .iter()
                .filter(|field| field.is_common())
                .filter_map(|&field| flag(field, None)),
        )
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

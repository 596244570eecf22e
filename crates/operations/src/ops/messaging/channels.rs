//! Adding, listing and removing channels.

use std::{env, ops::RangeInclusive};

use meshnode_consciousness::{
    channel::{
        Channel, ChannelEvent, Guard, Program,
        telegram::{self, Bot},
    },
    delivery::is_looping,
    secrets_of,
};
use meshnode_error::Result;
use meshnode_identity::Agent;
use meshnode_memory::timestamp;
use meshnode_proto::{EntityId, Time};
use meshnode_session::{
    Authority, Checked, Effect, Operation, Reach, Session, moment::span_millis, names,
};
use meshnode_store::{View, Writer};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::AddChannelError;
use crate::{
    control,
    entry::{InputError, at_most_one},
    ops::from_text,
};

/// One channel.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ChannelEntry {
    /// Its name.
    pub name: String,
    /// The agent that answers on it.
    pub agent: String,
    /// `telegram`, or its adapter's command.
    pub adapter: String,
    /// Whether anyone is answered.
    pub public: bool,
    /// The only user who can log in, once that is known.
    pub owner: Option<String>,
    /// Whether they are logged in.
    pub logged_in: bool,
    /// Why it is down.
    pub problem: Option<String>,
}

impl ChannelEntry {
    fn of(view: &View, channel: Channel, now: Time) -> Result<Self> {
        Ok(Self {
            agent: view.state::<Agent>(channel.agent)?.map(|agent| agent.name).unwrap_or_default(),
            adapter: match channel.program {
                Program::Telegram(_) => "telegram".to_owned(),
                Program::Other { command, .. } => command.join(" "),
            },
            public: channel.guard.is_public,
            logged_in: channel.guard.is_logged_in(now),
            owner: channel.guard.owner,
            name: channel.name,
            problem: None,
        })
    }
}

/// A channel, and its new PIN, which is not shown again.
#[derive(Debug, Serialize, JsonSchema)]
pub struct PinMade {
    /// The channel.
    #[serde(flatten)]
    pub channel: ChannelEntry,
    /// The PIN.
    pub pin: String,
    /// Its bot's user name, if that was just asked for.
    pub bot: Option<String>,
}

/// Gives `channel` a new PIN, and saves it.
fn give_pin(writer: &mut Writer, mut channel: Channel) -> Result<PinMade> {
    let pin = channel.guard.new_pin(writer.random_secret());
    channel.note(writer, ChannelEvent::NewPin, None, None)?;
    Ok(PinMade { channel: ChannelEntry::of(writer, channel, writer.now())?, pin, bot: None })
}

const DEFAULT_SESSION: &str = "24h";
const DEFAULT_IDLE: &str = "4h";
/// The longest message, for an adapter of the owner's that names no limit.
const DEFAULT_MAX_LENGTH: usize = 2000;
const MAX_LENGTHS: RangeInclusive<i64> = 100..=u16::MAX as i64;

fn default_session() -> i64 {
    span_millis(DEFAULT_SESSION).expect("the default is a span")
}

fn default_idle() -> i64 {
    span_millis(DEFAULT_IDLE).expect("the default is a span")
}

fn default_url() -> String {
    telegram::URL.to_owned()
}

fn read_max_length<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u16>, D::Error> {
    from_text::number_in(from, MAX_LENGTHS).map(Some)
}

/// Adds a channel to this device, in place of any of its name.
#[derive(Clone, clap::Args, Deserialize, JsonSchema)]
pub struct AddChannel {
    /// What to call it
    pub name: String,
    /// Answer anyone, from what is granted to public:NAME
    #[arg(long)]
    #[serde(default)]
    pub public: bool,
    /// The only user who can log in, by the service's id [default: the first to give the PIN]
    #[arg(long, value_name = "ID")]
    #[schemars(extend("x-keeps-empty" = true))]
    pub owner: Option<String>,
    /// How long a login lasts
    #[arg(long, value_name = "SPAN", default_value = DEFAULT_SESSION, value_parser = span_millis)]
    #[serde(default = "default_session", deserialize_with = "from_text::span")]
    // Without `skip_serializing`, the schema would give the default in milliseconds.
    #[schemars(with = "String", skip_serializing, extend("default" = DEFAULT_SESSION))]
    pub session: i64,
    /// How long it lasts with no message
    #[arg(long, value_name = "SPAN", default_value = DEFAULT_IDLE, value_parser = span_millis)]
    #[serde(default = "default_idle", deserialize_with = "from_text::span")]
    // Without `skip_serializing`, the schema would give the default in milliseconds.
    #[schemars(with = "String", skip_serializing, extend("default" = DEFAULT_IDLE))]
    pub idle: i64,
    /// The longest message that the service takes [default: 4096 for Telegram, and else 2000]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(MAX_LENGTHS))]
    // In every other input, a property called `limit` cuts a list.
    #[serde(rename = "max_length", default, deserialize_with = "read_max_length")]
    #[schemars(extend("x-alias" = "limit"))]
    pub limit: Option<u16>,
    /// Where Telegram's Bot API is
    #[arg(long, default_value = telegram::URL, conflicts_with = "command")]
    #[serde(default = "default_url")]
    #[schemars(extend("x-keeps-empty" = true))]
    pub url: String,
    /// A secret that your adapter gets as a variable; may be repeated
    #[arg(long = "secret", value_name = "NAME", requires = "command")]
    #[serde(default)]
    #[schemars(extend("x-alias" = "secret", "x-keeps-empty" = true))]
    pub secrets: Vec<String>,
    /// Your own adapter's program and arguments [default: the built-in one for Telegram]
    #[arg(last = true)]
    #[serde(default)]
    #[schemars(extend("x-keeps-empty" = true))]
    pub command: Vec<String>,
    /// A Telegram bot's token.
    #[arg(skip)]
    pub token: Option<String>,
}

/// The adapter that a new channel is to run.
struct ChosenAdapter {
    program: Program,
    /// The longest message, unless the owner says otherwise.
    usual_limit: usize,
    /// A Telegram bot's user name.
    bot: Option<String>,
}

impl AddChannel {
    /// Fails if properties for Telegram are mixed with those for an adapter of the owner's.
    fn check(&self) -> Result<(), InputError> {
        let has_command = !self.command.is_empty();
        at_most_one(&[("url", self.url != telegram::URL), ("command", has_command)])?;
        at_most_one(&[("token", self.token.is_some()), ("command", has_command)])?;
        if !self.secrets.is_empty() && !has_command {
            return Err(InputError::Missing("command".to_owned()));
        }
        Ok(())
    }

    /// The built-in adapter, once Telegram has confirmed the token.
    fn telegram_adapter(&self) -> Result<ChosenAdapter> {
        let token = self.token.as_ref().ok_or(AddChannelError::NeedsToken)?;
        let (bot, user) = Bot::find(&self.url, token).map_err(AddChannelError::BotNotFound)?;
        Ok(ChosenAdapter {
            program: Program::Telegram(bot),
            usual_limit: telegram::LIMIT,
            bot: Some(user),
        })
    }

    /// The owner's adapter, which will run in the caller's folder.
    fn own_adapter(&self, session: &mut Session) -> Result<ChosenAdapter> {
        // A secret that is missing is better found now than when the daemon starts the adapter.
        secrets_of(session, &self.secrets)?;
        let directory = session.caller().directory.clone().map_or_else(env::current_dir, Ok)?;
        let program = Program::Other {
            command: self.command.clone(),
            directory,
            secrets: self.secrets.clone(),
        };
        Ok(ChosenAdapter { program, usual_limit: DEFAULT_MAX_LENGTH, bot: None })
    }
}

impl Operation for AddChannel {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const REACH: Reach = Reach::Outside;
    type Output = PinMade;

    fn run(self, session: &mut Checked<Self>) -> Result<PinMade> {
        self.check()?;
        let name = names::for_program("a channel", &self.name)?;
        let agent = session.lens()?.agent;
        let ChosenAdapter { program, usual_limit, bot } = if self.command.is_empty() {
            self.telegram_adapter()?
        } else {
            self.own_adapter(session)?
        };
        let limit = self.limit.map_or(usual_limit, usize::from);
        let owner = self.owner.map(|id| id.trim().to_owned());
        let guard = Guard::new(self.public, owner, [self.session, self.idle]);
        session.write(|writer| {
            let replaced = Channel::of(writer, &name)?;
            if replaced.is_some() {
                // Its token must not stay behind in the database's free pages.
                writer.scrub_afterwards()?;
            }
            let noted = replaced.map(|channel| channel.noted).unwrap_or_default();
            let channel = Channel { name, agent, program, limit, guard, noted };
            Ok(PinMade { bot, ..give_pin(writer, channel)? })
        })
    }
}

/// Gives a channel a new PIN, which ends any login or lock-out.
#[derive(Debug, clap::Args)]
pub struct NewPin {
    /// Its name
    pub name: String,
    /// Let whoever first gives the PIN be the owner
    #[arg(long)]
    pub new_owner: bool,
}

impl Operation for NewPin {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    type Output = PinMade;

    fn run(self, session: &mut Checked<Self>) -> Result<PinMade> {
        session.write(|writer| {
            let mut channel = Channel::named(writer, &self.name)?;
            if self.new_owner {
                channel.guard.owner = None;
            }
            give_pin(writer, channel)
        })
    }
}

/// Lists this device's channels.
pub struct Channels;

impl Operation for Channels {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<ChannelEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<ChannelEntry>> {
        let now = session.ambient.now();
        let is_looping = is_looping(session)?;
        let problems =
            control::status(&session.home)?.map(|daemon| daemon.problems).unwrap_or_default();
        session.read(|view| {
            let mut entries = Vec::new();
            for channel in Channel::all(view)? {
                let problem = if is_looping {
                    problems.get(&format!("channel {}", channel.name)).cloned()
                } else {
                    Some("no daemon runs it".to_owned())
                };
                entries.push(ChannelEntry { problem, ..ChannelEntry::of(view, channel, now)? });
            }
            Ok(entries)
        })
    }
}

/// Removes a channel, with its token and its trail. Its messages stay.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct RemoveChannel {
    /// Its name
    pub name: String,
}

impl Operation for RemoveChannel {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    type Output = ChannelEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<ChannelEntry> {
        session.write(|writer| {
            let channel = Channel::named(writer, &self.name)?;
            channel.remove(writer)?;
            ChannelEntry::of(writer, channel, writer.now())
        })
    }
}

const DEFAULT_LIMIT: usize = 50;

fn default_limit() -> usize {
    DEFAULT_LIMIT
}

/// Gives the end of a channel's audit trail, oldest first.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct ChannelLog {
    /// Its name
    pub name: String,
    /// The most to give
    #[arg(long, value_name = "N", default_value_t = DEFAULT_LIMIT)]
    #[serde(default = "default_limit")]
    pub limit: usize,
}

/// One line of a channel's audit trail.
#[derive(Debug, Serialize, JsonSchema)]
pub struct NoteEntry {
    /// When it happened.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub time: Time,
    /// What happened.
    pub what: ChannelEvent,
    /// The user, by the service's id.
    pub user: Option<String>,
    /// The message.
    pub message: Option<EntityId>,
}

impl Operation for ChannelLog {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<NoteEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<NoteEntry>> {
        let all = session.read(|view| Ok(Channel::named(view, &self.name)?.trail(view)?))?;
        let entries = session.keep_last(self.limit, all).into_iter().map(|note| NoteEntry {
            time: note.time,
            what: note.deed,
            user: note.user,
            message: note.message,
        });
        Ok(entries.collect())
    }
}

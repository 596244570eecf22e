//! Adding, listing and removing channels.

use meshnode_consciousness::{
    channel::{
        Channel, ChannelEvent, Guard, Program,
        telegram::{self, Bot},
    },
    delivery::is_looping,
};
use meshnode_error::Result;
use meshnode_identity::Agent;
use meshnode_memory::timestamp;
use meshnode_proto::{EntityId, Time};
use meshnode_session::{Authority, Checked, Effect, Operation, moment::span_millis};
use meshnode_store::{View, Writer};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Legacy, control, ops::secrets_of};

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
            agent: view.state::<Agent>(channel.agent)?.map(|it| it.name).unwrap_or_default(),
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

fn give_pin(writer: &mut Writer, mut channel: Channel) -> Result<PinMade> {
    let pin = channel.guard.new_pin(writer.random_secret());
    channel.note(writer, ChannelEvent::NewPin, None, None)?;
    Ok(PinMade { channel: ChannelEntry::of(writer, channel, writer.now())?, pin, bot: None })
}

/// Adds a channel to this device, in place of any of its name.
#[derive(Clone, clap::Args)]
pub struct AddChannel {
    /// What to call it
    pub name: String,
    /// Answer anyone, from what is granted to public:NAME
    #[arg(long)]
    pub public: bool,
    /// The only user who can log in, by the service's id [default: the first to give the PIN]
    #[arg(long, value_name = "ID")]
    pub owner: Option<String>,
    /// How long a login lasts
    #[arg(long, value_name = "SPAN", default_value = "24h", value_parser = span_millis)]
    pub session: i64,
    /// How long it lasts with no message
    #[arg(long, value_name = "SPAN", default_value = "4h", value_parser = span_millis)]
    pub idle: i64,
    /// The longest message that the service takes [default: 4096 for Telegram, and else 2000]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(100..))]
    pub limit: Option<u16>,
    /// Where Telegram's Bot API is
    #[arg(long, default_value = telegram::URL, conflicts_with = "command")]
    pub url: String,
    /// A secret that your adapter gets as a variable; may be repeated
    #[arg(long = "secret", value_name = "NAME", requires = "command")]
    pub secrets: Vec<String>,
    /// Your own adapter's program and arguments [default: the built-in one for Telegram]
    #[arg(last = true)]
    pub command: Vec<String>,
    /// A Telegram bot's token.
    #[arg(skip)]
    pub token: Option<String>,
}

impl Operation for AddChannel {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    type Output = PinMade;

    fn run(self, session: &mut Checked<Self>) -> Result<PinMade> {
        let (name, agent) =
            (meshnode_session::names::for_program("a channel", &self.name)?, session.lens()?.agent);
        let (program, limit, bot) = match (self.token, &self.command[..]) {
            (None, []) => return Err(Legacy::NeedsToken.into()),
            (Some(token), []) => {
                let (bot, user) = Bot::find(&self.url, &token).map_err(Legacy::Cannot)?;
                (Program::Telegram(bot), telegram::LIMIT, Some(user))
            }
            _ => {
                secrets_of(session, &self.secrets)?;
                let directory =
                    session.caller().directory.clone().map_or_else(std::env::current_dir, Ok)?;
                (
                    Program::Other { command: self.command, directory, secrets: self.secrets },
                    2000,
                    None,
                )
            }
        };
        let guard = Guard::new(
            self.public,
            self.owner.map(|it| it.trim().to_owned()),
            [self.session, self.idle],
        );
        session.write(|writer| {
            let old = Channel::of(writer, &name)?;
            old.is_some().then(|| writer.scrub_afterwards()).transpose()?;
            let (limit, noted) =
                (self.limit.map_or(limit, usize::from), old.map(|it| it.noted).unwrap_or_default());
            Ok(PinMade {
                bot,
                ..give_pin(writer, Channel { name, agent, program, limit, guard, noted })?
            })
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
            channel.guard.owner.take_if(|_| self.new_owner);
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
        let (now, is_looping) = (session.ambient.now(), is_looping(session)?);
        let problems = control::status(&session.home)?.map(|it| it.problems).unwrap_or_default();
        let problem = |it: &Channel| match is_looping {
            true => problems.get(&format!("channel {}", it.name)).cloned(),
            false => Some("no daemon runs it".to_owned()),
        };
        session.read(|view| {
            Channel::all(view)?
                .into_iter()
                .map(|it| {
                    Ok(ChannelEntry { problem: problem(&it), ..ChannelEntry::of(view, it, now)? })
                })
                .collect()
        })
    }
}

/// Removes a channel, with its token and its trail. Its messages stay.
#[derive(Debug, clap::Args)]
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

/// Gives the end of a channel's audit trail, oldest first.
#[derive(Debug, clap::Args)]
pub struct ChannelLog {
    /// Its name
    pub name: String,
    /// The most to give
    #[arg(long, value_name = "N", default_value_t = 50)]
    pub limit: usize,
}

/// One line of that.
#[derive(Debug, Serialize, JsonSchema)]
pub struct NoteEntry {
    /// When.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub time: Time,
    /// What.
    pub what: ChannelEvent,
    /// Who, as the service has it.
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
        let last = session.last(self.limit, all).into_iter();
        Ok(last
            .map(|it| NoteEntry {
                time: it.time,
                what: it.deed,
                user: it.user,
                message: it.message,
            })
            .collect())
    }
}

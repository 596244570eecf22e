//! Inviting a device, and joining a household.

use std::path::PathBuf;

use jiff::{Span, SpanRelativeTo, Unit};
use meshnode_memory::timestamp;
use meshnode_mesh::{Backend, Joining, Reply};
use meshnode_proto::{HouseholdId, Ticket, Time, sync::Direction};
use serde::Serialize;

use super::{Sync, Synced, rehome};
use crate::{Authority, Error, Node, Operation, Result, Stage, names};

/// Makes a one-time ticket for a new device.
#[derive(Debug, clap::Args)]
pub struct Invite {
    /// A folder that both devices see; it also becomes a backend
    #[arg(long, value_name = "DIR")]
    pub folder: Option<PathBuf>,
    /// How long the ticket lasts, such as 10m or 3d
    #[arg(long, value_name = "SPAN", default_value = "24h", value_parser = lifetime)]
    pub expires: i64,
}

/// A span as milliseconds.
fn lifetime(text: &str) -> Result<i64, &'static str> {
    let span = text.trim().to_lowercase().parse::<Span>().ok();
    let millis = span
        .and_then(|span| span.total((Unit::Millisecond, SpanRelativeTo::days_are_24_hours())).ok());
    millis
        .filter(|&millis| millis > 0.0)
        .map(|millis| millis as i64)
        .ok_or("write a span like 10m, 2h or 3d")
}

/// An invitation.
#[derive(Debug, Serialize)]
pub struct Invited {
    /// What to give to `join`.
    pub ticket: String,
    /// When it stops working.
    #[serde(serialize_with = "timestamp::rfc3339")]
    pub expires: Time,
    /// The folder in which the request is awaited.
    pub folder: Option<String>,
}

impl Operation for Invite {
    const AUTHORITY: Authority = Authority::Owner;
    type Output = Invited;

    fn run(self, node: &mut Node) -> Result<Invited> {
        node.store()?;
        let given = self.folder.map(|folder| Backend::folder(&folder, &node.home)).transpose()?;
        node.write(|writer| {
            let backend =
                given.or(Backend::all(writer)?.into_iter().next()).ok_or(Error::NoBackend)?;
            backend.add(writer)?;
            let ticket = writer.invite(self.expires)?;
            Ok(Invited {
                ticket: ticket.to_string(),
                expires: ticket.expires,
                folder: Some(backend.to_string()),
            })
        })
    }
}

/// Asks to join the household that a ticket is for. Memories already in the home come along.
#[derive(Debug, clap::Args)]
pub struct Join {
    /// What `invite` printed; `-` reads standard input
    pub ticket: String,
    /// A folder that both devices see; it also becomes a backend
    #[arg(long, value_name = "DIR", required = true)]
    pub folder: Option<PathBuf>,
    /// This device's name [default: the host name]
    #[arg(long, value_name = "NAME")]
    pub device: Option<String>,
}

/// How far a join has come.
#[derive(Debug, Serialize)]
pub struct Joined {
    /// The household.
    pub household: HouseholdId,
    /// What the first sync did, and whether this device is in yet.
    #[serde(flatten)]
    pub synced: Synced,
}

impl Operation for Join {
    const AUTHORITY: Authority = Authority::Owner;
    type Output = Joined;

    fn run(self, node: &mut Node) -> Result<Joined> {
        let ticket: Ticket = self.ticket.parse()?;
        let (household, name) = (ticket.household, names::for_new_device(self.device.as_deref())?);
        let pending = Joining::pending(&node.home)?;
        let is_repeat = pending.as_ref().is_some_and(|pending| pending.joiner.ticket == ticket);
        if !is_repeat && ticket.expires < node.ambient.now() {
            return Err(Error::TicketExpired);
        }
        node.home.prepare()?;
        let backend = Backend::folder(&self.folder.ok_or(Error::NoBackend)?, &node.home)?;
        match pending {
            Some(pending) if is_repeat => Joining { backend, ..pending }.save(&node.home)?,
            pending => {
                if node.home.exists() {
                    check_may_leave(node, household, &backend)?;
                }
                pending.map(|earlier| earlier.close(&node.home)).transpose()?;
                Joining::start(&node.home, ticket, name, backend, &mut node.ambient)?;
            }
        }
        Ok(Joined { household, synced: Sync(Direction::Both).run(node)? })
    }
}

fn check_may_leave(node: &mut Node, household: HouseholdId, backend: &Backend) -> Result<()> {
    if node.read(|view| Ok(view.membership.household()))? != household {
        return node.read(rehome::check_can_carry);
    }
    // The folder may hold the news that this device was removed.
    let (store, mut progress) = node.store_reporting(Stage::Receiving)?;
    backend.sync(store, Direction::Pull, &mut progress)?;
    store.read(|view| {
        if view.membership.is_member(view.device) { Err(Error::AlreadyMember) } else { Ok(()) }
    })
}

/// Looks for the answer to the join that is under way, if any, and says whether it is done.
pub(super) fn advance_join(node: &mut Node) -> Result<Option<bool>> {
    if Joining::pending(&node.home)?.is_none() {
        return Ok(None);
    }
    let _one_at_a_time = node.home.lock("join")?;
    let Some(joining) = Joining::pending(&node.home)? else { return Ok(None) };
    let answered = match joining.poll(&node.home, &mut node.ambient)? {
        Reply::Silence => return Ok(Some(false)),
        Reply::Refused(refusal) => Err(Error::Refused(refusal)),
        Reply::Admitted(membership) => Ok(rehome::enter(node, &joining, &membership)?),
    };
    joining.close(&node.home)?;
    answered.map(|()| Some(true))
}

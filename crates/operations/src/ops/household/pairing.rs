//! Inviting a device, and joining a household.

use std::path::PathBuf;

use meshnode_error::Result;
use meshnode_identity::{Device, key};
use meshnode_memory::timestamp;
use meshnode_mesh::{
    Backend, Joining, Reply, Use,
    net::{self, Address, Multiaddr},
};
use meshnode_proto::{HouseholdId, Ticket, Time, sync::Direction};
use meshnode_session::{
    Authority, Checked, Effect, Operation, Scoping, Session,
    moment::span_millis,
    names::{self, Names},
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Legacy, control, live,
    ops::{Sync, Synced, household::rehome},
};

/// More would make the ticket's QR code too large for a terminal.
const MAX_TICKET_ADDRESSES: usize = 6;

/// Makes a one-time ticket for a new device.
#[derive(Debug, clap::Args)]
pub struct Invite {
    /// Pair through this folder, which both devices see; it also becomes a backend
    #[arg(long, value_name = "DIR")]
    pub folder: Option<PathBuf>,
    /// How long the ticket lasts, such as 10m or 3d
    #[arg(long, value_name = "SPAN", default_value = "24h", value_parser = span_millis)]
    pub expires: i64,
}

/// An invitation.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Invited {
    /// What to give to `join`.
    pub ticket: String,
    /// When it stops working.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub expires: Time,
    /// The folder that was given.
    pub folder: Option<String>,
    /// Whether a daemon is listening for the new device.
    pub listening: bool,
}

/// The best few of `listening`. Loopback comes last, and only one machine can use it.
fn for_ticket(listening: &[String]) -> Vec<Vec<u8>> {
    let mut addresses: Vec<Multiaddr> =
        listening.iter().filter_map(|address| address.parse().ok()).collect();
    addresses.sort_by_key(net::is_loopback);
    addresses.iter().take(MAX_TICKET_ADDRESSES).map(Multiaddr::to_vec).collect()
}

impl Operation for Invite {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Adds;
    const SCOPING: Scoping = Scoping::WholeHousehold;
    type Output = Invited;

    fn run(self, session: &mut Checked<Self>) -> Result<Invited> {
        session.store()?;
        let folder =
            self.folder.map(|folder| Backend::folder(&folder, &session.home)).transpose()?;
        let running = control::status(&session.home)?;
        session.write(|writer| {
            folder.iter().try_for_each(|folder| folder.add(writer, Use::Sync))?;
            let last = Device::of(writer, writer.device)?
                .daemon
                .filter(|_| folder.is_none())
                .map(|daemon| daemon.addresses);
            let listening = running.is_some();
            let addresses =
                running.map(|running| running.network.listen).or(last).unwrap_or_default();
            let ticket = writer.invite(self.expires, for_ticket(&addresses))?;
            Ok(Invited {
                ticket: ticket.to_string(),
                expires: ticket.expires,
                folder: folder.map(|f| f.to_string()),
                listening,
            })
        })
    }
}

/// Asks to join the household that a ticket is for. All that the home already has comes along.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Join {
    /// What `invite` printed; `-` reads standard input
    #[arg(required_unless_present = "cancel", default_value = "", hide_default_value = true)]
    pub ticket: String,
    /// Pair through this folder, which both devices see; it also becomes a backend
    #[arg(long, value_name = "DIR")]
    pub folder: Option<PathBuf>,
    /// Another address of the inviting device, such as its VPN name
    #[arg(long, value_name = "HOST[:PORT]")]
    pub peer: Option<Address>,
    /// This device's name [default: the host name]
    #[arg(long, value_name = "NAME")]
    pub device: Option<String>,
    /// Whether the home may leave a household that has other devices.
    #[arg(skip)]
    pub may_leave: bool,
}

/// How far a join has come.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Joined {
    /// The household.
    pub household: HouseholdId,
    /// What the first sync did, and whether this device is in yet.
    #[serde(flatten)]
    pub synced: Synced,
}

impl Operation for Join {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    type Output = Joined;

    fn run(self, session: &mut Checked<Self>) -> Result<Joined> {
        let ticket: Ticket = self.ticket.parse()?;
        let (household, name) = (ticket.household, names::for_new_device(self.device.as_deref())?);
        session.config.peers.extend(self.peer);
        let pending = Joining::pending(&session.home)?;
        let is_repeat = pending.as_ref().is_some_and(|pending| pending.joiner.ticket == ticket);
        let is_at_home = session.home.exists()
            && session.read(|view| Ok(view.membership.household()))? == household;
        if !is_repeat && !is_at_home && ticket.expires < session.ambient.now() {
            return Err(Legacy::TicketExpired.into());
        }
        session.home.prepare()?;
        let backend =
            self.folder.map(|folder| Backend::folder(&folder, &session.home)).transpose()?;
        match pending {
            Some(pending) if is_repeat => {
                Joining { backend: backend.or(pending.backend), ..pending }.save(&session.home)?
            }
            pending => {
                pending.map(|earlier| earlier.close(&session.home)).transpose()?;
                if is_at_home && let Some(synced) = resume(session, &ticket, backend.as_ref())? {
                    return Ok(Joined { household, synced: await_keys(session, synced)? });
                }
                if session.home.exists() && !is_at_home {
                    session.read(|view| check_may_leave(view, self.may_leave))?;
                }
                let home = session.home.clone();
                Joining::start(&home, ticket, name, backend, &mut session.ambient)?;
            }
        }
        let synced = session.call(Sync(Direction::Both))?;
        Ok(Joined { household, synced: await_keys(session, synced)? })
    }
}

/// A daemon seals the agents' keys just after it admits a device, which may be after that has `synced`.
fn await_keys(session: &mut Session, mut synced: Synced) -> Result<Synced> {
    for _ in 0..10 {
        if synced.reached.is_empty() || !session.read(|view| Ok(key::are_awaited(view)?))? {
            break;
        }
        std::thread::sleep(std::time::Duration::from_millis(100));
        let again = session.call(Sync(Direction::Pull))?;
        (synced.received, synced.reached) = (synced.received + again.received, again.reached);
    }
    Ok(synced)
}

fn check_may_leave(view: &meshnode_store::View, confirmed: bool) -> Result<()> {
    rehome::check_can_carry(view)?;
    let names = Names::of(view)?;
    let others: Vec<_> = view
        .membership
        .members()
        .filter(|d| d.id != view.device)
        .map(|d| names.get(d.id))
        .collect();
    let is_leaving = view.membership.is_member(view.device) && !others.is_empty();
    if is_leaving && !confirmed {
        Err(Legacy::WouldLeave(others.join(", ")).into())
    } else {
        Ok(())
    }
}

/// Goes on with the clone of a home that is already in the ticket's household. Returns `None`
/// if the device turns out to have been removed, and so must join afresh.
fn resume(
    session: &mut Session,
    ticket: &Ticket,
    backend: Option<&Backend>,
) -> Result<Option<Synced>> {
    let own = session.store()?.key().id();
    if ticket.inviter == own && session.read(|view| Ok(view.membership.is_member(own)))? {
        return Err(Legacy::AlreadyMember.into());
    }
    session.write(|writer| {
        let addresses = net::addresses_in(ticket).iter().map(ToString::to_string).collect();
        meshnode_mesh::Peer::remember_addresses(writer, ticket.inviter, addresses)?;
        Ok(backend.iter().try_for_each(|backend| backend.add(writer, Use::Sync))?)
    })?;
    let synced = session.call(Sync(Direction::Both))?;
    Ok(session.read(|view| Ok(view.membership.is_member(view.device)))?.then_some(synced))
}

/// Looks for the answer to the join that is under way, if any, and says whether it is done.
pub(crate) fn advance_join(session: &mut Session) -> Result<Option<bool>> {
    if Joining::pending(&session.home)?.is_none() {
        return Ok(None);
    }
    let _one_at_a_time = session.home.lock("join")?;
    let Some(joining) = Joining::pending(&session.home)? else { return Ok(None) };
    let mut reply = joining.poll(&session.home, &mut session.ambient)?;
    if let Reply::Silence = reply {
        reply = live::knock(session, &joining)?;
    }
    let answered = match reply {
        Reply::Silence if joining.backend.is_some() => return Ok(Some(false)),
        Reply::Silence => return Err(Legacy::InviterUnreachable.into()),
        Reply::Refused(refusal) => Err(Legacy::Refused(refusal).into()),
        Reply::Admitted(membership, address) => {
            Ok(rehome::enter(session, &joining, &membership, address)?)
        }
    };
    joining.close(&session.home)?;
    answered.map(|()| Some(true))
}

/// Gives up the join that is under way. Says whether there was one.
pub struct CancelJoin;

impl Operation for CancelJoin {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    type Output = bool;

    fn run(self, session: &mut Checked<Self>) -> Result<bool> {
        Ok(Joining::pending(&session.home)?
            .map(|joining| joining.close(&session.home))
            .transpose()?
            .is_some())
    }
}

//! Joining a household.

use std::{path::PathBuf, thread, time::Duration};

use meshnode_error::Result;
use meshnode_identity::key;
use meshnode_mesh::{
    Backend, Joining, Peer, Reply, Use,
    net::{self, Address},
};
use meshnode_proto::{HouseholdId, Ticket, sync::Direction};
use meshnode_session::{
    Authority, Checked, Effect, Operation, Reach, Scoping, Session,
    names::{self, Names},
};
use meshnode_store::View;
use schemars::JsonSchema;
use serde::Serialize;

use super::{JoinError, rehome, sync_everything};
use crate::{live, ops::syncing::Synced};

/// How often a device that has just joined pulls again for the agents' keys.
const KEY_ATTEMPTS: usize = 10;
/// The pause before each of those pulls.
const KEY_PAUSE: Duration = Duration::from_millis(100);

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
    // `init` offers to join, and runs in a context. A home that exists is refused in `run`.
    const SCOPING: Scoping = Scoping::RevealsNothing;
    const REACH: Reach = Reach::Outside;
    type Output = Joined;

    fn run(self, session: &mut Checked<Self>) -> Result<Joined> {
        if session.home.exists() {
            // All that the home holds goes to the new household, whatever a context hides.
            session.caller().require_no_context()?;
        }
        let ticket: Ticket = self.ticket.parse()?;
        let household = ticket.household;
        let name = names::for_new_device(self.device.as_deref())?;
        if let Some(peer) = self.peer {
            session.config.peers.push(peer);
        }
        let home = session.home.clone();
        let pending = Joining::pending(&home)?;
        let is_repeat = pending.as_ref().is_some_and(|pending| pending.joiner.ticket == ticket);
        let is_in_household =
            home.exists() && session.read(|view| Ok(view.membership.household()))? == household;
        if !is_repeat && !is_in_household && ticket.expires < session.ambient.now() {
            return Err(JoinError::TicketExpired.into());
        }
        home.prepare()?;
        let backend = self.folder.map(|folder| Backend::folder(&folder, &home)).transpose()?;

        match pending {
            Some(pending) if is_repeat => {
                Joining { backend: backend.or(pending.backend), ..pending }.save(&home)?;
            }
            earlier => {
                if let Some(earlier) = earlier {
                    earlier.close(&home)?;
                }
                if is_in_household {
                    if let Some(synced) = resume_clone(session, &ticket, backend.as_ref())? {
                        return Ok(Joined { household, synced: await_keys(session, synced)? });
                    }
                } else if home.exists() {
                    session.read(rehome::check_can_carry)?;
                    if !self.may_leave {
                        session.read(check_leaves_nobody)?;
                    }
                }
                Joining::start(&home, ticket, name, backend, &mut session.ambient)?;
            }
        }
        let synced = sync_everything(session, Direction::Both)?;
        Ok(Joined { household, synced: await_keys(session, synced)? })
    }
}

/// Pulls again until the agents' keys are here, and adds what came to `synced`. A daemon seals the
/// keys just after it admits a device, which may be after that device's first sync.
fn await_keys(session: &mut Session, mut synced: Synced) -> Result<Synced> {
    for _ in 0..KEY_ATTEMPTS {
        if synced.reached.is_empty() || !session.read(|view| Ok(key::are_awaited(view)?))? {
            break;
        }
        thread::sleep(KEY_PAUSE);
        let again = sync_everything(session, Direction::Pull)?;
        synced.received += again.received;
        synced.reached = again.reached;
    }
    Ok(synced)
}

/// Fails if this device is a member of a household that has other members.
fn check_leaves_nobody(view: &View) -> Result<()> {
    let names = Names::of(view)?;
    let other_members = view.membership.members().filter(|member| member.id != view.device);
    let others: Vec<_> = other_members.map(|member| names.get(member.id)).collect();
    if view.membership.is_member(view.device) && !others.is_empty() {
        return Err(JoinError::WouldLeave { others }.into());
    }
    Ok(())
}

/// Goes on with the clone of a home that is already in the ticket's household. Returns `None`
/// if the device turns out to have been removed, and so must join afresh.
fn resume_clone(
    session: &mut Session,
    ticket: &Ticket,
    backend: Option<&Backend>,
) -> Result<Option<Synced>> {
    let this_device = session.store()?.key().id();
    if ticket.inviter == this_device && is_member(session)? {
        return Err(JoinError::AlreadyMember.into());
    }
    session.write(|writer| {
        let addresses = net::addresses_in(ticket).iter().map(ToString::to_string).collect();
        Peer::remember_addresses(writer, ticket.inviter, addresses)?;
        if let Some(backend) = backend {
            backend.add(writer, Use::Sync)?;
        }
        Ok(())
    })?;
    let synced = sync_everything(session, Direction::Both)?;
    Ok(is_member(session)?.then_some(synced))
}

fn is_member(session: &mut Session) -> Result<bool> {
    session.read(|view| Ok(view.membership.is_member(view.device)))
}

/// What came of looking for the answer to a join.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum JoinProgress {
    /// No join was under way.
    NoJoin,
    /// This device has asked to join, and is not in.
    NotAdmitted,
    /// The answer has come, and this device is now a member.
    JustAdmitted,
}

/// Looks for the answer to the join that is under way, if any, and acts on it.
pub(super) fn advance(session: &mut Session) -> Result<JoinProgress> {
    if Joining::pending(&session.home)?.is_none() {
        return Ok(JoinProgress::NoJoin);
    }
    let _one_at_a_time = session.home.lock("join")?;
    // Another process may have completed it while this one waited for the lock.
    let Some(joining) = Joining::pending(&session.home)? else { return Ok(JoinProgress::NoJoin) };
    let mut reply = joining.poll(&session.home, &mut session.ambient)?;
    if let Reply::Silence = reply {
        reply = live::knock(session, &joining)?;
    }
    match reply {
        Reply::Silence if joining.backend.is_some() => Ok(JoinProgress::NotAdmitted),
        Reply::Silence => Err(JoinError::InviterUnreachable.into()),
        Reply::Refused(refusal) => {
            joining.close(&session.home)?;
            Err(JoinError::Refused(refusal).into())
        }
        Reply::Admitted(membership, address) => {
            rehome::enter(session, &joining, &membership, address)?;
            joining.close(&session.home)?;
            Ok(JoinProgress::JustAdmitted)
        }
    }
}

/// Gives up the join that is under way. Says whether there was one.
pub struct CancelJoin;

impl Operation for CancelJoin {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    type Output = bool;

    fn run(self, session: &mut Checked<Self>) -> Result<bool> {
        Ok(Joining::cancel(&session.home)?)
    }
}

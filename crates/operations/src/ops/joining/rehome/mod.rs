//! Rehoming: a home becomes a member of another household, and brings along all that it already had.
//!
//! A home that changes its household goes through these steps. Each leaves a whole home behind it,
//! and the next sync goes on from there.
//!
//! 1. The home is copied to `former/`. The transaction that then changes the household records the
//!    copy, so one that is not on record is only a leftover.
//! 2. Once the household's first agent has arrived, one transaction writes every event of the copy
//!    again, and compares each entity with what it was.
//! 3. The new home is verified, and only then is the copy deleted.

mod contents;
mod events;
mod luggage;
mod names;
mod plan;
mod records;
mod set_aside;
#[cfg(test)]
mod tests;
mod translation;

use std::collections::BTreeMap;

use meshnode_error::{Error, Result};
use meshnode_identity::{Agent, Alarm, Connection};
use meshnode_mesh::{Joining, Peer, Use, net::Multiaddr};
use meshnode_proto::{DeviceId, Membership, fold::Condition};
use meshnode_session::{Session, Stage};
use meshnode_store::{Home, Store, View, Writer};
use serde::{Deserialize, Serialize};

use super::JoinError;
use crate::registry;

/// The local records of each former home's [`Progress`], by the device that it was.
const FORMER_HOMES: &str = "former homes";
/// The alarm that is raised while a former home has to be kept.
const ALARM: &str = "join";

/// How far a former home has been carried over.
#[derive(Serialize, Deserialize)]
enum Progress {
    /// It has only been copied aside.
    Copied,
    /// Its events were written again. So many entities did not come out as they were.
    Written { differing: usize },
    /// The owner has to look at it, and then delete it.
    Kept,
}

/// Fails if the home has records that this build cannot read, and so cannot write again.
pub(crate) fn check_can_carry(view: &View) -> Result<()> {
    if view.count_in(Condition::Unknown)? > 0 { Err(JoinError::CannotCarry.into()) } else { Ok(()) }
}

/// Makes the home the device that `membership` has admitted. The caller holds the lock `join`.
pub(crate) fn enter(
    session: &mut Session,
    joining: &Joining,
    membership: &Membership,
    address: Option<Multiaddr>,
) -> Result<()> {
    let device = joining.device();
    let settle_in = |writer: &mut Writer| {
        let addresses =
            address.into_iter().chain(joining.addresses()).map(|address| address.to_string());
        Peer::remember_addresses(writer, joining.joiner.ticket.inviter, addresses.collect())?;
        match &joining.backend {
            Some(backend) => backend.add(writer, Use::Sync),
            None => Ok(()),
        }
    };
    let home = session.home.clone();
    if home.exists() {
        session.store()?.write("join", |writer| {
            if writer.device == device {
                return Ok(());
            }
            change_device(writer, &home, device, membership)?;
            settle_in(writer).map_err(Error::from)
        })?;
    } else {
        let ambient = session.ambient.fork();
        let store = Store::create(home, registry(), ambient, device, membership, settle_in)?;
        session.use_store(store);
    }
    Ok(session.home.drop_keys_before(device)?)
}

fn change_device(
    writer: &mut Writer,
    home: &Home,
    device: DeviceId,
    membership: &Membership,
) -> Result<()> {
    if writer.membership.household() == membership.household() {
        set_aside::void_events(writer)?;
    } else {
        check_can_carry(writer)?;
        writer.copy_home_aside()?;
        writer.put_local(FORMER_HOMES, &writer.device.to_string(), &Progress::Copied)?;
        records::drop_stale(writer, home)?;
    }
    // A client's privacy context must hold from the moment that the household's memories arrive.
    let connections = Connection::open_on(writer, writer.device)?;
    writer.become_member(device, membership)?;
    for access in connections {
        Connection::open(writer, access)?;
    }
    Ok(())
}

/// Whether the household's first agent is here, to take what the home's own had.
fn is_ready(view: &View) -> Result<bool> {
    Ok(view.membership.is_member(view.device) && !Agent::all(view)?.is_empty())
}

fn former_homes(view: &View) -> Result<BTreeMap<DeviceId, Progress>> {
    let records = view.locals(FORMER_HOMES)?.into_iter();
    Ok(records.filter_map(|(device, progress)| Some((device.parse().ok()?, progress))).collect())
}

/// Writes what the home had before it joined, as far as it can yet. Returns how many events.
pub(crate) fn write_carried(session: &mut Session) -> Result<u64> {
    let mut written = set_aside::write(session)?;
    if session.home.former_devices().is_empty() && session.read(former_homes)?.is_empty() {
        return Ok(written);
    }
    let _one_at_a_time = session.home.lock("join")?;
    let homes = session.read(former_homes)?;
    for device in session.home.former_devices() {
        if !homes.contains_key(&device) {
            session.home.discard_former(device)?;
        }
    }
    if !session.read(is_ready)? {
        return Ok(written);
    }
    for (device, progress) in homes {
        match progress {
            _ if !session.home.former(device).exists() => forget_former_home(session, device)?,
            Progress::Copied => {
                let (events, differing) = write_former_home(session, device)?;
                written += events;
                conclude(session, device, differing)?;
            }
            Progress::Written { differing } => conclude(session, device, differing)?,
            Progress::Kept => {}
        }
    }
    Ok(written)
}

/// Gives how many events it wrote, and how many entities differ.
fn write_former_home(session: &mut Session, device: DeviceId) -> Result<(u64, usize)> {
    let home = session.home.former(device);
    let keys = home.keys()?;
    let mut former = Store::open(home, registry(), session.ambient.fork())?;
    former.read(|former| {
        session.store()?.write("join", |writer| {
            let before = writer.event_count();
            let differing = contents::carry(former, &keys, writer)?.len();
            writer.put_local(
                FORMER_HOMES,
                &device.to_string(),
                &Progress::Written { differing },
            )?;
            Ok((writer.event_count() - before, differing))
        })
    })
}

/// Deletes the former home if the new one verifies, and otherwise tells the owner where it is.
fn conclude(session: &mut Session, device: DeviceId, differing: usize) -> Result<()> {
    let problem = if differing > 0 {
        Some(format!("{differing} of its records did not come along as they were"))
    } else {
        let (store, mut progress) = session.store_reporting(Stage::Verifying)?;
        store.verify(&mut progress)?.problem.map(|problem| problem.to_string())
    };
    let Some(problem) = problem else {
        forget_former_home(session, device)?;
        return Ok(session.home.discard_former(device)?);
    };
    let path = session.home.former(device).path().to_owned();
    let error = JoinError::FormerHomeKept { path, problem };
    session.store()?.write("join", |writer| {
        // The daemon may be the one that finds this, and an alarm shows in `status`.
        Alarm::set(writer, ALARM, Some(&error.to_string()))?;
        writer.put_local(FORMER_HOMES, &device.to_string(), &Progress::Kept)
    })?;
    Err(error.into())
}

fn forget_former_home(session: &mut Session, device: DeviceId) -> Result<()> {
    session.store()?.write("join", |writer| {
        if let Some(Progress::Kept) = writer.local(FORMER_HOMES, &device.to_string())? {
            Alarm::set(writer, ALARM, None)?;
        }
        writer.delete_local(FORMER_HOMES, &device.to_string())?;
        Ok(())
    })
}

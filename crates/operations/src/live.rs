//! Reaching other devices from a command: through the daemon if one runs, and otherwise by a
//! brief visit of the command's own.

use std::{collections::BTreeMap, io};

use meshnode_error::Result;
use meshnode_identity::Device;
use meshnode_mesh::{
    Joining, Peer, Reply,
    net::{self, Handle, Multiaddr, News, Rounds, Settings, Transfer},
};
use meshnode_proto::{DeviceId, sync::Direction};
use meshnode_session::{Config, Session, Stage};
use meshnode_store::{Store, View};
use tokio::runtime::Runtime;

use crate::{
    Legacy,
    control::{self, Request},
};

pub fn runtime() -> io::Result<Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}

/// Where each other member's daemon last said, in the log, that it listens.
pub fn hints(view: &View) -> Result<BTreeMap<DeviceId, Vec<String>>> {
    let mut hints = BTreeMap::new();
    for member in view.membership.members().filter(|member| member.id != view.device) {
        hints.extend(
            Device::of(view, member.id)?.daemon.map(|daemon| (member.id, daemon.addresses)),
        );
    }
    Ok(hints)
}

/// A visit looks on the local network only for devices that have been on one.
fn visiting(config: &Config, mut known: impl Iterator<Item = Multiaddr>) -> Settings {
    let mdns = config.mdns && known.any(|address| !net::is_loopback(&address));
    Settings { peers: config.peers.clone(), mdns, ..Settings::default() }
}

/// Runs `errand` on a network of this command's own, unless no member's address is known.
fn visit<T>(
    session: &mut Session,
    errand: impl AsyncFnOnce(Handle) -> Result<T>,
) -> Result<Option<T>> {
    visit_as(session, None, errand)
}

/// Like [`visit`], for a `draft` of the home's log, which knows no addresses itself.
fn visit_as<T>(
    session: &mut Session,
    draft: Option<&mut Store>,
    errand: impl AsyncFnOnce(Handle) -> Result<T>,
) -> Result<Option<T>> {
    let (hints, known) = session.read(|view| {
        let mut remembered = Peer::remembered_addresses(view)?;
        remembered.retain(|&device, _| view.membership.is_member(device));
        let hints = if draft.is_some() { std::mem::take(&mut remembered) } else { hints(view)? };
        let known: Vec<Multiaddr> = hints
            .values()
            .chain(remembered.values())
            .flatten()
            .filter_map(|a| a.parse().ok())
            .collect();
        Ok((hints, known))
    })?;
    if known.is_empty() && session.config.peers.is_empty() {
        return Ok(None);
    }
    let _one_visit_at_a_time = session.home.lock("visit")?;
    let (news, mut heard) = tokio::sync::mpsc::unbounded_channel();
    let settings = visiting(&session.config, known.into_iter());
    let (handle, network) =
        net::start(draft.map_or(session.store(), Ok)?.reopen()?, settings, move |item| {
            drop(news.send(item))
        });
    handle.hints(hints);
    let show = async {
        while let Some(item) = heard.recv().await {
            if let News::Receiving(done, total) = item {
                (session.progress)(Stage::Receiving, done, total);
            }
        }
    };
    let runtime = runtime()?;
    let (output, ran, ()) = runtime.block_on(async { tokio::join!(errand(handle), network, show) });
    ran?;
    output.map(Some)
}

/// Runs one round with every member that answers.
pub fn sync(session: &mut Session, direction: Direction) -> Result<Rounds> {
    let own = session.store()?.key().id();
    if let Some(rounds) = control::ask(&session.home, &Request::Sync(own, direction))? {
        return Ok(rounds);
    }
    Ok(visit(session, async |network| Ok(network.sync(direction).await?))?.unwrap_or_default())
}

/// Has `draft` take what it lacks from every member that answers. A daemon's network would not do,
/// since that serves the damaged log.
pub fn fetch_into(session: &mut Session, draft: &mut Store) -> Result<()> {
    visit_as(session, Some(draft), async |network| Ok(network.sync(Direction::Pull).await?))
        .map(drop)
}

/// Moves a vault to or from `member`.
pub fn transfer(session: &mut Session, member: DeviceId, transfer: Transfer) -> Result<()> {
    let own = session.store()?.key().id();
    if let Some(()) =
        control::ask(&session.home, &Request::Transfer(own, member, transfer.clone()))?
    {
        return Ok(());
    }
    let moved = visit(session, async |network| Ok(network.transfer(member, transfer).await?))?;
    moved.ok_or(Legacy::Unreachable.into())
}

/// Takes a request to join to the inviter.
pub fn knock(session: &mut Session, joining: &Joining) -> Result<Reply> {
    let mut settings = visiting(&session.config, joining.addresses().into_iter());
    if joining.addresses().is_empty() && settings.peers.is_empty() {
        // The inviter had no daemon yet. With a folder, none is expected.
        settings.mdns = session.config.mdns && joining.backend.is_none();
        if !settings.mdns {
            return Ok(Reply::Silence);
        }
    }
    Ok(runtime()?.block_on(joining.knock(&session.home, &settings, &mut session.ambient))?)
}

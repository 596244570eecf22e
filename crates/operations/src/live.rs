//! Reaching other devices from a command: through the daemon if one runs, and otherwise by a
//! brief visit of the command's own.
//!
//! A *visit* is a network that the command starts, uses once and stops. It usually serves the
//! home's log. During a repair it serves the *draft*: the new database that the repair builds to
//! replace the damaged one.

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
use tokio::{runtime::Runtime, sync::mpsc};

use crate::control::{self, Request};

/// An async runtime that runs on the calling thread alone.
pub fn runtime() -> io::Result<Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}

/// Where each other member's daemon last said, in the log, that it listens.
pub fn hints(view: &View) -> Result<BTreeMap<DeviceId, Vec<String>>> {
    let mut hints = BTreeMap::new();
    for member in view.membership.members().filter(|member| member.id != view.device) {
        if let Some(daemon) = Device::of(view, member.id)?.daemon {
            hints.insert(member.id, daemon.addresses);
        }
    }
    Ok(hints)
}

/// The settings of a visit. A visit searches the local network only if some `known` address is
/// not a loopback address.
fn visit_settings(config: &Config, known: &[Multiaddr]) -> Settings {
    let mdns = config.mdns && known.iter().any(|address| !net::is_loopback(address));
    Settings { peers: config.peers.clone(), mdns, ..Settings::default() }
}

/// Where a visit looks for the other members.
struct Addresses {
    /// The addresses to hand to the network. The network also reads remembered addresses from the
    /// store that it serves.
    hints: BTreeMap<DeviceId, Vec<String>>,
    /// Every address, whether hinted or remembered.
    known: Vec<Multiaddr>,
}

impl Addresses {
    /// The addresses for a visit that serves the home's own log.
    fn for_own_log(view: &View) -> Result<Self> {
        let remembered = remembered_addresses(view)?;
        let hints = hints(view)?;
        let known = parse_all(hints.values().chain(remembered.values()));
        Ok(Self { hints, known })
    }

    /// The addresses for a visit that serves a draft. A draft has no remembered addresses, so the
    /// home's remembered addresses are passed as hints.
    fn for_draft(view: &View) -> Result<Self> {
        let hints = remembered_addresses(view)?;
        let known = parse_all(hints.values());
        Ok(Self { hints, known })
    }
}

/// Where each current member was last found.
fn remembered_addresses(view: &View) -> Result<BTreeMap<DeviceId, Vec<String>>> {
    let mut remembered = Peer::remembered_addresses(view)?;
    remembered.retain(|&device, _| view.membership.is_member(device));
    Ok(remembered)
}

fn parse_all<'a>(lists: impl Iterator<Item = &'a Vec<String>>) -> Vec<Multiaddr> {
    lists.flatten().filter_map(|address| address.parse().ok()).collect()
}

/// Runs `work` on a network of this command's own, unless no member's address is known. The network
/// serves `draft` if a draft is given, and otherwise the home's log.
fn visit<T>(
    session: &mut Session,
    draft: Option<&mut Store>,
    work: impl AsyncFnOnce(Handle) -> Result<T>,
) -> Result<Option<T>> {
    let addresses = match draft {
        Some(_) => session.read(Addresses::for_draft)?,
        None => session.read(Addresses::for_own_log)?,
    };
    if addresses.known.is_empty() && session.config.peers.is_empty() {
        return Ok(None);
    }
    let _one_visit_at_a_time = session.home.lock("visit")?;
    let settings = visit_settings(&session.config, &addresses.known);
    let store = match draft {
        Some(draft) => draft.reopen()?,
        None => session.store()?.reopen()?,
    };
    let (news_sender, mut news) = mpsc::unbounded_channel();
    let (handle, network) = net::start(store, settings, move |item| {
        let _ = news_sender.send(item);
    });
    handle.hints(addresses.hints);
    let show_progress = async {
        while let Some(item) = news.recv().await {
            if let News::Receiving(done, total) = item {
                (session.progress)(Stage::Receiving, done, total);
            }
        }
    };
    let (output, network_result, ()) =
        runtime()?.block_on(async { tokio::join!(work(handle), network, show_progress) });
    network_result?;
    output.map(Some)
}

/// Runs one round with every member that answers.
pub fn sync(session: &mut Session, direction: Direction) -> Result<Rounds> {
    let this_device = session.store()?.key().id();
    if let Some(rounds) = control::ask(&session.home, &Request::Sync(this_device, direction))? {
        return Ok(rounds);
    }
    let rounds = visit(session, None, async |network| Ok(network.sync(direction).await?))?;
    Ok(rounds.unwrap_or_default())
}

/// Fetches the events that `draft` lacks from every member that answers. This always makes a visit,
/// since the daemon's network serves the damaged log.
pub fn fetch_into(session: &mut Session, draft: &mut Store) -> Result<()> {
    visit(session, Some(draft), async |network| Ok(network.sync(Direction::Pull).await?))?;
    Ok(())
}

/// Moves a vault to or from `member`. Returns false if no member's address is known.
pub fn transfer(session: &mut Session, member: DeviceId, transfer: Transfer) -> Result<bool> {
    let this_device = session.store()?.key().id();
    let request = Request::Transfer(this_device, member, transfer.clone());
    if let Some(()) = control::ask(&session.home, &request)? {
        return Ok(true);
    }
    let moved =
        visit(session, None, async |network| Ok(network.transfer(member, transfer).await?))?;
    Ok(moved.is_some())
}

/// Takes a request to join to the inviter.
pub fn knock(session: &mut Session, joining: &Joining) -> Result<Reply> {
    let addresses = joining.addresses();
    let mut settings = visit_settings(&session.config, &addresses);
    if addresses.is_empty() && settings.peers.is_empty() {
        // The inviter had no daemon yet. With a folder, no daemon is expected.
        settings.mdns = session.config.mdns && joining.backend.is_none();
        if !settings.mdns {
            return Ok(Reply::Silence);
        }
    }
    Ok(runtime()?.block_on(joining.knock(&session.home, &settings, &mut session.ambient))?)
}

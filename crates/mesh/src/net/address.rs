//! Addresses and libp2p identities.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener, UdpSocket},
    str::FromStr,
};

use libp2p::{Multiaddr, PeerId, identity, multiaddr::Protocol};
use meshnode_proto::{DeviceId, PublicKey, Ticket};

/// The port that a daemon takes, for both QUIC and TCP, if it is free.
pub const DEFAULT_PORT: u16 = 7747;
/// How many ports, from the default up, a daemon tries.
const PORTS_TRIED: u16 = 16;
/// How many of a name's IP addresses are dialled.
const MAX_RESOLVED: usize = 3;
/// More addresses would make a ticket's QR code too large for a terminal.
const MAX_IN_TICKET: usize = 6;

/// Where a member can be found, as its owner wrote it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    host: String,
    port: u16,
    /// A multiaddr names one transport. A plain name stands for both.
    transport: Option<Transport>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Transport {
    Quic,
    Tcp,
}

/// The text is not an address.
#[derive(Debug, thiserror::Error)]
#[error(
    "write an address like server.example:{DEFAULT_PORT}, or like /ip4/192.0.2.1/udp/{DEFAULT_PORT}/quic-v1"
)]
pub struct BadAddress;

impl FromStr for Address {
    type Err = BadAddress;

    fn from_str(text: &str) -> Result<Self, BadAddress> {
        let text = text.trim();
        if text.starts_with('/') { Self::from_multiaddr(text) } else { Self::from_host(text) }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

impl Address {
    /// Parses a multiaddr, such as `/dns4/server/tcp/9`.
    fn from_multiaddr(text: &str) -> Result<Self, BadAddress> {
        let address: Multiaddr = text.parse().map_err(|_| BadAddress)?;
        let host = match address.iter().next() {
            Some(Protocol::Dns(name) | Protocol::Dns4(name) | Protocol::Dns6(name)) => {
                name.into_owned()
            }
            _ => ip_of(&address).ok_or(BadAddress)?.to_string(),
        };
        match address.iter().nth(1) {
            Some(Protocol::Udp(port)) => Ok(Self { host, port, transport: Some(Transport::Quic) }),
            Some(Protocol::Tcp(port)) => Ok(Self { host, port, transport: Some(Transport::Tcp) }),
            _ => Err(BadAddress),
        }
    }

    /// Parses `HOST` or `HOST:PORT`.
    fn from_host(text: &str) -> Result<Self, BadAddress> {
        // The last colon of a bare IPv6 address does not start a port.
        let is_bare_ipv6 = text.parse::<Ipv6Addr>().is_ok();
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !is_bare_ipv6 => {
                let port = port.parse().map_err(|_| BadAddress)?;
                (host.trim_matches(['[', ']']), port)
            }
            _ => (text, DEFAULT_PORT),
        };
        let is_host_character = |c: char| c.is_alphanumeric() || ".-_:".contains(c);
        if host.is_empty() || !host.chars().all(is_host_character) {
            return Err(BadAddress);
        }
        Ok(Self { host: host.to_owned(), port, transport: None })
    }

    /// Asks the system's resolver, which also knows a VPN's names and `/etc/hosts`.
    pub(super) async fn resolve(self) -> Vec<Multiaddr> {
        let mut addresses = Vec::new();
        let Ok(found) = tokio::net::lookup_host((&*self.host, self.port)).await else {
            return addresses;
        };
        for socket in found.take(MAX_RESOLVED) {
            let [quic, tcp] = transports(socket.ip(), self.port);
            match self.transport {
                Some(Transport::Quic) => addresses.push(quic),
                Some(Transport::Tcp) => addresses.push(tcp),
                None => addresses.extend([quic, tcp]),
            }
        }
        addresses
    }
}

/// The addresses of `ip` and `port` on QUIC, and then on TCP.
fn transports(ip: IpAddr, port: u16) -> [Multiaddr; 2] {
    let host = Multiaddr::from(ip);
    [host.clone().with(Protocol::Udp(port)).with(Protocol::QuicV1), host.with(Protocol::Tcp(port))]
}

/// Every interface, on the first free port from [`DEFAULT_PORT`] up.
pub fn default_listeners() -> Vec<Multiaddr> {
    // libp2p shares its TCP ports, so it would not notice that another daemon has this one.
    let is_free = |port: &u16| {
        UdpSocket::bind((Ipv4Addr::UNSPECIFIED, *port)).is_ok()
            && TcpListener::bind((Ipv4Addr::UNSPECIFIED, *port)).is_ok()
    };
    // With port 0, the system picks one.
    let port = (DEFAULT_PORT..DEFAULT_PORT + PORTS_TRIED).find(is_free).unwrap_or(0);
    [Ipv4Addr::UNSPECIFIED.into(), Ipv6Addr::UNSPECIFIED.into()]
        .into_iter()
        .flat_map(|ip| transports(ip, port))
        .collect()
}

pub(super) fn ip_of(address: &Multiaddr) -> Option<IpAddr> {
    match address.iter().next()? {
        Protocol::Ip4(ip) => Some(ip.into()),
        Protocol::Ip6(ip) => Some(ip.into()),
        _ => None,
    }
}

/// The best few of the addresses in `listening`, as a ticket holds them. Loopback addresses come
/// last, since only one machine can use them.
pub fn addresses_for_ticket(listening: &[String]) -> Vec<Vec<u8>> {
    let mut addresses: Vec<Multiaddr> =
        listening.iter().filter_map(|address| address.parse().ok()).collect();
    addresses.sort_by_key(is_loopback);
    addresses.iter().take(MAX_IN_TICKET).map(Multiaddr::to_vec).collect()
}

/// Where `ticket` says that its inviter listens.
pub fn addresses_in(ticket: &Ticket) -> Vec<Multiaddr> {
    let parsed =
        ticket.addresses.iter().filter_map(|bytes| Multiaddr::try_from(bytes.to_vec()).ok());
    parsed.filter_map(|address| dialable(&address)).collect()
}

/// Whether only this machine can reach `address`.
pub fn is_loopback(address: &Multiaddr) -> bool {
    ip_of(address).is_some_and(|ip| ip.is_loopback())
}

/// The relay that `address` goes through, if any.
pub(super) fn relay_of(address: &Multiaddr) -> Option<DeviceId> {
    let mut pairs = address.iter().zip(address.iter().skip(1));
    pairs.find_map(|pair| {
        if let (Protocol::P2p(relay), Protocol::P2pCircuit) = pair {
            device_of(&relay)
        } else {
            None
        }
    })
}

/// `address` without its peer id, if it is one that can be dialled directly.
pub(super) fn dialable(address: &Multiaddr) -> Option<Multiaddr> {
    let is_usable = match ip_of(address)? {
        IpAddr::V6(ip) if ip.is_unicast_link_local() => false,
        ip => !ip.is_unspecified(),
    };
    let is_direct = !address.iter().any(|part| part == Protocol::P2pCircuit);
    if !is_usable || !is_direct {
        return None;
    }
    Some(address.iter().filter(|part| !matches!(part, Protocol::P2p(_))).collect())
}

/// The innermost cause of `error`. libp2p's own layers add nothing that a person can use.
pub(super) fn cause(error: &dyn std::error::Error) -> String {
    let layers =
        std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string);
    layers.filter(|text| !text.is_empty()).last().unwrap_or_default()
}

/// A device's libp2p identity is its own key.
pub(super) fn peer_of(device: DeviceId) -> Option<PeerId> {
    let key = identity::ed25519::PublicKey::try_from_bytes(&device.0).ok()?;
    Some(identity::PublicKey::from(key).to_peer_id())
}

/// The inverse of [`peer_of`]. The id of an Ed25519 peer holds its whole key.
pub(super) fn device_of(peer: &PeerId) -> Option<DeviceId> {
    let key = identity::PublicKey::try_decode_protobuf(peer.as_ref().digest()).ok()?;
    Some(PublicKey(key.try_into_ed25519().ok()?.to_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_ticket_leaves_out_loopback_first() {
        let mut listening = vec!["/ip4/127.0.0.1/tcp/9".to_owned(), "no address".to_owned()];
        listening.extend((1..=MAX_IN_TICKET).map(|host| format!("/ip4/192.0.2.{host}/tcp/9")));
        let bytes = |text: &String| text.parse::<Multiaddr>().unwrap().to_vec();
        let expected: Vec<_> = listening[2..].iter().map(bytes).collect();
        assert_eq!(addresses_for_ticket(&listening), expected);
    }

    #[test]
    fn addresses_are_read_as_people_write_them() {
        for (text, host, port, transport) in [
            ("server", "server", DEFAULT_PORT, None),
            (" server.tail1.example:9 ", "server.tail1.example", 9, None),
            ("[2001:db8::1]:9", "2001:db8::1", 9, None),
            ("2001:db8::1", "2001:db8::1", DEFAULT_PORT, None),
            ("/dns4/server/tcp/9", "server", 9, Some(Transport::Tcp)),
            ("/ip4/192.0.2.1/udp/9/quic-v1", "192.0.2.1", 9, Some(Transport::Quic)),
        ] {
            assert_eq!(
                text.parse::<Address>().unwrap(),
                Address { host: host.into(), port, transport }
            );
        }
        assert!(
            ["", "http://server/", "server:port", "/ip4/192.0.2.1"]
                .iter()
                .all(|text| text.parse::<Address>().is_err())
        );
    }
}

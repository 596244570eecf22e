//! Limiting how often strangers may connect from one address.

use std::{collections::BTreeMap, net::IpAddr, time::Duration};

use tokio::time::Instant;

/// From one address, a stranger gets this many connections at once, and then one a second.
const BURST: u32 = 20;
const MAX_ADDRESSES_TRACKED: usize = 4096;

/// Each connection puts its address a second further into debt, up to [`BURST`] seconds.
#[derive(Default)]
pub(super) struct RateLimiter {
    /// When each address will be out of debt.
    paid_off_at: BTreeMap<Option<IpAddr>, Instant>,
}

impl RateLimiter {
    /// Whether a new connection `from` this address is allowed. If so, it is counted.
    pub fn allows(&mut self, from: Option<IpAddr>, now: Instant) -> bool {
        self.paid_off_at.retain(|_, paid_off| *paid_off > now);
        if self.paid_off_at.len() >= MAX_ADDRESSES_TRACKED {
            return false;
        }
        let paid_off = self.paid_off_at.entry(from).or_insert(now);
        if *paid_off >= now + Duration::from_secs(BURST.into()) {
            return false;
        }
        *paid_off += Duration::from_secs(1);
        true
    }
}

#[test]
fn a_flood_from_one_address_does_not_keep_out_another() {
    let mut limiter = RateLimiter::default();
    let now = Instant::now();
    let flooder = "192.0.2.1".parse().ok();
    let other = "192.0.2.2".parse().ok();
    assert_eq!((0..100).filter(|_| limiter.allows(flooder, now)).count(), BURST as usize);
    assert!(limiter.allows(other, now));
    assert!(limiter.allows(flooder, now + Duration::from_secs(1)));
}

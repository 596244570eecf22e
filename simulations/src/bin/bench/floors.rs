//! What the signatures alone cost, on one core.

use meshnode_proto::{Event, sync::BATCH_BYTES, verify_signatures};
use meshnode_simulations::Household;
use rand::{SeedableRng, rngs::StdRng};

use crate::measure::{Cost, in_process};

/// About as many events as fill one batch of sync.
const BATCH: usize = BATCH_BYTES / 512;

/// The cost of signing `count` events, and the cost of checking them in batches.
pub fn measure(count: usize) -> [Cost; 2] {
    let mut household = Household::new(1);
    let mut device = household.found("a");
    let key = device.store.key().signing();
    let raw = device.events().remove(0);
    let event = Event::parse(raw).unwrap();
    let header = |n| meshnode_proto::Header {
        time: meshnode_proto::Time(n as i64),
        ..event.header().clone()
    };
    let sign = |n| Event::sign(header(n), event.body().unwrap().to_vec(), &key).unwrap();
    let events: Vec<_> = (0..BATCH.min(count)).map(sign).collect();
    let rng = &mut StdRng::seed_from_u64(1);
    [
        in_process(|| {
            for event in events.iter().cycle().take(count) {
                std::hint::black_box(event.id().sign(&key));
            }
        }),
        in_process(|| {
            for done in (0..count).step_by(BATCH) {
                assert!(verify_signatures(&events[..BATCH.min(count - done)], rng).is_empty());
            }
        }),
    ]
}

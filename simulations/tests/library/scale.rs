//! What only a large or a hostile log reaches.

use meshnode_memory::{Filter, brief, export};
use meshnode_proto::{Body, EntityId, Event, Header, cbor, sync::Replica};
use meshnode_simulations::{simulation::write_examples, sync};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use crate::{household, import::import};

/// It has two parts of the indexes of ids, many blocks of postings, and more pages than the cache.
#[test]
fn a_log_of_several_parts_is_searched_edited_erased_and_cloned() {
    const COUNT: u64 = 70_000;
    let (_household, [mut a, mut b]) = household();
    let file = String::from_iter((0..COUNT).map(|n| format!("{{\"text\": \"note n{n}\"}}\n")));
    assert_eq!((import(&mut a, &file).imported, import(&mut a, &file).unchanged), (COUNT, COUNT));
    sync(&mut a, &mut b);
    let [early, doomed, late] = [7, 9000, COUNT - 1].map(|n| b.remember(&format!("note n{n}")));
    b.edit(early, "wombat one");
    a.edit(late, "wombat two");
    b.erase(doomed);
    assert!(!b.read(|view| Ok(view.is_unscrubbed()?)));
    sync(&mut a, &mut b);
    for device in [&mut a, &mut b] {
        assert_eq!((device.search("wombat").len(), device.search("n7 n9000")), (2, vec![]));
    }
    b.assert_verifies();
    assert_eq!(a.root(), b.root());
}

#[test]
fn no_payload_that_a_member_signs_breaks_a_reader() {
    let (_household, [mut a, mut b]) = household();
    let registry = meshnode::registry();
    let rng = &mut StdRng::seed_from_u64(1);
    let stack = a.lens().stacks[0];
    for _ in 0..20 {
        a.write(|writer| Ok(write_examples(writer, &registry, 20, rng).map(drop)?));
    }
    sync(&mut a, &mut b);
    let honest = Vec::from_iter(a.events().into_iter().map(|raw| Event::parse(raw).unwrap()));
    let mut last = honest.last().unwrap().clone();
    let key = a.store.key().signing();
    let groups: (Vec<_>, Vec<_>) =
        honest.iter().partition(|event| event.header().parents.is_empty());
    let mut mangle = || {
        let model = if rng.random() { &groups.0 } else { &groups.1 }.choose(rng).unwrap();
        let mut body: Body = cbor::decode(model.body().unwrap()).unwrap();
        // The examples are in no stack, where no reader would see them.
        if let Some(at) = body.payload.windows(16).position(|bytes| bytes == [0; 16]) {
            body.payload[at..at + 16].copy_from_slice(&stack.0);
        }
        let at = rng.random_range(0..body.payload.len());
        body.payload[at] = rng.random();
        let body = cbor::encode(&body);
        let is_new = model.header().parents.is_empty();
        let header = Header {
            seq: last.header().seq + 1,
            previous: Some(last.id()),
            entity: if is_new { EntityId(rng.random()) } else { model.header().entity },
            body: Body::hash(&body),
            ..model.header().clone()
        };
        last = Event::sign(header, body, &key).unwrap();
        last.raw().clone()
    };
    let mangled = Vec::from_iter((0..3000).map(|_| mangle()));
    assert_eq!(b.store.add_events(mangled).unwrap().added, 3000);
    let mut lines = 0;
    b.recall(|reader| {
        brief::load(reader, &brief::Request { budget: 50_000, about: None, external: true }, None)?;
        reader.each(&Filter::default(), |entry| {
            lines += 1;
            reader
                .history(entry.id)
                .and(export::line(reader, &Default::default(), &entry))
                .map(drop)
        })
    });
    assert!(lines > 10, "{lines}");
    let root = b.root();
    b.write(|writer| Ok(writer.rebuild(&mut |_, _| {})?));
    assert_eq!(b.root(), root);
}

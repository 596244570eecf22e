//! A live connection between two devices, as two queues of encoded messages.

use std::collections::VecDeque;

use meshnode_proto::{
    cbor,
    sync::{Direction, Message, Session, SyncError},
};
use meshnode_store::Error;

use crate::Device;

/// One round of sync, which can be stepped and abandoned.
pub struct Link {
    /// The caller's session, and the answerer's.
    pub sessions: [Session; 2],
    /// The bytes that have been sent either way.
    pub bytes: usize,
    inboxes: [VecDeque<Vec<u8>>; 2],
}

impl Link {
    /// Starts a round from `caller` to `answerer`.
    pub fn new(caller: &Device, answerer: &Device, direction: Direction) -> Self {
        let sessions = [Session::connect(answerer.id(), direction), Session::accept(caller.id())];
        Self { sessions, bytes: 0, inboxes: Default::default() }
    }

    /// Has `device`, on `side` 0 or 1, take one message and send one. False if it could do neither.
    pub fn step(&mut self, side: usize, device: &mut Device) -> bool {
        self.step_through(side, device, |message| vec![message]).unwrap()
    }

    /// Like [`Link::step`], with `wire` deciding what arrives in place of the message sent.
    pub fn step_through(
        &mut self,
        side: usize,
        device: &mut Device,
        wire: impl FnOnce(Message) -> Vec<Message>,
    ) -> Result<bool, Error> {
        let session = &mut self.sessions[side];
        let arrived = self.inboxes[side].pop_front();
        if let Some(bytes) = &arrived {
            match session.handle(cbor::decode(bytes).unwrap(), &mut device.store) {
                Ok(()) => {}
                Err(SyncError::Replica(error)) => return Err(error),
                Err(error) => panic!("{error}"),
            }
        }
        let sent = session.poll(&mut device.store)?;
        let acted = arrived.is_some() || sent.is_some();
        for bytes in sent.map(wire).iter().flatten().map(cbor::encode) {
            self.bytes += bytes.len();
            self.inboxes[1 - side].push_back(bytes);
        }
        Ok(acted)
    }

    /// Runs the round to its end.
    pub fn finish(mut self, caller: &mut Device, answerer: &mut Device) -> Self {
        // Both sides step on every turn, so this is `|` and not `||`.
        while self.step(0, caller) | self.step(1, answerer) {}
        assert!(
            self.sessions.iter().all(Session::is_finished),
            "the round stalled: {:?}",
            self.sessions
        );
        self
    }
}

/// One whole round, both ways.
pub fn sync(caller: &mut Device, answerer: &mut Device) -> Link {
    Link::new(caller, answerer, Direction::Both).finish(caller, answerer)
}

/// Panics unless all `devices` have one state root, and each verifies.
pub fn assert_same_state<'a>(devices: impl IntoIterator<Item = &'a mut Device>) {
    let mut first = None;
    for device in devices {
        let state = (device.texts(), device.root());
        assert_eq!(&state, first.get_or_insert_with(|| state.clone()));
        device.assert_verifies();
    }
}

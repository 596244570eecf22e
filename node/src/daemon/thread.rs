//! A part that blocks, and so has a thread of its own.

use std::{
    sync::mpsc::{self, Receiver, Sender},
    thread::{self, JoinHandle},
};

/// What wakes a [`Thread`].
pub(super) enum Wake<N> {
    /// The home has changed.
    Written,
    /// Something that it started has news.
    News(N),
    Stop,
}

/// Dropping this has the thread stop.
pub(super) struct Thread<N> {
    sender: Sender<Wake<N>>,
    handle: Option<JoinHandle<()>>,
}

impl<N: Send + 'static> Thread<N> {
    /// `run` is given both ends of what wakes it.
    pub fn spawn(run: impl FnOnce(Sender<Wake<N>>, &Receiver<Wake<N>>) + Send + 'static) -> Self {
        let (sender, wakes) = mpsc::channel();
        let own = sender.clone();
        Self { sender, handle: Some(thread::spawn(move || run(own, &wakes))) }
    }

    /// What tells it that the home has changed.
    pub fn bell(&self) -> impl Fn() + Clone + Send + Sync + use<N> {
        let sender = self.sender.clone();
        move || drop(sender.send(Wake::Written))
    }

    /// Has it stop, and waits until it has.
    pub async fn stop(mut self) {
        let handle = self.handle.take();
        drop(self);
        let _ = tokio::task::spawn_blocking(|| handle.map(JoinHandle::join)).await;
    }
}

impl<N> Drop for Thread<N> {
    fn drop(&mut self) {
        let _ = self.sender.send(Wake::Stop);
    }
}

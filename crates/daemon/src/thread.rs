//! A part that blocks, and so has a thread of its own.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, Receiver, Sender},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use tracing::debug;

use crate::shared::Shared;

const PAUSE_AFTER_PANIC: Duration = Duration::from_secs(5);

/// What wakes a [`Thread`]. `N` is the news that the thread's own helpers send it.
pub(crate) enum Wake<N> {
    /// The home has changed.
    Written,
    /// Something that the thread started has news.
    News(N),
    /// The thread is to stop.
    Stop,
}

/// Tells a [`Thread`] that the home has changed.
pub(crate) type WriteNotifier = Arc<dyn Fn() + Send + Sync>;

/// The handle on a part's thread. Dropping it has the thread stop.
pub(crate) struct Thread<N> {
    sender: Sender<Wake<N>>,
    /// Whether the part is to be run again after a panic.
    is_wanted: Arc<AtomicBool>,
    handle: Option<JoinHandle<()>>,
}

impl<N: Send + 'static> Thread<N> {
    /// Starts a thread that calls `run` with both ends of the channel that wakes it. If that
    /// panics, the part called `name` is down until it is run again.
    pub fn spawn(
        shared: &Arc<Shared>,
        name: &'static str,
        run: impl Fn(Arc<Shared>, Sender<Wake<N>>, &Receiver<Wake<N>>) + Send + 'static,
    ) -> Self {
        let (sender, wakes) = mpsc::channel();
        let is_wanted = Arc::new(AtomicBool::new(true));
        let handle = thread::spawn({
            let shared = shared.clone();
            let sender = sender.clone();
            let is_wanted = is_wanted.clone();
            move || loop {
                debug!("{name}: starting");
                let run_once = || run(shared.clone(), sender.clone(), &wakes);
                if catch_unwind(AssertUnwindSafe(run_once)).is_ok() {
                    return;
                }
                shared.failed(name, "it panicked".to_owned());
                thread::sleep(PAUSE_AFTER_PANIC);
                if !is_wanted.load(Ordering::Relaxed) {
                    return;
                }
            }
        });
        Self { sender, is_wanted, handle: Some(handle) }
    }

    pub fn write_notifier(&self) -> WriteNotifier {
        let sender = self.sender.clone();
        Arc::new(move || {
            let _ = sender.send(Wake::Written);
        })
    }

    /// Has the thread stop, and waits until it has.
    pub async fn stop(mut self) {
        let handle = self.handle.take();
        drop(self);
        if let Some(handle) = handle {
            let _ = tokio::task::spawn_blocking(|| handle.join()).await;
        }
    }
}

impl<N> Drop for Thread<N> {
    fn drop(&mut self) {
        self.is_wanted.store(false, Ordering::Relaxed);
        let _ = self.sender.send(Wake::Stop);
    }
}

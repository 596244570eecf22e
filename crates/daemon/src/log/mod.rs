//! The daemon's log. It says what happened, and never holds content.
//!
//! Code writes to it with `tracing`'s macros. Give those names, counts and kinds, and never a text,
//! a query or a secret. The libraries that meshnode uses trace whole messages, so only the events of
//! meshnode's own crates pass, at any level.

mod file;

use std::{
    fmt::{self, Write},
    sync::{Mutex, MutexGuard, PoisonError},
};

use file::LogFile;
pub use file::read_log;
use meshnode_session::LogLevel;
use meshnode_store::{Ambient, Home};
use tracing::{Event, Level, Metadata, Subscriber, field::Field, level_filters::LevelFilter};
use tracing_subscriber::{
    Layer,
    filter::filter_fn,
    layer::{Context, SubscriberExt},
};

/// The log of the daemon that is running in this process. A subscriber is set only once, but a
/// process may run one daemon after another.
static LOG: Mutex<Option<Log>> = Mutex::new(None);

fn current() -> MutexGuard<'static, Option<Log>> {
    LOG.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Log {
    file: LogFile,
    clock: Ambient,
    /// The most detailed level that is written.
    level: Level,
    /// The last message that was not at the debug level.
    last_message: String,
}

impl Log {
    fn write(&mut self, level: Level, message: &str) {
        if level > self.level {
            return;
        }
        // A failure that lasts would fill the log. A debug line that repeats is a new event.
        if level != Level::DEBUG {
            if self.last_message == message {
                return;
            }
            message.clone_into(&mut self.last_message);
        }
        self.file.append(self.clock.now(), message);
    }
}

/// The log is written until this is dropped.
pub(crate) struct OpenLog(());

impl Drop for OpenLog {
    fn drop(&mut self) {
        *current() = None;
    }
}

/// Sends this process's events to the log of `home`, and to standard error too if `echoes`.
pub(crate) fn open(home: Home, clock: Ambient, level: LogLevel, echoes: bool) -> OpenLog {
    let file = LogFile { home, echoes };
    *current() = Some(Log { file, clock, level: to_tracing(level), last_message: String::new() });

    let own_events = filter_fn(is_own).with_max_level_hint(LevelFilter::DEBUG);
    let subscriber = tracing_subscriber::registry().with(ToLog).with(own_events);
    // This fails if an earlier daemon has set it, or a program that has a subscriber of its own.
    let _ = tracing::subscriber::set_global_default(subscriber);
    OpenLog(())
}

/// Changes how much is written from now on.
pub(crate) fn set_level(level: LogLevel) {
    if let Some(log) = &mut *current() {
        log.level = to_tracing(level);
    }
}

fn to_tracing(level: LogLevel) -> Level {
    match level {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warn => Level::WARN,
        LogLevel::Info => Level::INFO,
        LogLevel::Debug => Level::DEBUG,
    }
}

/// Whether an event comes from one of meshnode's own crates.
fn is_own(metadata: &Metadata) -> bool {
    let crate_name = metadata.target().split("::").next().unwrap_or_default();
    crate_name == "meshnode" || crate_name.starts_with("meshnode_")
}

/// Writes each event to the log as its message, followed by any other fields as `name=value`.
struct ToLog;

impl<S: Subscriber> Layer<S> for ToLog {
    fn on_event(&self, event: &Event, _: Context<S>) {
        let mut message = String::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            let _ = match field.name() {
                "message" => write!(message, "{value:?}"),
                name => write!(message, " {name}={value:?}"),
            };
        });
        if let Some(log) = &mut *current() {
            log.write(*event.metadata().level(), &message);
        }
    }
}

#[test]
fn only_own_events_of_the_chosen_levels_are_written() {
    use meshnode_proto::Time;
    use tracing::{debug, error, info, warn};

    let directory = tempfile::TempDir::new().unwrap();
    let home = Home::new(directory.path());
    let log = open(home.clone(), Ambient::simulated(|| Time(0), 1), LogLevel::Warn, false);
    info!("too detailed");
    warn!(count = 2, "a failure");
    set_level(LogLevel::Debug);
    error!(target: "rmcp::service", "a client's message");
    for _ in 0..2 {
        debug!("a step");
        warn!(count = 2, "a failure");
    }
    drop(log);
    error!("too late");

    let written = std::fs::read_to_string(home.path().join("daemon.log")).unwrap();
    let messages: Vec<&str> = written.lines().map(|line| line.split_once(' ').unwrap().1).collect();
    assert_eq!(messages, ["a failure count=2", "a step", "a step"]);
}

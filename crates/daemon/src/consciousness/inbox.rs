//! Watching the mailbox's folders for envelopes.

use std::time::Duration;

use meshnode_consciousness::delivery::{DeliveryError, Inbox, Mailbox};
use meshnode_error::Result;
use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher};

use super::{News, Pass};

const NAME: &str = "inbox";

#[derive(Default)]
pub(super) struct InboxWatcher {
    /// Whether the folders must be scanned in the next pass.
    pub has_news: bool,
    watching: Option<(Mailbox, notify::Result<RecommendedWatcher>)>,
    rescan_at: Duration,
    inbox: Inbox,
}

fn watch(pass: &Pass, mailbox: &Mailbox) -> notify::Result<RecommendedWatcher> {
    let bell = pass.workers.bell.clone();
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        // Reading and deleting are what this device itself does there.
        let is_harmless = event
            .is_ok_and(|event| matches!(event.kind, EventKind::Access(_) | EventKind::Remove(_)));
        if !is_harmless {
            bell.ring(News::Files);
        }
    })?;
    for folder in mailbox.folders().filter(|folder| folder.is_dir()) {
        watcher.watch(folder, RecursiveMode::NonRecursive)?;
    }
    Ok(watcher)
}

impl InboxWatcher {
    fn scan(&mut self, pass: &mut Pass, mailbox: &Mailbox) -> Result<()> {
        let (files, mut failures) = mailbox.files();
        self.inbox.take_all(pass.session, files)?;
        if let Some((_, Err(why))) = &self.watching {
            failures.push(DeliveryError::NotWatched(why.to_string()).into());
        }
        match failures.first() {
            Some(why) => pass.shared.failed(NAME, why.to_string()),
            None => pass.shared.recovered(NAME),
        }
        Ok(())
    }

    /// Keeps the folders watched, and takes in what has come.
    pub fn pass(&mut self, pass: &mut Pass, mailbox: &Mailbox) -> Result<()> {
        // A watcher does not survive its folder being made or mounted again.
        if pass.now >= self.rescan_at
            || self.watching.as_ref().is_none_or(|(watched, _)| watched != mailbox)
        {
            mailbox.prepare()?;
            self.watching = Some((mailbox.clone(), watch(pass, mailbox)));
            self.has_news = true;
            self.rescan_at = pass.now + pass.session.config.rescan;
        }
        pass.wake_by(self.rescan_at);
        self.has_news |= self.inbox.reconsider(pass.session)?;
        if self.has_news {
            self.scan(pass, mailbox)?;
            self.has_news = false;
        }
        Ok(())
    }
}

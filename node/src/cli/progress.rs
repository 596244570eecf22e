//! A progress bar on standard error, for work that turns out to be long.

use std::{
    io::{self, IsTerminal},
    sync::{Arc, Mutex},
    time::Duration,
};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use meshnode_session::Stage;

/// Work that ends sooner than this shows no bar.
const SHOW_AFTER: Duration = Duration::from_millis(300);

/// The bar of the stage that is under way, if one is. Clones share the bar.
#[derive(Clone, Default)]
pub(super) struct Progress(Arc<Mutex<Option<(Stage, ProgressBar)>>>);

impl Progress {
    /// A callback that takes the stage, the work done and the total. It draws only on a terminal.
    pub fn reporter(&self) -> Box<dyn FnMut(Stage, u64, u64) + Send> {
        if !io::stderr().is_terminal() {
            return Box::new(|_, _, _| {});
        }
        let progress = self.clone();
        Box::new(move |stage, done, total| progress.show(stage, done, total))
    }

    fn show(&self, stage: Stage, done: u64, total: u64) {
        let Ok(mut current) = self.0.lock() else { return };
        if let Some((_, finished)) = current.take_if(|(shown, _)| *shown != stage) {
            finished.finish_and_clear();
        }
        let (_, bar) = current.get_or_insert_with(|| (stage, hidden_bar(stage)));
        bar.set_length(total);
        bar.set_position(done);
        if bar.is_hidden() && bar.elapsed() > SHOW_AFTER {
            bar.set_draw_target(ProgressDrawTarget::stderr());
        }
    }

    /// Takes the bar off the screen, before something is printed.
    pub fn clear(&self) {
        let Ok(mut current) = self.0.lock() else { return };
        if let Some((_, bar)) = current.take() {
            bar.finish_and_clear();
        }
    }
}

/// A bar for `stage` that is not drawn yet.
fn hidden_bar(stage: Stage) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {bar:30.cyan} {percent}%  {eta} left");
    let style = style.expect("the template is valid").progress_chars("━╸ ");
    ProgressBar::hidden().with_style(style).with_message(format!("{stage:?}"))
}

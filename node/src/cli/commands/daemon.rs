//! `meshnode daemon`: running the daemon, and looking after it.

use meshnode_memory::timestamp;
use meshnode_platform::{process, service::Lingering};
use meshnode_session::Session;
use serde_json::{Value, json};

use super::Done;
use crate::{
    cli::{Ui, bounds::Honours, text},
    daemon::{self, Flags, Running, Service},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run it in the foreground; SIGTERM stops it, and SIGHUP reloads config.toml
    #[command(
        after_help = "Example:\n  meshnode daemon run --listen /ip4/0.0.0.0/udp/7747/quic-v1 --no-mdns"
    )]
    Run {
        #[command(flatten)]
        flags: Flags,
        #[arg(long, hide = true)]
        detach: bool,
    },
    /// Start it in the background
    Start(Flags),
    /// Stop it
    Stop,
    /// Stop it and start it, with the flags that it had unless others are given
    Restart(Flags),
    /// Say whether it is running, and where it listens
    Status,
    /// Show its log, which holds no content
    Logs {
        /// How many lines to show
        #[arg(long, short = 'n', alias = "limit", value_name = "N", default_value_t = 50)]
        lines: usize,
        /// Go on showing new lines
        #[arg(long, short, conflicts_with = "json")]
        follow: bool,
    },
    /// Have systemd or launchd start it, now and after every reboot
    Install {
        #[command(flatten)]
        flags: Flags,
        /// Print the service file, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Stop it, and undo `install`
    Uninstall,
}

/// Which of this file's subcommands honour `--stack` and `--context`.
pub const HONOURS: Honours = Honours { reveals_nothing: &["daemon*"], ..Honours::NONE };

impl Command {
    /// Whether it reads `config.toml`. A broken file must not keep the daemon from being stopped.
    pub(super) fn needs_settings(&self) -> bool {
        !matches!(self, Self::Stop | Self::Status | Self::Logs { .. } | Self::Uninstall)
    }
}

pub(super) fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Run { flags, detach } => {
            if detach {
                process::detach_from_terminal()?;
            }
            let echoes = !detach;
            let lock = daemon::run(session, flags, echoes)?;
            // The lock goes with the process, so that a stopped daemon touches the home no more.
            std::mem::forget(lock);
            Ok(())
        }
        Command::Start(flags) => {
            let (running, is_new) = daemon::start(session, &flags)?;
            let headline =
                if is_new { "Started the daemon." } else { "The daemon was already running." };
            report(ui, Some(running), headline)
        }
        Command::Stop => {
            let was_running = daemon::stop(&session.home)?;
            let headline =
                if was_running { "Stopped the daemon." } else { "The daemon was not running." };
            report(ui, None, headline)
        }
        Command::Restart(flags) => {
            let running = daemon::restart(session, flags)?;
            report(ui, Some(running), "Restarted the daemon.")
        }
        Command::Status => {
            let running = daemon::status(&session.home)?;
            let headline = match running {
                Some(_) => "The daemon is running.",
                None => "The daemon is not running. `meshnode daemon start` starts it.",
            };
            report(ui, running, headline)
        }
        Command::Logs { lines, .. } if ui.json => print_log_as_json(lines, session, ui),
        Command::Logs { lines, follow } => {
            let left_out = daemon::read_log(&session.home, lines, follow, |line| {
                ui.say(line)?;
                ui.flush()
            })?;
            ui.left_out(left_out);
            Ok(())
        }
        Command::Install { flags, dry_run: true } => print_service_file(&flags, session, ui),
        Command::Install { flags, dry_run: false } => install(&flags, session, ui),
        Command::Uninstall => {
            let was_installed = Service::of(&session.home)?.uninstall()?;
            let headline = if was_installed {
                "Uninstalled the daemon."
            } else {
                "The daemon was not installed."
            };
            report(ui, daemon::status(&session.home)?, headline)
        }
    }
}

fn print_log_as_json(count: usize, session: &Session, ui: &mut Ui) -> Done {
    let mut lines = Vec::new();
    let follow = false;
    let left_out = daemon::read_log(&session.home, count, follow, |line| {
        lines.push(line.to_owned());
        Ok(())
    })?;
    ui.json(&lines)?;
    ui.left_out(left_out);
    Ok(())
}

fn print_service_file(flags: &Flags, session: &Session, ui: &mut Ui) -> Done {
    let service = Service::of(&session.home)?;
    let definition = service.definition(flags)?;
    ui.note(&format!("This would go in {}:", service.file().display()));
    let document = json!({ "file": service.file(), "definition": definition });
    ui.result(&document, |ui, _| ui.block(&definition))
}

fn install(flags: &Flags, session: &mut Session, ui: &mut Ui) -> Done {
    session.store()?;
    let service = Service::of(&session.home)?;
    let installed = service.install(flags)?;
    let headline = format!("Installed {}, and started the daemon.", service.file().display());
    report(ui, Some(installed.running), &headline)?;
    if installed.lingering == Lingering::NeedsAdministrator {
        ui.warn("it runs only while you are logged in, until you run `sudo loginctl enable-linger $USER`");
    }
    Ok(())
}

/// Offers a person who has just set up this device to keep it in sync.
pub(super) fn offer(session: &mut Session, ui: &mut Ui) -> Done {
    if !ui.is_attended() || daemon::is_running(&session.home) {
        return Ok(());
    }
    ui.line("")?;
    let question =
        "Install the daemon, which keeps this device in sync, also after a logout or reboot?";
    if !ui.confirm(question, true)? {
        ui.advise(
            "`meshnode daemon install` does that later. Until then, `meshnode sync` syncs once.",
        )?;
        return Ok(());
    }
    // The device is set up, whatever comes of this.
    if let Err(failure) = install(&Flags::default(), session, ui) {
        failure.report(ui);
    }
    Ok(())
}

/// Prints `headline`, and describes the daemon if it is `running`.
fn report(ui: &mut Ui, running: Option<Running>, headline: &str) -> Done {
    ui.result(&status_json(running.as_ref()), |ui, _| {
        ui.advise(headline)?;
        match &running {
            Some(running) => ui.fields(&status_fields(running)),
            None => Ok(()),
        }
    })
}

fn status_json(running: Option<&Running>) -> Value {
    let Some(running) = running else {
        return json!({ "running": false, "listen": [], "http": null });
    };
    json!({
        "running": true,
        "listen": running.network.listen,
        "http": running.http,
        "pid": running.pid,
        "version": running.version,
        "started": timestamp::instant(running.started).to_string(),
        "online": running.network.online.len(),
        "problems": running.problems,
    })
}

/// The labels and values that describe the daemon to a person.
fn status_fields(running: &Running) -> Vec<(&'static str, String)> {
    let Running { pid, version, network, .. } = running;
    let since = text::local(running.started);
    let mut fields = vec![("Process", format!("{pid}, version {version}, since {since}"))];
    for address in &network.listen {
        fields.push(("Listening", address.clone()));
    }
    fields.push(("HTTP", running.http.clone().unwrap_or_default()));
    fields.push(("Online", text::count(network.online.len() as u64, "other device")));
    for (part, problem) in &running.problems {
        fields.push(("Problem", format!("{part}: {problem}")));
    }
    fields
}

use std::io;

use meshnode_memory::timestamp;
use meshnode_session::Session;
use serde_json::json;

use super::Done;
use crate::{
    cli::{Ui, text},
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

impl Command {
    pub(super) fn needs_settings(&self) -> bool {
        !matches!(self, Self::Stop | Self::Status | Self::Logs { .. } | Self::Uninstall)
    }
}

pub(super) fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Run { flags, detach } => {
            if detach {
                // In a session of its own, it outlives the terminal that started it.
                rustix::process::setsid().map_err(io::Error::from)?;
            }
            // The lock goes with the process, so that a stopped daemon touches the home no more.
            Ok(daemon::run(session, flags, !detach).map(std::mem::forget)?)
        }
        Command::Start(flags) => {
            let (running, is_new) = daemon::start(session, &flags)?;
            report(
                ui,
                Some(running),
                if is_new { "Started the daemon." } else { "The daemon was already running." },
            )
        }
        Command::Stop => {
            let was_running = daemon::stop(&session.home)?;
            report(
                ui,
                None,
                if was_running { "Stopped the daemon." } else { "The daemon was not running." },
            )
        }
        Command::Restart(flags) => {
            report(ui, Some(daemon::restart(session, flags)?), "Restarted the daemon.")
        }
        Command::Status => match daemon::status(&session.home)? {
            None => {
                report(ui, None, "The daemon is not running. `meshnode daemon start` starts it.")
            }
            running => report(ui, running, "The daemon is running."),
        },
        Command::Logs { lines, .. } if ui.json => {
            let mut all = Vec::new();
            let left_out = daemon::read_log(&session.home, lines, false, |line| {
                all.push(line.to_owned());
                Ok(())
            })?;
            ui.json(&all)?;
            ui.left_out(left_out);
            Ok(())
        }
        Command::Logs { lines, follow } => {
            let left_out = daemon::read_log(&session.home, lines, follow, |line| {
                ui.say(line).and_then(|()| ui.flush())
            })?;
            ui.left_out(left_out);
            Ok(())
        }
        Command::Install { flags, dry_run: true } => {
            let service = Service::of(&session.home)?;
            let definition = service.definition(&flags)?;
            ui.note(&format!("This would go in {}:", service.file.display()));
            ui.result(&json!({ "file": service.file, "definition": definition }), |ui, _| {
                ui.block(&definition)
            })
        }
        Command::Install { flags, .. } => install(&flags, session, ui),
        Command::Uninstall => {
            let was_installed = Service::of(&session.home)?.uninstall()?;
            report(
                ui,
                daemon::status(&session.home)?,
                if was_installed {
                    "Uninstalled the daemon."
                } else {
                    "The daemon was not installed."
                },
            )
        }
    }
}

fn install(flags: &Flags, session: &mut Session, ui: &mut Ui) -> Done {
    session.store()?;
    let service = Service::of(&session.home)?;
    let (running, lingers) = service.install(flags)?;
    report(
        ui,
        Some(running),
        &format!("Installed {}, and started the daemon.", service.file.display()),
    )?;
    if !lingers && cfg!(target_os = "linux") {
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
    if !ui.confirm(
        "Install the daemon, which keeps this device in sync, also after a logout or reboot?",
        true,
    )? {
        return Ok(ui.advise(
            "`meshnode daemon install` does that later. Until then, `meshnode sync` syncs once.",
        )?);
    }
    // The device is set up, whatever comes of this.
    if let Err(failure) = install(&Flags::default(), session, ui) {
        failure.report(ui);
    }
    Ok(())
}

fn report(ui: &mut Ui, running: Option<Running>, headline: &str) -> Done {
    let document = running.as_ref().map_or(
        json!({ "running": false, "listen": [], "http": null }),
        |running| {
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
        },
    );
    ui.result(&document, |ui, _| {
        ui.advise(headline)?;
        let Some(running) = &running else { return Ok(()) };
        let mut fields = vec![(
            "Process",
            format!(
                "{}, version {}, since {}",
                running.pid,
                running.version,
                text::local(running.started)
            ),
        )];
        fields.extend(running.network.listen.iter().map(|address| ("Listening", address.clone())));
        fields.push(("HTTP", running.http.clone().unwrap_or_default()));
        fields.push(("Online", text::count(running.network.online.len() as u64, "other device")));
        fields.extend(
            running
                .problems
                .iter()
                .map(|(part, problem)| ("Problem", format!("{part}: {problem}"))),
        );
        ui.fields(&fields)
    })
}

//! Having the system start the daemon: a systemd user unit, or a launchd agent.

use std::{
    fs,
    path::PathBuf,
    process::{Command, Stdio},
};

use meshnode_error::Result;
use meshnode_proto::Domain;
use meshnode_store::{Error as StoreError, Home, Protection, write_atomically};

use super::{Flags, Running, launch};
use crate::Legacy;

const IS_LAUNCHD: bool = cfg!(target_os = "macos");

/// The service for one home, installed or not.
pub struct Service {
    home: Home,
    name: String,
    /// The file that defines it.
    pub file: PathBuf,
}

/// With `KillMode=mixed` only the daemon is told to stop, and it stops its jobs.
fn systemd_unit(command: &[String]) -> String {
    let quoted = |word: &String| {
        let word = word.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
        format!("\"{}\"", word.replace('%', "%%").replace('$', "$$"))
    };
    let command = command.iter().map(quoted).collect::<Vec<_>>().join(" ");
    format!(
        "[Unit]\nDescription=meshnode\n\n[Service]\nExecStart={command}\nExecReload=kill -HUP $MAINPID\n\
         KillMode=mixed\nRestart=on-failure\nRestartSec=5\n\n[Install]\nWantedBy=default.target\n"
    )
}

fn launchd_agent(label: &str, command: &[String]) -> String {
    let string = |text: &str| {
        format!(
            "<string>{}</string>",
            text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
        )
    };
    let (label, command) =
        (string(label), command.iter().map(|word| string(word)).collect::<String>());
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\"><dict>\n\
         <key>Label</key>{label}\n<key>ProgramArguments</key><array>{command}</array>\n<key>RunAtLoad</key><true/>\n\
         <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>\n</dict></plist>\n"
    )
}

fn manage(program: &str, args: &[&str]) -> Result<()> {
    let failed = |why: &str| {
        Legacy::Service(format!("`{program} {}` failed: {}", args.join(" "), why.trim()))
    };
    let output = Command::new(program)
        .args(args)
        .stdin(Stdio::null())
        .output()
        .map_err(|error| failed(&error.to_string()))?;
    if output.status.success() {
        Ok(())
    } else {
        Err(failed(&String::from_utf8_lossy(&output.stderr)).into())
    }
}

fn launchd_domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

impl Service {
    /// The service of `home`. Each home has its own.
    pub fn of(home: &Home) -> Result<Self> {
        let name = match meshnode_session::default_home()
            .is_some_and(|usual| usual.path() == home.path())
        {
            true => "meshnode".to_owned(),
            false => format!(
                "meshnode-{}",
                Domain::new("service").hash(&[home.path().as_os_str().as_encoded_bytes()]).short()
            ),
        };
        let file =
            match IS_LAUNCHD {
                true => dirs::home_dir()
                    .map(|user| user.join(format!("Library/LaunchAgents/{name}.plist"))),
                false => dirs::config_dir()
                    .map(|config| config.join(format!("systemd/user/{name}.service"))),
            };
        Ok(Self {
            home: home.clone(),
            name,
            file: file.ok_or(Legacy::Service("this user has no home directory".to_owned()))?,
        })
    }

    /// Whether its file is there.
    pub fn is_installed(&self) -> bool {
        self.file.exists()
    }

    /// What [`Service::install`] writes.
    pub fn definition(&self, flags: &Flags) -> Result<String> {
        let text = |path: PathBuf| {
            path.into_os_string()
                .into_string()
                .map_err(|path| meshnode_mesh::Error::NotText(path.into()))
        };
        let mut command = vec![
            text(meshnode_store::own_program()?)?,
            "--home".to_owned(),
            text(self.home.path().to_owned())?,
        ];
        command.extend(["daemon", "run"].map(str::to_owned).into_iter().chain(flags.to_args()));
        Ok(if IS_LAUNCHD { launchd_agent(&self.name, &command) } else { systemd_unit(&command) })
    }

    /// Installs and starts it. Also says whether it will run while its user is logged out.
    pub fn install(&self, flags: &Flags) -> Result<(Running, bool)> {
        if self.home.protection()? == Protection::Passphrase {
            return Err(Legacy::NeedsPassphrase.into());
        }
        let (definition, directory) = (self.definition(flags)?, self.file.with_file_name(""));
        fs::create_dir_all(&directory).map_err(StoreError::at(&directory))?;
        write_atomically(&self.file, definition.as_bytes())?;
        if IS_LAUNCHD {
            let _ =
                manage("launchctl", &["bootout", &format!("{}/{}", launchd_domain(), self.name)]);
            launch::stop(&self.home)?;
            let loaded = manage(
                "launchctl",
                &["bootstrap", &launchd_domain(), &self.file.to_string_lossy()],
            );
            loaded.inspect_err(|_| drop(fs::remove_file(&self.file)))?;
        } else {
            let enabled = manage("systemctl", &["--user", "daemon-reload"])
                .and_then(|()| manage("systemctl", &["--user", "enable", &self.name]));
            enabled.inspect_err(|_| drop(fs::remove_file(&self.file)))?;
            launch::stop(&self.home)?;
        }
        let lingers =
            !IS_LAUNCHD && manage("loginctl", &["--no-ask-password", "enable-linger"]).is_ok();
        Ok((self.start()?, lingers))
    }

    pub(super) fn start(&self) -> Result<Running> {
        match IS_LAUNCHD {
            true => {
                manage("launchctl", &["kickstart", &format!("{}/{}", launchd_domain(), self.name)])?
            }
            false => manage("systemctl", &["--user", "start", &self.name])?,
        }
        launch::await_start(&self.home, || Ok(None))
    }

    /// Stops and removes it. Says whether it was installed.
    pub fn uninstall(&self) -> Result<bool> {
        if !self.is_installed() {
            return Ok(false);
        }
        // The file must go even where the service manager has forgotten it, or is gone itself.
        let _ = match IS_LAUNCHD {
            true => {
                manage("launchctl", &["bootout", &format!("{}/{}", launchd_domain(), self.name)])
            }
            false => manage("systemctl", &["--user", "disable", &self.name]),
        };
        fs::remove_file(&self.file).map_err(StoreError::at(&self.file))?;
        launch::stop(&self.home).map(|_| true)
    }
}

#[test]
fn odd_paths_stay_one_word_of_text() {
    let command = ["/bin/meshnode", "/a \"b\"/100%/$x/<&>\\\nExecStop=no"].map(str::to_owned);
    assert!(
        systemd_unit(&command)
            .contains(r#"ExecStart="/bin/meshnode" "/a \"b\"/100%%/$$x/<&>\\\nExecStop=no""#)
    );
    assert!(
        launchd_agent("meshnode", &command)
            .contains("<string>/a \"b\"/100%/$x/&lt;&amp;&gt;\\\nExecStop=no</string></array>")
    );
}

//! Having the system's service manager start the daemon.

use std::{fs, path::Path};

use meshnode_error::{Class, Explain, Result};
use meshnode_platform::{
    process,
    service::{self, Lingering, UserService},
};
use meshnode_proto::Domain;
use meshnode_store::{Error as StoreError, Home, Protection, write_atomically};

use super::{Flags, Running, launch};

/// Why the daemon cannot be installed, or started as a service.
#[derive(Debug, thiserror::Error)]
pub enum ServiceError {
    /// The home's keys cannot be unlocked without a person.
    #[error("a daemon that starts by itself cannot ask for this home's passphrase")]
    NeedsPassphrase,
    /// systemd or launchd failed.
    #[error(transparent)]
    Manager(service::Error),
}

impl Explain for ServiceError {
    fn class(&self) -> Class {
        match self {
            Self::NeedsPassphrase => Class::Refused,
            Self::Manager(_) => Class::Failed,
        }
    }

    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::NeedsPassphrase => {
                "start it by hand with `meshnode daemon start`, or use `meshnode keys protect keyring`"
            }
            Self::Manager(_) => {
                "`meshnode daemon start` runs it without a service manager, until the next reboot"
            }
        };
        Some(hint.to_owned())
    }
}

/// The service that runs one home's daemon, whether or not it is installed.
pub struct Service {
    home: Home,
    service: UserService,
}

/// A service that has just been installed.
pub struct Installed {
    /// Its daemon.
    pub running: Running,
    /// Whether it will run while its user is logged out.
    pub lingering: Lingering,
}

/// The default home's service has a plain name. Any other's name ends in a hash of the home's path.
fn service_name(home: &Home) -> String {
    let default_home = meshnode_session::default_home();
    if default_home.is_some_and(|default| default.path() == home.path()) {
        return "meshnode".to_owned();
    }
    let hash = Domain::new("service").hash(&[home.path().as_os_str().as_encoded_bytes()]);
    format!("meshnode-{}", hash.short())
}

fn path_as_text(path: &Path) -> Result<String> {
    let text = path.to_str().ok_or_else(|| meshnode_mesh::Error::NotText(path.to_owned()))?;
    Ok(text.to_owned())
}

impl Service {
    /// The service of `home`. Each home has its own.
    pub fn of(home: &Home) -> Result<Self> {
        let service = UserService::named(service_name(home)).map_err(ServiceError::Manager)?;
        Ok(Self { home: home.clone(), service })
    }

    /// The file that defines the service.
    pub fn file(&self) -> &Path {
        self.service.file()
    }

    /// Whether the service's file is there.
    pub fn is_installed(&self) -> bool {
        self.file().exists()
    }

    /// The text that [`Service::install`] writes to the file.
    pub fn definition(&self, flags: &Flags) -> Result<String> {
        let mut command = vec![
            path_as_text(&process::own_program()?)?,
            "--home".to_owned(),
            path_as_text(self.home.path())?,
            "daemon".to_owned(),
            "run".to_owned(),
        ];
        command.extend(flags.to_args());
        Ok(self.service.definition(&command))
    }

    /// Installs the service and starts it, in place of any daemon that is running.
    pub fn install(&self, flags: &Flags) -> Result<Installed> {
        if self.home.protection()? == Protection::Passphrase {
            return Err(ServiceError::NeedsPassphrase.into());
        }
        let definition = self.definition(flags)?;
        let folder = self.file().with_file_name("");
        fs::create_dir_all(&folder).map_err(StoreError::at(&folder))?;
        write_atomically(self.file(), definition.as_bytes())?;

        // A file that the manager has refused must not make the service look installed.
        let abandon = |error| {
            let _ = fs::remove_file(self.file());
            ServiceError::Manager(error)
        };
        self.service.register().map_err(abandon)?;
        launch::stop(&self.home)?;
        self.service.load().map_err(abandon)?;
        let lingering = service::enable_lingering();
        Ok(Installed { running: self.start()?, lingering })
    }

    /// Starts the installed service, and waits until its daemon answers.
    pub(super) fn start(&self) -> Result<Running> {
        self.service.start().map_err(ServiceError::Manager)?;
        launch::await_start(&self.home, || Ok(None))
    }

    /// Stops and removes the service. Says whether it was installed.
    pub fn uninstall(&self) -> Result<bool> {
        if !self.is_installed() {
            return Ok(false);
        }
        // The file must go even where the service manager has forgotten it, or is gone itself.
        let _ = self.service.unregister();
        fs::remove_file(self.file()).map_err(StoreError::at(self.file()))?;
        launch::stop(&self.home)?;
        Ok(true)
    }
}

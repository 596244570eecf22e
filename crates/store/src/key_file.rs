//! The file that holds a home's secrets, and how it is protected at rest.
//!
//! In the clear it is an age identity file, with the database's key in a comment. Under a
//! passphrase it is that file encrypted by age. With the keyring, the passphrase is a random one
//! that the keyring holds, and a first line names it.

use std::{
    fs,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use age::{scrypt, secrecy::ExposeSecret};
use meshnode_proto::{DeviceId, Digest, Salt};
use rand::CryptoRng;
use zeroize::Zeroizing;

use crate::{DeviceKey, Error, Home, Result, write_atomically};

const HEADING: &str =
    "# This device's secrets, as an age identity file. Keep it private and unedited.\n";
const DATABASE_KEY: &str = "# database key: ";
const KEYRING_ENTRY: &str = "meshnode keyring entry ";
const KEYRING_SERVICE: &str = "meshnode";
const AGE_FILE: &[u8] = b"age-encryption.org/";
/// scrypt's work factor for a person's passphrase, as the age program sets it.
const WORK_FACTOR: u8 = 18;
/// The keyring's secret is random, so it needs no stretching.
const KEYRING_WORK_FACTOR: u8 = 1;

/// A passphrase, which is wiped from memory after use.
pub type Passphrase = age::secrecy::SecretString;

/// What stands between a reader of the home's files and its keys.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protection {
    /// Only the file's permissions.
    File,
    /// A secret in the system's keyring.
    Keyring,
    /// A passphrase.
    Passphrase,
}

/// A [`Protection`], with the secret that opens it.
#[derive(Clone)]
enum Seal {
    None,
    Keyring { entry: String, secret: Passphrase },
    Passphrase(Passphrase),
}

#[derive(Clone)]
struct Secrets {
    database: Digest,
    keys: Vec<DeviceKey>,
    seal: Seal,
}

type Ask = dyn Fn() -> Option<Passphrase> + Send + Sync;

/// How one process gets at a protected key file, without asking or deriving twice.
#[derive(Default)]
pub(crate) struct Unlocking {
    ask: Option<Box<Ask>>,
    opened: Mutex<Option<Opened>>,
}

/// The bytes of the key file when it was last unlocked or written, and the secrets in them.
struct Opened {
    file: Vec<u8>,
    secrets: Secrets,
}

impl Unlocking {
    fn opened(&self) -> MutexGuard<'_, Option<Opened>> {
        self.opened.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Asks for the passphrase, if there is a way to.
    fn ask(&self) -> Option<Passphrase> {
        let ask = self.ask.as_ref()?;
        ask()
    }
}

fn keyring_entry(name: &str) -> Result<keyring::Entry> {
    keyring::Entry::new(KEYRING_SERVICE, name).map_err(keyring_failed)
}

fn keyring_failed(error: keyring::Error) -> Error {
    // If the keyring itself could not be opened, that is the more useful reason.
    match keyring::Entry::store_status() {
        Err(cause) => Error::Keyring(cause.to_string()),
        Ok(_) => Error::Keyring(error.to_string()),
    }
}

fn decrypt(passphrase: &Passphrase, sealed: &[u8]) -> Option<Zeroizing<Vec<u8>>> {
    let mut identity = scrypt::Identity::new(passphrase.clone());
    identity.set_max_work_factor(WORK_FACTOR);
    age::decrypt(&identity, sealed).ok().map(Zeroizing::new)
}

impl Home {
    /// This home, with a way to get its passphrase if it turns out to have one.
    pub fn asking(mut self, ask: impl Fn() -> Option<Passphrase> + Send + Sync + 'static) -> Self {
        self.unlocking = Arc::new(Unlocking { ask: Some(Box::new(ask)), opened: Mutex::default() });
        self
    }

    /// The file with this device's secrets.
    pub fn key_file(&self) -> PathBuf {
        self.path().join("device.key")
    }

    fn read_key_file(&self) -> Result<Zeroizing<Vec<u8>>> {
        Ok(fs::read(self.key_file()).map_err(Error::at(&self.key_file()))?.into())
    }

    /// How the key file is protected. This does not unlock it.
    pub fn protection(&self) -> Result<Protection> {
        Ok(match self.read_key_file()? {
            bytes if bytes.starts_with(KEYRING_ENTRY.as_bytes()) => Protection::Keyring,
            bytes if bytes.starts_with(AGE_FILE) => Protection::Passphrase,
            _ => Protection::File,
        })
    }

    fn secrets(&self) -> Result<Secrets> {
        let bytes = self.read_key_file()?;
        let wrong_key = || Error::WrongKey(self.key_file());
        // The lock is held throughout, so that two threads do not both ask for the passphrase.
        let mut opened = self.unlocking.opened();
        if let Some(earlier) = &*opened
            && earlier.file == *bytes
        {
            return Ok(earlier.secrets.clone());
        }
        let (plain, seal) = if let Some(rest) = bytes.strip_prefix(KEYRING_ENTRY.as_bytes()) {
            self.unlock_with_keyring(rest)?
        } else if bytes.starts_with(AGE_FILE) {
            // The file may have changed since it was opened, and still have the same passphrase.
            let known = opened.as_ref().and_then(|earlier| earlier.secrets.seal.passphrase());
            let passphrase = known.or_else(|| self.unlocking.ask()).ok_or(Error::Locked)?;
            let plain = decrypt(&passphrase, &bytes).ok_or(Error::WrongPassphrase)?;
            (plain, Seal::Passphrase(passphrase))
        } else {
            return Secrets::parse(&bytes, Seal::None).ok_or_else(wrong_key);
        };
        let secrets = Secrets::parse(&plain, seal).ok_or_else(wrong_key)?;
        *opened = Some(Opened { file: bytes.to_vec(), secrets: secrets.clone() });
        Ok(secrets)
    }

    /// Decrypts `contents`, which are the name of a keyring entry, a newline and an age file.
    fn unlock_with_keyring(&self, contents: &[u8]) -> Result<(Zeroizing<Vec<u8>>, Seal)> {
        let wrong_key = || Error::WrongKey(self.key_file());
        let newline = contents.iter().position(|&byte| byte == b'\n').ok_or_else(wrong_key)?;
        let entry = String::from_utf8_lossy(&contents[..newline]).into_owned();
        let secret = keyring_entry(&entry)?.get_password().map_err(keyring_failed)?.into();
        let plain = decrypt(&secret, &contents[newline + 1..]).ok_or_else(wrong_key)?;
        Ok((plain, Seal::Keyring { entry, secret }))
    }

    fn store_secrets(&self, secrets: Secrets) -> Result<()> {
        let bytes = secrets.to_bytes();
        write_atomically(&self.key_file(), &bytes)?;
        *self.unlocking.opened() = Some(Opened { file: bytes.to_vec(), secrets });
        Ok(())
    }

    /// The passphrase, if the keys are under one. Asks for it if need be.
    pub fn passphrase(&self) -> Result<Option<Passphrase>> {
        Ok(self.secrets()?.seal.passphrase())
    }

    pub(crate) fn database_key(&self) -> Result<Digest> {
        Ok(self.secrets()?.database)
    }

    /// This home's keys, oldest first. There are several only while it changes from one to another.
    pub fn keys(&self) -> Result<Vec<DeviceKey>> {
        Ok(self.secrets()?.keys)
    }

    /// Adds a key, making the file if this is the first.
    pub fn add_key(&self, key: &DeviceKey, rng: &mut impl CryptoRng) -> Result<()> {
        let _lock = self.lock("key")?;
        let mut secrets = if self.exists() || self.key_file().exists() {
            self.secrets()?
        } else {
            Secrets { database: Digest::random(rng), keys: Vec::new(), seal: Seal::None }
        };
        secrets.keys.push(key.clone());
        self.store_secrets(secrets)
    }

    /// Destroys the keys that are older than `device`'s, so that a thief does not get those too.
    pub fn drop_keys_before(&self, device: DeviceId) -> Result<()> {
        let _lock = self.lock("key")?;
        let mut secrets = self.secrets()?;
        let older = secrets.keys.iter().position(|key| key.id() == device).unwrap_or(0);
        secrets.keys.drain(..older);
        if older > 0 { self.store_secrets(secrets) } else { Ok(()) }
    }

    /// Changes how the key file is protected. `passphrase` is needed for
    /// [`Protection::Passphrase`].
    pub fn protect(
        &self,
        protection: Protection,
        passphrase: Option<Passphrase>,
        rng: &mut impl CryptoRng,
    ) -> Result<()> {
        let _lock = self.lock("key")?;
        let secrets = self.secrets()?;
        let seal = match protection {
            Protection::File => Seal::None,
            Protection::Passphrase => Seal::Passphrase(passphrase.ok_or(Error::Locked)?),
            Protection::Keyring => Seal::new_in_keyring(rng)?,
        };
        // A former home has the same database key, so it must be no easier to open.
        for former in self.former_devices().into_iter().map(|device| self.former(device)) {
            if former.key_file().exists() {
                former.store_secrets(Secrets { seal: seal.clone(), ..former.secrets()? })?;
            }
        }
        self.store_secrets(Secrets { seal, ..secrets })
    }
}

impl Seal {
    /// Puts a new random secret in the keyring, under a new name. An earlier entry is left there,
    /// since backups of this home need it.
    fn new_in_keyring(rng: &mut impl CryptoRng) -> Result<Self> {
        let entry = Salt::random(rng).to_string();
        let secret = Passphrase::from(Digest::random(rng).to_string());
        keyring_entry(&entry)?.set_password(secret.expose_secret()).map_err(keyring_failed)?;
        let read_back = keyring_entry(&entry)?.get_password().map_err(keyring_failed)?;
        if read_back != secret.expose_secret() {
            return Err(Error::Keyring("it did not keep the secret".to_owned()));
        }
        Ok(Self::Keyring { entry, secret })
    }

    fn passphrase(&self) -> Option<Passphrase> {
        if let Self::Passphrase(passphrase) = self { Some(passphrase.clone()) } else { None }
    }
}

impl Secrets {
    fn parse(plain: &[u8], seal: Seal) -> Option<Self> {
        let lines = str::from_utf8(plain).ok()?.lines().map(str::trim);
        let database =
            lines.clone().find_map(|line| line.strip_prefix(DATABASE_KEY))?.parse().ok()?;
        let keys =
            lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(DeviceKey::parse);
        Some(Self { database, keys: keys.collect::<Option<_>>()?, seal })
    }

    fn to_bytes(&self) -> Zeroizing<Vec<u8>> {
        let mut plain =
            Zeroizing::new(format!("{HEADING}{DATABASE_KEY}{}\n", self.database).into_bytes());
        for key in &self.keys {
            plain.extend_from_slice(key.to_line().as_bytes());
            plain.push(b'\n');
        }
        let encrypt = |passphrase: &Passphrase, work_factor| {
            let mut recipient = scrypt::Recipient::new(passphrase.clone());
            recipient.set_work_factor(work_factor);
            age::encrypt(&recipient, &plain).expect("encrypting into memory cannot fail")
        };
        match &self.seal {
            Seal::None => plain,
            Seal::Passphrase(passphrase) => encrypt(passphrase, WORK_FACTOR).into(),
            Seal::Keyring { entry, secret } => {
                let mut file = format!("{KEYRING_ENTRY}{entry}\n").into_bytes();
                file.extend(encrypt(secret, KEYRING_WORK_FACTOR));
                file.into()
            }
        }
    }
}

//! Getting the model's files, each checked against the hash that it was published with.

use std::{
    error::Error as _,
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use data_encoding::HEXLOWER;
use meshnode_platform::http;
use sha2::{Digest, Sha256};

use crate::{Error, NAME, Result};

pub(crate) const TOKENIZER: &str = "tokenizer.json";
pub(crate) const WEIGHTS: &str = "model.safetensors";

/// One of the model's files, as it was published.
struct Published {
    name: &'static str,
    length: u64,
    sha256: &'static str,
}

const FILES: [Published; 2] = [
    Published {
        name: TOKENIZER,
        length: 466_247,
        sha256: "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
    },
    Published {
        name: WEIGHTS,
        length: 90_868_376,
        sha256: "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
    },
];

/// The size of the whole model.
pub const BYTES: u64 = FILES[0].length + FILES[1].length;

/// The longest wait for the hub's next bytes.
const STALL: Duration = Duration::from_secs(120);

/// Where the model comes from.
#[derive(Debug, Clone)]
pub enum Origin {
    /// The base URL of Hugging Face or a mirror of it.
    Hub(String),
    /// A folder that holds its files.
    Folder(PathBuf),
}

impl Origin {
    /// What to call `file` in a message, and its bytes.
    fn open(&self, file: &str) -> Result<(String, Box<dyn Read>)> {
        match self {
            Self::Folder(folder) => {
                let path = folder.join(file);
                let bytes = File::open(&path).map_err(|error| Error::Io(path.clone(), error))?;
                Ok((path.display().to_string(), Box::new(bytes)))
            }
            Self::Hub(base) => {
                let url = format!("{}/{NAME}/resolve/main/{file}", base.trim_end_matches('/'));
                let client = http::client(http::Options {
                    use_proxy: true,
                    follow_redirects: true,
                    timeout: Some(STALL),
                    ..http::Options::default()
                });
                match client.and_then(|client| client.get(&url).send()?.error_for_status()) {
                    Ok(response) => Ok((url, Box::new(response))),
                    Err(error) => {
                        let error = error.without_url();
                        let causes = std::iter::successors(error.source(), |&cause| cause.source());
                        let why = causes.last().map_or(error.to_string(), ToString::to_string);
                        Err(Error::Download(url, why))
                    }
                }
            }
        }
    }
}

/// Whether `folder` has the model. A file gets its name only once it has been checked.
pub fn is_fetched(folder: &Path) -> bool {
    FILES.iter().all(|file| folder.join(file.name).is_file())
}

/// Brings the model into `folder`, and says whether anything was missing or wrong there.
/// `progress` is told how many of [`BYTES`] are in place.
pub fn fetch(origin: &Origin, folder: &Path, mut progress: impl FnMut(u64)) -> Result<bool> {
    let failed = |error| Error::Io(folder.to_owned(), error);
    fs::create_dir_all(folder).map_err(failed)?;
    let mut done = 0;
    let mut changed = false;
    for Published { name, length, sha256 } in FILES {
        let path = folder.join(name);
        let held = File::open(&path).and_then(|file| copy(file, io::sink(), |_| {}));
        if !held.is_ok_and(|held| held == sha256) {
            let (source, bytes) = origin.open(name)?;
            let mut file = tempfile::NamedTempFile::new_in(folder).map_err(failed)?;
            // One byte more than is due is enough to tell that a file is too long.
            match copy(bytes.take(length + 1), &mut file, |read| progress(done + read)) {
                Ok(got) if got == sha256 => {}
                Ok(_) => return Err(Error::WrongFile(source)),
                // An error with a code from the system is taken for the disk's.
                Err(error) if error.raw_os_error().is_some() => return Err(failed(error)),
                Err(error) => return Err(Error::Download(source, error.to_string())),
            }
            file.as_file().sync_all().map_err(failed)?;
            file.persist(path).map_err(|error| failed(error.error))?;
            changed = true;
        }
        done += length;
    }
    Ok(changed)
}

/// Copies `from` to `to`, and returns its SHA-256.
fn copy(
    mut from: impl Read,
    mut to: impl Write,
    mut progress: impl FnMut(u64),
) -> io::Result<String> {
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 1 << 16];
    let mut copied = 0;
    loop {
        let length = from.read(&mut buffer)?;
        if length == 0 {
            return Ok(HEXLOWER.encode(&hasher.finalize()));
        }
        hasher.update(&buffer[..length]);
        to.write_all(&buffer[..length])?;
        copied += length as u64;
        progress(copied);
    }
}

//! Reading and writing the files that proofs are exported to.

use std::{
    fs::File,
    io::{Read, Write},
    path::{Path, PathBuf},
};

use meshnode_error::{Class, Explain, Result};
use meshnode_identity::vector::proof::StepProof;
use meshnode_platform::file;
use meshnode_proto::{MAX_PROOF_BYTES, Proof};
use meshnode_store::Error as StoreError;

/// Why a proof cannot be exported.
#[derive(Debug, thiserror::Error)]
pub enum ProofFileError {
    /// The file exists, and holds something other than a proof.
    #[error("{0} already exists, and is not a proof")]
    WouldOverwrite(PathBuf),
}

impl Explain for ProofFileError {
    fn class(&self) -> Class {
        Class::Refused
    }

    fn hint(&self) -> Option<String> {
        Some("choose another name".to_owned())
    }
}

/// Writes `proof` to `path`, replacing nothing but an empty file or an earlier proof.
pub fn write_proof(path: &Path, proof: &[u8]) -> Result<()> {
    let has_content = path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0);
    if has_content && !is_proof(&read_proof(path)?) {
        return Err(ProofFileError::WouldOverwrite(path.to_owned()).into());
    }
    let opened = file::private_options().write(true).create(true).truncate(true).open(path);
    opened.and_then(|mut file| file.write_all(proof)).map_err(StoreError::at(path))?;
    Ok(())
}

/// Reads the file at `path`, up to the size of the largest proof.
pub(super) fn read_proof(path: &Path) -> Result<Vec<u8>> {
    let file = File::open(path).map_err(StoreError::at(path))?;
    let mut bytes = Vec::new();
    // What is cut off at the limit cannot decode, so it fails like any other bad file.
    file.take(MAX_PROOF_BYTES as u64).read_to_end(&mut bytes).map_err(StoreError::at(path))?;
    Ok(bytes)
}

fn is_proof(bytes: &[u8]) -> bool {
    Proof::from_bytes(bytes).is_ok() || StepProof::from_bytes(bytes).is_some()
}

#[test]
fn a_file_that_is_no_proof_is_not_overwritten() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("notes");
    std::fs::write(&path, "").unwrap();
    write_proof(&path, b"some notes").unwrap();

    let error = write_proof(&path, b"other bytes").unwrap_err();
    assert!(matches!(error.find(), Some(ProofFileError::WouldOverwrite(_))));
    assert_eq!(read_proof(&path).unwrap(), b"some notes");
}

//! Keeping vaults for other members.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::Path,
    time::Duration,
};

use futures::AsyncWriteExt;
use libp2p::Stream;
use meshnode_proto::DeviceId;
use meshnode_store::Error as StoreError;
use serde::{Deserialize, Serialize};

use super::{Transfer, frames, pool::Pool};
use crate::{Error, Folder, Result, folder::subfolder};

const CHUNK_BYTES: usize = 256 << 10;
/// The longest wait for one frame to arrive or leave.
const STALL: Duration = Duration::from_secs(120);
const MAX_ASK_BYTES: usize = 16;
const MAX_VERDICT_BYTES: usize = 4096;

/// The first frame of a transfer. See [`Transfer`].
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Ask {
    Put,
    Get(usize),
}

/// Sends a file as frames, and then an empty frame that ends it.
async fn send_file(stream: &mut Stream, path: &Path) -> Result<()> {
    let mut file = File::open(path).map_err(StoreError::at(path))?;
    let mut chunk = vec![0; CHUNK_BYTES];
    loop {
        let length = file.read(&mut chunk).map_err(StoreError::at(path))?;
        frames::within(STALL, frames::write(stream, &chunk[..length])).await?;
        if length == 0 {
            return Ok(());
        }
    }
}

async fn receive_file(stream: &mut Stream, path: &Path) -> Result<()> {
    let mut file = File::create(path).map_err(StoreError::at(path))?;
    loop {
        match frames::within(STALL, frames::read(stream, CHUNK_BYTES)).await? {
            None => return Err(io::Error::other("the other device hung up").into()),
            Some(chunk) if chunk.is_empty() => return Ok(()),
            Some(chunk) => file.write_all(&chunk).map_err(StoreError::at(path))?,
        }
    }
}

/// Reads the keeper's verdict, which is nothing on success, and otherwise what went wrong.
async fn verdict(stream: &mut Stream) -> Result<()> {
    let problem: Option<String> =
        frames::within(STALL, frames::receive(stream, MAX_VERDICT_BYTES)).await?;
    match problem {
        None => Ok(()),
        Some(problem) => Err(Error::Network(problem)),
    }
}

/// Runs a transfer from the side that asked for it.
pub(super) async fn ask(mut stream: Stream, transfer: Transfer) -> Result<()> {
    match transfer {
        Transfer::Put(path) => {
            frames::send(&mut stream, &Ask::Put).await?;
            send_file(&mut stream, &path).await?;
            verdict(&mut stream).await
        }
        Transfer::Get(path, skip) => {
            frames::send(&mut stream, &Ask::Get(skip)).await?;
            verdict(&mut stream).await?;
            receive_file(&mut stream, &path).await
        }
    }
}

/// Runs a transfer from the side that keeps the vaults, `keep` of them for each member.
pub(super) async fn serve(
    mut stream: Stream,
    member: DeviceId,
    keep: usize,
    pool: Pool,
) -> Result<()> {
    let kept = Folder::kept_vaults(pool.home())?;
    match frames::within(STALL, frames::receive(&mut stream, MAX_ASK_BYTES)).await? {
        Ask::Put => {
            let file = kept.temporary(member)?;
            receive_file(&mut stream, &file).await?;
            let shelved = pool.run(move |store| kept.shelve(store, file, member, keep)).await;
            let problem = shelved.err().map(|error| error.to_string());
            frames::send(&mut stream, &problem).await?;
        }
        Ask::Get(skip) => {
            let mut vaults = kept.vaults()?;
            let membership = pool.membership();
            let is_from_member = |file: &Path| {
                let directory = file.with_file_name("");
                membership.members().any(|member| directory.ends_with(subfolder(member.id)))
            };
            // Any member's vault is preferred to a removed device's.
            vaults.sort_by_key(|vault| (is_from_member(&vault.file), vault.modified));
            let chosen = vaults.into_iter().rev().nth(skip);
            let problem = chosen.is_none().then_some("that device keeps no vault yet");
            frames::send(&mut stream, &problem).await?;
            if let Some(vault) = chosen {
                send_file(&mut stream, &vault.file).await?;
            }
        }
    }
    Ok(stream.close().await?)
}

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
const STALL: Duration = Duration::from_secs(120);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Ask {
    Put,
    Get(usize),
}

/// A file goes as frames, and an empty one ends it.
async fn send_file(stream: &mut Stream, path: &Path) -> Result<()> {
    let (mut file, mut chunk) =
        (File::open(path).map_err(StoreError::at(path))?, vec![0; CHUNK_BYTES]);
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

/// The keeper's word: nothing, or what went wrong.
async fn verdict(stream: &mut Stream) -> Result<()> {
    let problem: Option<String> = frames::within(STALL, frames::receive(stream, 4096)).await?;
    problem.map_or(Ok(()), |problem| Err(Error::Network(problem)))
}

pub(super) async fn ask(mut stream: Stream, transfer: Transfer) -> Result<()> {
    match transfer {
        Transfer::Put(path) => {
            frames::send(&mut stream, &Ask::Put).await?;
            send_file(&mut stream, &path).await?;
            verdict(&mut stream).await
        }
        Transfer::Get(path, age) => {
            frames::send(&mut stream, &Ask::Get(age)).await?;
            verdict(&mut stream).await?;
            receive_file(&mut stream, &path).await
        }
    }
}

pub(super) async fn serve(
    mut stream: Stream,
    member: DeviceId,
    keep: usize,
    pool: Pool,
) -> Result<()> {
    let shelf = Folder::kept_vaults(pool.home())?;
    match frames::within(STALL, frames::receive(&mut stream, 16)).await? {
        Ask::Put => {
            let file = shelf.temporary(member)?;
            receive_file(&mut stream, &file).await?;
            let shelved = pool.run(move |store| shelf.shelve(store, file, member, keep)).await;
            frames::send(&mut stream, &shelved.err().map(|error| error.to_string())).await?;
        }
        Ask::Get(age) => {
            let (mut vaults, membership) = (shelf.vaults()?, pool.membership());
            let is_members = |file: &Path| {
                membership.members().any(|m| file.with_file_name("").ends_with(subfolder(m.id)))
            };
            vaults.sort_by_key(|vault| (is_members(&vault.file), vault.modified));
            let newest = vaults.into_iter().rev().nth(age);
            frames::send(
                &mut stream,
                &newest.is_none().then_some("that device keeps no vault yet"),
            )
            .await?;
            if let Some(vault) = newest {
                send_file(&mut stream, &vault.file).await?;
            }
        }
    }
    Ok(stream.close().await?)
}

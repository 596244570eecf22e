//! Frames on a stream: a four-byte length, and that many bytes.

use std::{io, time::Duration};

use futures::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use meshnode_proto::cbor;
use serde::{Serialize, de::DeserializeOwned};

/// Gives up on a peer that takes longer than `limit`.
pub(super) async fn within<T, E: From<io::Error>>(
    limit: Duration,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    tokio::time::timeout(limit, work)
        .await
        .map_err(|_| io::Error::other("the other device stopped answering"))?
}

/// The next frame, or `None` if the peer has closed its side.
pub(super) async fn read(
    stream: &mut (impl AsyncRead + Unpin),
    limit: usize,
) -> io::Result<Option<Vec<u8>>> {
    let mut length = [0; 4];
    // The first byte is read alone, to tell a clean close from a frame that is cut short.
    if stream.read(&mut length[..1]).await? == 0 {
        return Ok(None);
    }
    stream.read_exact(&mut length[1..]).await?;
    let length = u32::from_be_bytes(length) as usize;
    if length > limit {
        return Err(io::Error::other("the other device sent too large a message"));
    }
    let mut bytes = vec![0; length];
    stream.read_exact(&mut bytes).await?;
    Ok(Some(bytes))
}

/// Writes one frame, and flushes it.
pub(super) async fn write(stream: &mut (impl AsyncWrite + Unpin), bytes: &[u8]) -> io::Result<()> {
    let length = u32::try_from(bytes.len()).map_err(io::Error::other)?;
    stream.write_all(&[&length.to_be_bytes(), bytes].concat()).await?;
    stream.flush().await
}

/// Reads one frame of at most `limit` bytes, and decodes it as CBOR.
pub(super) async fn receive<T: DeserializeOwned>(
    stream: &mut (impl AsyncRead + Unpin),
    limit: usize,
) -> io::Result<T> {
    let bytes = read(stream, limit)
        .await?
        .ok_or_else(|| io::Error::other("the other device gave no answer"))?;
    cbor::decode_own(&bytes).map_err(io::Error::other)
}

/// Writes `value` as one frame of CBOR.
pub(super) async fn send(
    stream: &mut (impl AsyncWrite + Unpin),
    value: &impl Serialize,
) -> io::Result<()> {
    write(stream, &cbor::encode(value)).await
}

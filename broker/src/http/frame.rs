//! A message as bytes: its length, the message without its records, their lengths, then the records.

use std::io::{self, IoSlice};

use bytes::{Buf, Bytes};
use futures_util::{Stream, StreamExt};
use serde::{Serialize, de::DeserializeOwned};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::codec::{FramedRead, LengthDelimitedCodec};

use crate::protocol::Payloads;

pub const MAX_BYTES: usize = 16 << 20;

/// The parts of a frame, without its length.
pub fn encode(mut message: impl Payloads + Serialize) -> Vec<Bytes> {
    let mut parts = vec![Bytes::new()];
    parts.extend(message.payloads().into_iter().map(std::mem::take));
    let lengths: Vec<usize> = parts[1..].iter().map(Bytes::len).collect();
    parts[0] = postcard::to_stdvec(&(message, lengths)).expect("every message can be encoded").into();
    parts
}

pub fn decode<T: Payloads + DeserializeOwned>(mut frame: Bytes) -> io::Result<T> {
    let malformed =
        |why: &dyn std::fmt::Display| io::Error::new(io::ErrorKind::InvalidData, format!("malformed message: {why}"));
    let ((mut message, lengths), rest): ((T, Vec<u32>), _) =
        postcard::take_from_bytes(&frame).map_err(|error| malformed(&error))?;
    let payloads = message.payloads();
    if payloads.len() != lengths.len() || lengths.iter().map(|&length| length as usize).sum::<usize>() != rest.len() {
        return Err(malformed(&"its records are not as long as it says"));
    }
    frame.advance(frame.len() - rest.len());
    for (payload, length) in payloads.into_iter().zip(lengths) {
        *payload = frame.split_to(length as usize);
    }
    Ok(message)
}

pub async fn write(stream: &mut (impl AsyncWrite + Unpin), message: impl Payloads + Serialize) -> io::Result<()> {
    let parts = encode(message);
    let length = (parts.iter().map(Bytes::len).sum::<usize>() as u32).to_be_bytes();
    let filled = parts.iter().filter(|part| !part.is_empty()).map(|part| IoSlice::new(part));
    let mut slices: Vec<IoSlice> = std::iter::once(IoSlice::new(&length)).chain(filled).collect();
    tokio_util::io::write_all_vectored(stream, &mut slices).await
}

pub fn read<T: Payloads + DeserializeOwned>(
    stream: impl AsyncRead + Unpin,
) -> impl Stream<Item = io::Result<T>> + Unpin {
    let codec = LengthDelimitedCodec::builder().max_frame_length(MAX_BYTES).new_codec();
    FramedRead::with_capacity(stream, codec, 64 << 10).map(|frame| decode(frame?.freeze()))
}

//! Kafka's framing: requests on a connection, and record batches in a fetch or a file.

use std::{cell::RefCell, collections::BTreeMap, net::SocketAddr};

use anyhow::{Context, Result, ensure};
use bytes::{Buf, BufMut, Bytes, BytesMut};
use kafka_protocol::{
    messages::{RequestHeader, ResponseHeader},
    protocol::{Decodable, Encodable, HeaderVersion, Request},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::node::{Node, Peer};

/// Our own connections to the nodes, which pass through no relay.
pub struct Wire {
    addresses: BTreeMap<Node, SocketAddr>,
    /// A call takes its connection out, so one that is dropped midway leaves no half-read answer.
    idle: RefCell<BTreeMap<Node, TcpStream>>,
}

impl Wire {
    pub fn new(addresses: BTreeMap<Node, SocketAddr>) -> Wire {
        Wire { addresses, idle: RefCell::default() }
    }

    pub async fn call<R: Request>(&self, node: Node, version: i16, request: &R) -> Result<R::Response> {
        let mut frame = BytesMut::zeroed(4);
        let header = RequestHeader::default().with_request_api_key(R::KEY).with_request_api_version(version);
        header.with_client_id(Some("chaos".into())).encode(&mut frame, R::header_version(version))?;
        request.encode(&mut frame, version)?;
        let length = frame.len() as u32 - 4;
        (&mut frame[..4]).put_u32(length);

        let mut answer = self.exchange(node, &frame).await.with_context(|| format!("no answer from {node}"))?;
        ResponseHeader::decode(&mut answer, R::Response::header_version(version))?;
        R::Response::decode(&mut answer, version)
    }

    async fn exchange(&self, node: Node, frame: &[u8]) -> Result<Bytes> {
        // An idle connection that has something to read has been closed: its node died.
        let idle = self.idle.borrow_mut().remove(&node);
        let open = |stream: &TcpStream| {
            stream.try_read(&mut [0]).is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock)
        };
        let mut stream = match idle.filter(open) {
            Some(stream) => stream,
            None => TcpStream::connect(self.addresses[&node]).await?,
        };
        stream.set_nodelay(true)?;
        stream.write_all(frame).await?;
        let length = stream.read_u32().await?;
        ensure!(length < 1 << 30, "an answer of {length} bytes");
        let mut answer = vec![0; length as usize];
        stream.read_exact(&mut answer).await?;
        self.idle.borrow_mut().insert(node, stream);
        Ok(answer.into())
    }
}

/// Tells who opened a connection from the client id in its first request.
pub fn identify(opening: &[u8]) -> Option<Peer> {
    // The id follows the frame's length, the API key, its version and the correlation id.
    let mut rest = opening.get(12..)?;
    let length = rest.try_get_i16().ok()?.max(0);
    let id = rest.get(..length as usize)?;
    let node = match (id.strip_prefix(b"broker-"), id.strip_prefix(b"raft-client-").unwrap_or(id)) {
        (Some([digit @ b'0'..=b'9', b'-', ..]), _) | (_, [digit @ b'0'..=b'9']) => Node::new(digit - b'0'),
        _ => return Some(Peer::Clients),
    };
    Some(Peer::Node(node))
}

/// Where a record batch stands in its log, from the first [`Extent::HEADER`] bytes of it.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub first: u64,
    /// The offset after its last record.
    pub end: u64,
    pub size: usize,
}

impl Extent {
    pub const HEADER: usize = 27;

    pub fn of(batch: &[u8]) -> Option<Extent> {
        let header = batch.get(..Extent::HEADER)?;
        let (first, length, last) = ((&header[..]).get_u64(), (&header[8..]).get_u32(), (&header[23..]).get_u32());
        Some(Extent { first, end: first.checked_add(u64::from(last) + 1)?, size: 12 + length as usize })
    }
}

/// Takes the first batch off `bytes`, if the whole of it is there.
pub fn take_batch(bytes: &mut Bytes) -> Option<(Extent, Bytes)> {
    let extent = Extent::of(bytes).filter(|extent| extent.size <= bytes.len())?;
    Some((extent, bytes.split_to(extent.size)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn opening(client_id: &str) -> Vec<u8> {
        [&[0; 12][..], &(client_id.len() as i16).to_be_bytes(), client_id.as_bytes()].concat()
    }

    #[test]
    fn a_broker_is_known_by_each_of_its_client_ids() {
        for id in ["broker-2-fetcher-0", "raft-client-2", "2"] {
            let opening = opening(id);
            assert_eq!(identify(&opening), Some(Peer::Node(Node::new(2))));
            assert!((0..opening.len()).all(|length| identify(&opening[..length]).is_none()));
        }
        for id in ["rdkafka", "", "22", "broker-app", "producer-2"] {
            assert_eq!(identify(&opening(id)), Some(Peer::Clients));
        }
    }
}

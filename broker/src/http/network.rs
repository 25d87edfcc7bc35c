//! The calling side of HTTP.

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use reqwest::{StatusCode, Upgraded, header};

use super::frame;
use crate::{
    ids::NodeId,
    protocol::{Request, Response},
};

/// Names the node that opens a stream, so that a relay can tell whose link it carries. Clients leave it out.
pub const SENDER_HEADER: &str = "chaos-node";
pub(super) const STREAM_PROTOCOL: &str = "chaos";

#[derive(Clone)]
pub struct Network {
    http: reqwest::Client,
    me: Option<NodeId>,
    /// By node id.
    ports: Arc<[u16]>,
}

impl Network {
    /// Nothing here times out or is retried: that is up to the caller.
    pub fn new(me: Option<NodeId>, ports: &[u16]) -> Result<Network> {
        let http = reqwest::Client::builder().no_proxy().retry(reqwest::retry::never()).build()?;
        Ok(Network { http, me, ports: ports.into() })
    }

    pub async fn call(&self, node: NodeId, request: Request) -> Result<Response> {
        let response = self.http.post(self.url(node, "call")?).body(frame::encode(request).concat()).send().await?;
        Ok(frame::decode(response.error_for_status()?.bytes().await?)?)
    }

    pub(super) async fn open_stream(&self, node: NodeId) -> Result<Upgraded> {
        let mut request = self.http.get(self.url(node, "stream")?);
        request = request.header(header::CONNECTION, "upgrade").header(header::UPGRADE, STREAM_PROTOCOL);
        if let Some(me) = self.me {
            request = request.header(SENDER_HEADER, me.index());
        }
        let response = request.send().await?;
        ensure!(response.status() == StatusCode::SWITCHING_PROTOCOLS, "{node} answered {}", response.status());
        Ok(response.upgrade().await?)
    }

    fn url(&self, node: NodeId, path: &str) -> Result<String> {
        let port = *self.ports.get(node.index()).with_context(|| format!("{node} is not in this cluster"))?;
        Ok(format!("http://{}/{path}", SocketAddr::from((Ipv4Addr::LOCALHOST, port))))
    }
}

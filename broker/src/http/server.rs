//! The listening side of HTTP, on loopback only.

use std::{io, net::Ipv4Addr, time::Duration};

use axum::{
    Router,
    extract::{DefaultBodyLimit, State},
    http::{StatusCode, header},
    response::IntoResponse,
    routing::{get, post},
};
use bytes::Bytes;
use futures_util::StreamExt;
use hyper::{server::conn::http1, upgrade::OnUpgrade};
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use tokio::net::TcpSocket;

use super::{
    Handle, frame,
    json::{self, Refusal},
    network::STREAM_PROTOCOL,
};
use crate::protocol::Response;

/// A port that is ours, and refuses connections until the machine is ready for them.
pub struct Server(TcpSocket);

impl Server {
    pub fn bind(port: u16) -> io::Result<Server> {
        let socket = TcpSocket::new_v4()?;
        socket.set_reuseaddr(true)?;
        socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
        Ok(Server(socket))
    }

    pub(super) fn listen(self, machine: Handle) -> io::Result<impl Future<Output = ()> + use<>> {
        let listener = self.0.listen(1024)?;
        let routes = Router::new()
            .route("/call", post(call).layer(DefaultBodyLimit::max(frame::MAX_BYTES)))
            .route("/stream", get(stream))
            .merge(json::routes())
            .with_state(machine);
        Ok(async move {
            loop {
                let Ok((socket, _)) = listener.accept().await else {
                    // Most likely out of file descriptors, which only time can cure.
                    tokio::time::sleep(Duration::from_millis(10)).await;
                    continue;
                };
                _ = socket.set_nodelay(true);
                let service = TowerToHyperService::new(routes.clone());
                // Without `half_close`, a whole request is dropped if its client has closed meanwhile.
                let connection = http1::Builder::new().half_close(true).serve_connection(TokioIo::new(socket), service);
                tokio::spawn(connection.with_upgrades());
            }
        })
    }
}

async fn call(State(machine): State<Handle>, body: Bytes) -> Result<Vec<u8>, Refusal> {
    let request = frame::decode(body).map_err(Refusal::bad_request)?;
    Ok(frame::encode(json::ask(&machine, request).await?).concat())
}

async fn stream(
    State(machine): State<Handle>,
    mut request: axum::extract::Request,
) -> Result<impl IntoResponse, Refusal> {
    if request.headers().get(header::UPGRADE).is_none_or(|protocol| protocol != STREAM_PROTOCOL) {
        return Err(Refusal::bad_request("/stream is for chaos's own clients: try /cluster or /partitions/0"));
    }
    tokio::spawn(serve_stream(hyper::upgrade::on(&mut request), machine));
    Ok((StatusCode::SWITCHING_PROTOCOLS, [(header::CONNECTION, "upgrade"), (header::UPGRADE, STREAM_PROTOCOL)]))
}

/// Like Kafka, it takes up a connection's next request only when the last one has been answered.
async fn serve_stream(upgrade: OnUpgrade, machine: Handle) -> Option<()> {
    let (reader, mut writer) = tokio::io::split(TokioIo::new(upgrade.await.ok()?));
    let mut requests = frame::read(reader);
    loop {
        match machine.serve(requests.next().await?.ok()?).await? {
            Response::Silence => {}
            response => frame::write(&mut writer, response).await.ok()?,
        }
    }
}

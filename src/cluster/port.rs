//! A loopback port that stays ours while its listener comes and goes.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use tokio::net::{TcpListener, TcpSocket};

/// Bound but not listening: the kernel gives it to nobody else, and refuses connections to it
/// until someone binds it with `SO_REUSEADDR` and listens, as Rust and Java do by default.
pub struct Port {
    pub address: SocketAddr,
    _held: TcpSocket,
}

impl Port {
    pub fn reserve() -> io::Result<Port> {
        let held = bind((Ipv4Addr::LOCALHOST, 0).into())?;
        Ok(Port { address: held.local_addr()?, _held: held })
    }

    pub async fn listen(&self) -> io::Result<TcpListener> {
        let listen = || bind(self.address)?.listen(1024);
        // Between its fork and its exec, another run's child holds a copy of our last listener.
        for _ in 0..1000 {
            match listen() {
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => {
                    tokio::time::sleep(Duration::from_millis(2)).await;
                }
                result => return result,
            }
        }
        listen()
    }
}

fn bind(address: SocketAddr) -> io::Result<TcpSocket> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    // BSD kernels want this as well before a second socket may bind the same address.
    socket.set_reuseport(cfg!(not(target_os = "linux")))?;
    socket.bind(address)?;
    Ok(socket)
}

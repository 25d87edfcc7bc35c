//! Link faults, seen from both ends of real sockets. The test plays b1, and calls it as b2.

use std::{io::ErrorKind, time::Duration};

use chaos::{
    action::{Action, Flow},
    cluster::addresses::Addresses,
    history::Journal,
    node::{Node, Peer},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    time::{Instant, timeout},
};

use crate::process::in_a_run;

struct Pair {
    addresses: Addresses,
    b1: TcpListener,
}

fn flow(from: u8, to: u8) -> Flow {
    (Peer::Node(Node::new(from)), Peer::Node(Node::new(to)))
}

impl Pair {
    async fn new(journal: &Journal) -> Pair {
        let identify = |bytes: &[u8]| bytes.get(1).map(|&id| Peer::Node(Node::new(id)));
        let addresses = Addresses::new(journal, (1..=3).map(Node::new), Some(identify)).unwrap();
        let b1 = TcpListener::bind(addresses.direct(Node::new(1))).await.unwrap();
        addresses.apply(&Action::Start(vec![Node::new(1)])).await.unwrap();
        Pair { addresses, b1 }
    }

    async fn apply(&self, action: Action) {
        self.addresses.apply(&action).await.unwrap();
    }

    async fn dial(&self, source: u8) -> TcpStream {
        let mut caller = TcpStream::connect(self.addresses.advertised(Node::new(1))).await.unwrap();
        caller.set_nodelay(true).unwrap();
        for byte in [0, source] {
            caller.write_u8(byte).await.unwrap();
            tokio::task::yield_now().await;
        }
        caller
    }

    /// The caller's end, and b1's.
    async fn connect(&self, source: u8) -> (TcpStream, TcpStream) {
        let caller = self.dial(source).await;
        let (mut callee, _) = self.b1.accept().await.unwrap();
        assert_eq!(callee.read_u16().await.unwrap(), u16::from(source));
        (caller, callee)
    }
}

async fn passes(from: &mut TcpStream, to: &mut TcpStream) {
    from.write_u8(7).await.unwrap();
    assert_eq!(to.read_u8().await.unwrap(), 7);
}

async fn stays_silent(socket: &mut TcpStream) {
    assert!(timeout(Duration::from_millis(50), socket.read(&mut [0])).await.is_err());
}

async fn rest(socket: &mut TcpStream) -> Vec<u8> {
    let mut bytes = Vec::new();
    let _ = socket.read_to_end(&mut bytes).await;
    bytes
}

#[test]
fn a_one_way_cut_holds_bytes_and_their_end_until_heal() {
    in_a_run(async |journal| {
        let pair = Pair::new(&journal).await;
        let (mut b2, mut b1) = pair.connect(2).await;
        pair.apply(Action::Cut(vec![flow(2, 1)])).await;
        b2.write_all(b"held").await.unwrap();
        b2.shutdown().await.unwrap();
        passes(&mut b1, &mut b2).await;
        let (mut b3, mut b1_for_b3) = pair.connect(3).await;
        passes(&mut b3, &mut b1_for_b3).await;
        stays_silent(&mut b1).await;
        pair.apply(Action::Heal).await;
        assert_eq!(rest(&mut b1).await, b"held");
    });
}

#[test]
fn a_connection_opened_during_a_cut_never_arrives() {
    in_a_run(async |journal| {
        let pair = Pair::new(&journal).await;
        pair.apply(Action::Cut(vec![flow(1, 2)])).await;
        let mut b2 = pair.dial(2).await;
        stays_silent(&mut b2).await;
        pair.apply(Action::Heal).await;
        assert_eq!(rest(&mut b2).await, b"");
        pair.connect(3).await;
    });
}

#[test]
fn a_death_drops_held_bytes_and_is_not_seen_across_the_cut() {
    in_a_run(async |journal| {
        let pair = Pair::new(&journal).await;
        let (mut b2, mut b1) = pair.connect(2).await;
        pair.apply(Action::Cut(vec![flow(1, 2), flow(2, 1)])).await;
        b1.write_all(b"last words").await.unwrap();
        drop(b1);
        pair.apply(Action::Kill(vec![Node::new(1)])).await;
        stays_silent(&mut b2).await;
        pair.apply(Action::Heal).await;
        assert_eq!(rest(&mut b2).await, b"");
    });
}

#[test]
fn a_dead_node_refuses_connections_and_comes_back_on_the_same_port() {
    in_a_run(async |journal| {
        let pair = Pair::new(&journal).await;
        for address in [pair.addresses.direct(Node::new(2)), pair.addresses.advertised(Node::new(2))] {
            assert_eq!(TcpStream::connect(address).await.unwrap_err().kind(), ErrorKind::ConnectionRefused);
        }
        pair.apply(Action::Kill(vec![Node::new(1)])).await;
        // Another test's child may hold a copy of the listener until its exec.
        while TcpStream::connect(pair.addresses.advertised(Node::new(1))).await.is_ok() {}
        pair.apply(Action::Start(vec![Node::new(1)])).await;
        pair.connect(2).await;
    });
}

#[test]
fn a_reset_closes_both_ends_and_drops_held_bytes() {
    in_a_run(async |journal| {
        let pair = Pair::new(&journal).await;
        let (mut b2, mut b1) = pair.connect(2).await;
        let (mut b3, mut b1_for_b3) = pair.connect(3).await;
        pair.apply(Action::Cut(vec![flow(1, 2)])).await;
        b1.write_all(b"answer").await.unwrap();
        pair.apply(Action::Reset(vec![flow(1, 2)])).await;
        assert_eq!((rest(&mut b1).await, rest(&mut b2).await), (vec![], vec![]));
        passes(&mut b3, &mut b1_for_b3).await;
    });
}

#[test]
fn a_delay_adds_latency_once_and_heal_ends_it() {
    in_a_run(async |journal| {
        let pair = Pair::new(&journal).await;
        let (mut b2, mut b1) = pair.connect(2).await;
        pair.apply(Action::Delay { flows: vec![flow(2, 1)], by_us: 200_000 }).await;
        // Delayed one after another, these 256 chunks would outlast the test's bound.
        let (sent, mut received, began) = (vec![1; 16 << 20], vec![0; 16 << 20], Instant::now());
        tokio::try_join!(b2.write_all(&sent), b1.read_exact(&mut received)).unwrap();
        assert!(sent == received && began.elapsed() >= Duration::from_millis(200));

        pair.apply(Action::Delay { flows: vec![flow(2, 1)], by_us: 600_000_000 }).await;
        b2.write_u8(9).await.unwrap();
        stays_silent(&mut b1).await;
        pair.apply(Action::Heal).await;
        assert_eq!(b1.read_u8().await.unwrap(), 9);
    });
}

#[test]
fn a_cut_holds_only_so_much() {
    in_a_run(async |journal| {
        let pair = Pair::new(&journal).await;
        let (mut b2, _b1) = pair.connect(2).await;
        pair.apply(Action::Cut(vec![flow(2, 1)])).await;
        let (megabyte, mut taken) = (vec![0; 1 << 20], 0);
        while timeout(Duration::from_millis(200), b2.write_all(&megabyte)).await.is_ok() {
            taken += 1;
            assert!(taken < 128, "the relay never pushed back");
        }
    });
}

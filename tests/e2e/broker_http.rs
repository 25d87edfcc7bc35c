//! `chaos-broker` on its own, as a person with `curl` meets it.

use std::{
    net::{Ipv4Addr, SocketAddr},
    process::{Child, Command, Stdio},
    time::Duration,
};

use reqwest::Method;
use serde_json::{Value, json};
use tokio::net::TcpSocket;

use crate::support::{PATIENCE, Sandbox};

/// A controller and two brokers.
struct Cluster {
    nodes: Vec<Child>,
    /// Bound and not listening, which keeps other tests off these ports.
    ports: Vec<TcpSocket>,
    _data: Sandbox,
}

impl Cluster {
    async fn start() -> Cluster {
        let reserve = |_| {
            let socket = TcpSocket::new_v4().unwrap();
            socket.set_reuseaddr(true).unwrap();
            socket.bind(SocketAddr::from((Ipv4Addr::LOCALHOST, 0))).unwrap();
            socket
        };
        let (ports, data): (Vec<_>, _) = ((0..3).map(reserve).collect(), Sandbox::new());
        let list: Vec<_> = ports.iter().map(|port| port.local_addr().unwrap().port().to_string()).collect();
        let start = |node| {
            let mut command = Command::new(env!("CARGO_BIN_EXE_chaos-broker"));
            command.args([node, "--ports", &list.join(","), "--set", "broker.session.timeout.ms=60000", "--data"]);
            command.arg(data.path(node)).stderr(Stdio::null()).spawn().unwrap()
        };
        let cluster = Cluster { nodes: ["controller", "b1", "b2"].map(start).into(), ports, _data: data };
        let ready = async {
            for node in [1, 2] {
                while cluster
                    .try_ask(node, Method::GET, "/partitions/0", "")
                    .await
                    .is_none_or(|(_, state)| state["leader"] != "b1")
                {
                    tokio::time::sleep(Duration::from_millis(5)).await;
                }
            }
        };
        tokio::time::timeout(PATIENCE, ready).await.unwrap();
        cluster
    }

    async fn try_ask(&self, node: usize, method: Method, path: &str, body: &str) -> Option<(u16, Value)> {
        let url = format!("http://{}{path}", self.ports[node].local_addr().unwrap());
        let client = reqwest::Client::builder().no_proxy().timeout(PATIENCE).build().unwrap();
        let response = client.request(method, url).body(body.to_owned()).send().await.ok()?;
        let (status, text) = (response.status().as_u16(), response.text().await.ok()?);
        Some((status, serde_json::from_str(&text).unwrap_or(json!({"reason": text}))))
    }

    async fn ask(&self, node: usize, method: Method, path: &str, body: &str) -> (u16, Value) {
        self.try_ask(node, method, path, body).await.expect("an answer")
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for node in &mut self.nodes {
            _ = node.kill().and_then(|()| node.wait());
        }
    }
}

#[tokio::test]
async fn records_go_in_and_come_out_as_json() {
    let cluster = Cluster::start().await;
    let written = cluster.ask(1, Method::POST, "/partitions/0/records", r#"{"records": ["a", "é"]}"#).await;
    assert_eq!(written, (200, json!({"count": 2, "offset": 0, "leader_epoch": 0})));

    let from_follower = cluster.ask(2, Method::GET, "/partitions/0/records?offset=1&wait_ms=30000", "").await;
    assert_eq!(from_follower, (200, json!({"high_watermark": 2, "records": [{"offset": 1, "value": "é"}]})));

    let (_, state) = cluster.ask(1, Method::GET, "/partitions/0", "").await;
    assert_eq!([&state["isr"], &state["osr"], &state["log_end"]], [&json!(["b1", "b2"]), &json!([]), &json!(2)]);
    assert_eq!(cluster.ask(0, Method::GET, "/cluster", "").await.1["partitions"][0]["leader"], "b1");
}

#[tokio::test]
async fn a_bad_request_gets_a_reason_and_harms_nothing() {
    let cluster = Cluster::start().await;
    let (records, one) = ("/partitions/0/records", r#"{"records": ["x"]}"#);
    let just_too_much = "x".repeat((2 << 20) + 1);
    for (node, method, path, body, status, reason) in [
        (1, Method::POST, records, "{", 400, "line 1"),
        (1, Method::POST, records, r#"{"records": []}"#, 400, "no records"),
        (1, Method::POST, records, r#"{"records": ["x"], "acks": 2}"#, 400, "acks must be"),
        (1, Method::POST, records, r#"{"records": ["x"], "ack": 1}"#, 400, "unknown field"),
        (1, Method::POST, records, &just_too_much, 413, "at most"),
        (1, Method::POST, "/partitions/7/records", one, 404, "no such partition"),
        (2, Method::POST, records, one, 421, "names the leader"),
        (0, Method::POST, records, one, 400, "ask a broker"),
        (1, Method::GET, "/partitions/0/records?offset=9", "", 416, "past the end"),
        (1, Method::GET, "/partitions/0/records?offset=-1", "", 400, "offset"),
        (1, Method::GET, "/partitions/first", "", 400, "first"),
        (1, Method::DELETE, records, "", 405, "GET /cluster"),
        (1, Method::GET, "/", "", 404, "GET /cluster"),
        (1, Method::POST, "/call", "junk", 400, "malformed"),
        (1, Method::GET, "/stream", "", 400, "own clients"),
    ] {
        let answer = cluster.ask(node, method, path, body).await;
        assert!(answer.0 == status && answer.1["reason"].as_str().unwrap().contains(reason), "{path}: {answer:?}");
    }
    assert_eq!(cluster.ask(1, Method::POST, records, one).await.1["offset"], 0);
}

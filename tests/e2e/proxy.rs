//! A proxy in the environment never sees a cluster's traffic.

use std::{io::ErrorKind, net::TcpListener};

use crate::support::{Sandbox, finish};

fn runs_past_the_proxy(target: &str) {
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    proxy.set_nonblocking(true).unwrap();
    let address = format!("http://{}", proxy.local_addr().unwrap());

    let sandbox = Sandbox::new();
    let steps = "[{delay: {from: leader, to: followers, by: 1ms}}, {elect: preferred}, {wait: {acked: 50}}]";
    sandbox.write("p.yaml", format!("steps: {steps}"));
    let mut command = sandbox.command(&format!("run p.yaml --target {target}"));
    for name in ["http_proxy", "https_proxy", "all_proxy"] {
        command.env(name, &address).env(name.to_uppercase(), &address);
    }
    command.env_remove("no_proxy").env_remove("NO_PROXY");
    finish(command).exits(0);
    assert_eq!(proxy.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn our_brokers_ignore_a_proxy() {
    runs_past_the_proxy("local");
}

#[test]
#[ignore = "needs Java and `chaos kafka install`"]
fn kafka_ignores_a_proxy() {
    runs_past_the_proxy("kafka");
}

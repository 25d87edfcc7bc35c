//! What our producers and consumers share: settings that are read back, a log, and the ways out
//! of librdkafka's known stalls.

use std::{ffi::CString, fs::File, io::Write, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use rdkafka::{
    ClientConfig, ClientContext, client::Client, config::RDKafkaLogLevel, consumer::ConsumerContext, error::KafkaError,
};

use super::stall::Help;
use crate::{
    cluster::kafka::{TOPIC, admin::Properties, config},
    plan::settings::{Key, Settings, Side},
};

pub fn producer_config(settings: &Settings, bootstrap: &str) -> Result<ClientConfig> {
    let own = config::properties([
        // Only `batch.size` and the broker's limit bound a batch, and only the delivery timeout the queue.
        ("batch.num.messages", "1000000"),
        ("message.max.bytes", "1048576"),
        ("queue.buffering.max.messages", "0"),
    ]);
    configure(settings, bootstrap, own, Side::RdkafkaProducer)
}

pub fn consumer_config(settings: &Settings, bootstrap: &str) -> Result<ClientConfig> {
    let own = config::properties([
        // librdkafka assigns partitions only to a consumer that has one.
        ("group.id", "chaos"),
        ("enable.auto.commit", "false"),
        ("auto.offset.reset", "smallest"),
        ("socket.timeout.ms", &patience_ms(settings)),
        ("fetch.error.backoff.ms", &settings.number(Key::RetryBackoffMs).min(300_000).to_string()),
        ("fetch.queue.backoff.ms", "5"),
    ]);
    configure(settings, bootstrap, own, Side::RdkafkaConsumer)
}

/// The request timeout, within what librdkafka takes for its other timeouts.
fn patience_ms(settings: &Settings) -> String {
    settings.number(Key::RequestTimeoutMs).clamp(1000, 300_000).to_string()
}

/// Fails unless librdkafka takes every value as it is.
fn configure(settings: &Settings, bootstrap: &str, mut properties: Properties, side: Side) -> Result<ClientConfig> {
    properties.extend(config::properties([
        // With one connection, it could ask a cut-off broker for metadata, and no other, for ever.
        ("enable.sparse.connections", "false"),
        ("socket.connection.setup.timeout.ms", &patience_ms(settings)),
        ("enable.metrics.push", "false"),
    ]));
    properties.extend(config::side(settings, side));
    let mut config: ClientConfig = properties.clone().into_iter().collect();
    config.set("bootstrap.servers", bootstrap).set_log_level(RDKafkaLogLevel::Info);
    let native = config.create_native_config().context("librdkafka, the kafka target's client, refuses a setting")?;
    for (name, value) in &properties {
        let taken = native.get(name)?;
        let taken = taken.trim_end_matches('\0');
        let same = taken == value || (value == "all" && taken == "-1");
        ensure!(same, "{name} did not take effect: librdkafka has {taken}, not {value}");
    }
    Ok(config)
}

pub fn help<C: ClientContext>(client: &Client<C>, help: Help) {
    match help {
        Help::Addresses(bootstrap) => {
            let bootstrap = CString::new(bootstrap).expect("addresses hold no NUL");
            // SAFETY: the client is alive, and the call copies the string.
            unsafe { rdkafka::bindings::rd_kafka_brokers_add(client.native_ptr(), bootstrap.as_ptr()) };
        }
        // The client acts on the answer, though nobody waits for it.
        Help::Refresh => drop(client.fetch_metadata(Some(TOPIC), Duration::ZERO)),
    }
}

/// Ending a client waits for its threads, which a run has no time for.
pub fn discard(client: impl Send + 'static) {
    let _ = std::thread::Builder::new().spawn(move || drop(client));
}

#[derive(Clone)]
pub struct Log {
    pub client: String,
    pub path: PathBuf,
    pub file: Arc<File>,
}

impl Log {
    pub fn see(&self) -> String {
        format!(": see {}", self.path.display())
    }
}

impl ClientContext for Log {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        let now = jiff::Timestamp::now();
        let line = format!("{} [{}] {facility} {message}\n", now.strftime("%H:%M:%S%.3f"), self.client);
        let _ = (&*self.file).write_all(line.as_bytes());
    }

    /// Each error has been logged already.
    fn error(&self, _: KafkaError, _: &str) {}
}

impl ConsumerContext for Log {}

//! Turns the anomalies of each partition into findings.

use strum::IntoEnumIterator;

use super::{Finding, anomalies::Anomalies, ledger::Ledger};
use crate::{
    expect::Anomaly,
    history::{Entry, Header},
};

pub struct Evidence<'a> {
    pub header: &'a Header,
    pub story: &'a [Entry],
    pub samples: &'a super::timeline::Samples,
    pub legend: Option<&'a crate::history::verifiable::Legend>,
}

impl Evidence<'_> {
    pub fn findings(&self, _ledgers: &[Ledger], found: &[Anomalies]) -> Vec<Finding> {
        let _ = (self.header, self.story, self.samples, self.legend);
        let all = Anomaly::iter().flat_map(|kind| {
            (0..).zip(found).map(move |(partition, found)| Finding {
                kind,
                count: found.count(kind),
                partition,
                records: found
                    .lost
                    .iter()
                    .filter(|_| kind == Anomaly::Lost)
                    .filter_map(|ack| super::log::span(partition, &ack.run.ids()))
                    .collect(),
                offsets: Vec::new(),
                cause: "unexplained".into(),
                broker: found.lost.first().and_then(|ack| ack.broker),
                step: None,
                acked_ms: None,
                advice: None,
                explanation: format!(
                    "{} {kind}: partition {partition}, epoch {:?}.",
                    found.count(kind),
                    found.lost.first().map(|ack| ack.epoch)
                ),
            })
        });
        all.filter(|finding| finding.count > 0).collect()
    }
}

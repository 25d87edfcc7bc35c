//! The requests by which chaos itself looks at one replica, and writes a sentinel.

use std::{collections::BTreeMap, time::SystemTime};

use anyhow::{Context, Result};
use bytes::{Bytes, BytesMut};
use kafka_protocol::{
    messages::{
        BrokerId, FetchRequest, ListOffsetsRequest, ProduceRequest,
        fetch_request::{FetchPartition, FetchTopic},
        fetch_response::PartitionData,
        list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic},
        produce_request::{PartitionProduceData, TopicProduceData},
    },
    records::{Compression, Record, RecordBatchEncoder, RecordEncodeOptions, TimestampType},
};

use super::admin::{Admin, check, only, topic};
use crate::{cluster::Offsets, node::Node};

/// With this replica id, any replica answers, leader or not.
const DEBUGGING: BrokerId = BrokerId(-2);

impl Admin {
    /// The offsets of each of these replicas, in order. The broker must hold them all.
    pub async fn offsets(&self, broker: Node, partitions: &[u32]) -> Result<Vec<Offsets>> {
        let latest =
            |&partition| ListOffsetsPartition::default().with_partition_index(partition as i32).with_timestamp(-1);
        let wanted =
            ListOffsetsTopic::default().with_name(topic()).with_partitions(partitions.iter().map(latest).collect());
        let request = ListOffsetsRequest::default().with_replica_id(DEBUGGING).with_topics(vec![wanted]);
        let mut log_ends = BTreeMap::new();
        for answer in only(self.0.call(broker, 6, &request).await?.topics)?.partitions {
            check(answer.error_code, &None)?;
            log_ends.insert(answer.partition_index as u32, u64::try_from(answer.offset)?);
        }
        let fetched = self.fetch(broker, &log_ends, 1).await?;
        let offsets = partitions.iter().map(|partition| {
            let (log_end, high_watermark) = (log_ends.get(partition)?, fetched.get(partition)?.high_watermark as u64);
            // The log may have grown between the two answers, and it never ends below its watermark.
            Some(Offsets { log_end: high_watermark.max(*log_end), high_watermark })
        });
        offsets.collect::<Option<_>>().context("a partition is missing from the answer")
    }

    /// Some of a replica's batches, from the one that holds `offset` up to its high watermark.
    pub async fn read(&self, broker: Node, partition: u32, offset: u64) -> Result<Bytes> {
        let mut fetched = self.fetch(broker, &[(partition, offset)].into(), 4 << 20).await?;
        Ok(fetched.remove(&partition).and_then(|data| data.records).unwrap_or_default())
    }

    async fn fetch(&self, broker: Node, from: &BTreeMap<u32, u64>, bytes: i32) -> Result<BTreeMap<u32, PartitionData>> {
        let partitions = from.iter().map(|(&partition, &offset)| {
            let wanted = FetchPartition::default().with_partition(partition as i32);
            wanted.with_fetch_offset(offset as i64).with_partition_max_bytes(bytes)
        });
        let wanted = FetchTopic::default().with_topic(topic()).with_partitions(partitions.collect());
        let request = FetchRequest::default().with_replica_id(DEBUGGING).with_topics(vec![wanted]);
        // A follower refuses versions below 11, and those above 12 name topics by id.
        let answer = self.0.call(broker, 12, &request).await?;
        check(answer.error_code, &None)?;
        let partitions = only(answer.responses)?.partitions.into_iter();
        partitions.map(|data| check(data.error_code, &None).map(|()| (data.partition_index as u32, data))).collect()
    }

    /// Writes one record with `acks=all`, and returns its offset.
    pub async fn write(&self, leader: Node, partition: u32, value: Bytes, timeout_ms: i32) -> Result<u64> {
        let data = PartitionProduceData::default().with_index(partition as i32).with_records(Some(batch(0, [value])?));
        let data = TopicProduceData::default().with_name(topic()).with_partition_data(vec![data]);
        let request = ProduceRequest::default().with_acks(-1).with_timeout_ms(timeout_ms).with_topic_data(vec![data]);
        let answer = only(only(self.0.call(leader, 9, &request).await?.responses)?.partition_responses)?;
        check(answer.error_code, &answer.error_message)?;
        Ok(answer.base_offset.try_into()?)
    }
}

/// Encodes values as one batch, from offset `first`.
pub fn batch(first: i64, values: impl IntoIterator<Item = Bytes>) -> Result<Bytes> {
    let timestamp = SystemTime::UNIX_EPOCH.elapsed()?.as_millis() as i64;
    let records = (0..).zip(values).map(|(index, value)| Record {
        transactional: false,
        control: false,
        delete_horizon: false,
        partition_leader_epoch: -1,
        producer_id: -1,
        producer_epoch: -1,
        timestamp_type: TimestampType::Creation,
        offset: first + i64::from(index),
        sequence: index - 1,
        timestamp,
        key: None,
        value: Some(value),
        headers: Default::default(),
    });
    let (records, mut bytes) = (records.collect::<Vec<_>>(), BytesMut::new());
    RecordBatchEncoder::encode(
        &mut bytes,
        &records,
        &RecordEncodeOptions { version: 2, compression: Compression::None },
    )?;
    Ok(bytes.freeze())
}

//! The requests that chaos itself makes. Changes go to the controller, so they work with every
//! broker down.

use std::{collections::BTreeMap, time::SystemTime};

use anyhow::{Context, Result, bail};
use bytes::{Bytes, BytesMut};
use kafka_protocol::{
    ResponseError,
    messages::{
        BrokerId, CreateTopicsRequest, DescribeConfigsRequest, ElectLeadersRequest, FetchRequest,
        IncrementalAlterConfigsRequest, InitProducerIdRequest, ListOffsetsRequest, ProduceRequest, TopicName,
        create_topics_request::{CreatableReplicaAssignment, CreatableTopic, CreatableTopicConfig},
        describe_configs_request::DescribeConfigsResource,
        elect_leaders_request::TopicPartitions,
        fetch_request::{FetchPartition, FetchTopic},
        fetch_response::PartitionData,
        incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig},
        list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic},
        produce_request::{PartitionProduceData, TopicProduceData},
    },
    protocol::StrBytes,
    records::{Compression, Record, RecordBatchEncoder, RecordEncodeOptions, TimestampType},
};

use super::{TOPIC, wire::Wire};
use crate::{action::Elect, cluster::Offsets, node::Node};

pub type Properties = BTreeMap<String, String>;

/// With this replica id, any replica answers, leader or not.
const DEBUGGING: BrokerId = BrokerId(-2);
const TOPIC_RESOURCE: i8 = 2;
const NODE_RESOURCE: i8 = 4;
const TIMEOUT_MS: i32 = 30_000;

pub struct Admin(pub Wire);

impl Admin {
    /// Succeeds once the controller is active.
    pub async fn ping_controller(&self) -> Result<()> {
        self.elect(Elect::Preferred, 0).await
    }

    pub async fn create_topic(&self, assignments: &[Vec<Node>], configs: &Properties) -> Result<()> {
        let assignments = (0..).zip(assignments).map(|(partition, replicas)| {
            let ids = replicas.iter().map(|node| BrokerId(node.id().into())).collect();
            CreatableReplicaAssignment::default().with_partition_index(partition).with_broker_ids(ids)
        });
        let configs = configs
            .iter()
            .map(|(name, value)| CreatableTopicConfig::default().with_name(text(name)).with_value(Some(text(value))));
        let topic = CreatableTopic::default()
            .with_name(topic())
            .with_num_partitions(-1)
            .with_replication_factor(-1)
            .with_assignments(assignments.collect())
            .with_configs(configs.collect());
        let request = CreateTopicsRequest::default().with_topics(vec![topic]).with_timeout_ms(TIMEOUT_MS);
        let answer = only(self.0.call(Node::CONTROLLER, 7, &request).await?.topics)?;
        check(answer.error_code, &answer.error_message).context("cannot create the topic")
    }

    pub async fn alter_topic(&self, configs: &Properties) -> Result<()> {
        let configs = configs
            .iter()
            .map(|(name, value)| AlterableConfig::default().with_name(text(name)).with_value(Some(text(value))));
        let resource = AlterConfigsResource::default()
            .with_resource_type(TOPIC_RESOURCE)
            .with_resource_name(TOPIC.into())
            .with_configs(configs.collect());
        let request = IncrementalAlterConfigsRequest::default().with_resources(vec![resource]);
        let answer = only(self.0.call(Node::CONTROLLER, 1, &request).await?.responses)?;
        check(answer.error_code, &answer.error_message).context("cannot change the topic's settings")
    }

    /// The topic's settings, as this broker has them.
    pub async fn topic_settings(&self, broker: Node) -> Result<Properties> {
        self.describe(broker, TOPIC_RESOURCE, TOPIC).await
    }

    pub async fn node_settings(&self, node: Node) -> Result<Properties> {
        self.describe(node, NODE_RESOURCE, &node.id().to_string()).await
    }

    async fn describe(&self, node: Node, kind: i8, name: &str) -> Result<Properties> {
        let resource = DescribeConfigsResource::default().with_resource_type(kind).with_resource_name(text(name));
        let request = DescribeConfigsRequest::default().with_resources(vec![resource.with_configuration_keys(None)]);
        let answer = only(self.0.call(node, 4, &request).await?.results)?;
        check(answer.error_code, &answer.error_message).with_context(|| format!("cannot read settings from {node}"))?;
        Ok(answer.configs.iter().filter_map(|it| Some((it.name.to_string(), it.value.as_ref()?.to_string()))).collect())
    }

    /// An election that is not needed, or has no candidate, is no error.
    pub async fn elect(&self, election: Elect, partitions: u32) -> Result<()> {
        use ResponseError::{ElectionNotNeeded, EligibleLeadersNotAvailable, PreferredLeaderNotAvailable};
        let wanted = TopicPartitions::default().with_topic(topic()).with_partitions((0..partitions as i32).collect());
        let request = ElectLeadersRequest::default()
            .with_election_type(i8::from(election == Elect::Unclean))
            .with_topic_partitions(Some(vec![wanted]))
            .with_timeout_ms(TIMEOUT_MS);
        let answer = self.0.call(Node::CONTROLLER, 2, &request).await?;
        check(answer.error_code, &None)?;
        let harmless =
            [ElectionNotNeeded, EligibleLeadersNotAvailable, PreferredLeaderNotAvailable].map(|it| it.code());
        let results = answer.replica_election_results.iter().flat_map(|topic| &topic.partition_result);
        results
            .filter(|it| !harmless.contains(&it.error_code))
            .try_for_each(|it| check(it.error_code, &it.error_message))
    }

    /// Fails until the broker has fetched its first block of ids, which the first call sets off.
    pub async fn take_producer_id(&self, broker: Node) -> Result<()> {
        let request = InitProducerIdRequest::default().with_transactional_id(None);
        check(self.0.call(broker, 4, &request).await?.error_code, &None)
    }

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

fn topic() -> TopicName {
    TopicName(TOPIC.into())
}

fn text(text: &str) -> StrBytes {
    text.to_owned().into()
}

fn only<T>(answers: Vec<T>) -> Result<T> {
    answers.into_iter().next().context("an empty answer")
}

fn check(code: i16, message: &Option<StrBytes>) -> Result<()> {
    match (ResponseError::try_from_code(code), message) {
        (None, _) => Ok(()),
        (Some(error), Some(message)) if !message.is_empty() => bail!("{error}: {message}"),
        (Some(error), _) => bail!("{error}"),
    }
}

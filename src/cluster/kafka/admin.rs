//! The requests by which chaos sets up and changes a cluster. Changes go to the controller, so they
//! work with every broker down.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use kafka_protocol::{
    ResponseError,
    messages::{
        BrokerId, CreateTopicsRequest, DescribeConfigsRequest, ElectLeadersRequest, IncrementalAlterConfigsRequest,
        InitProducerIdRequest, TopicName,
        create_topics_request::{CreatableReplicaAssignment, CreatableTopic, CreatableTopicConfig},
        describe_configs_request::DescribeConfigsResource,
        elect_leaders_request::TopicPartitions,
        incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig},
    },
    protocol::StrBytes,
};

use super::{TOPIC, wire::Wire};
use crate::{action::Elect, node::Node};

pub type Properties = BTreeMap<String, String>;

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
}

pub fn topic() -> TopicName {
    TopicName(TOPIC.into())
}

fn text(text: &str) -> StrBytes {
    text.to_owned().into()
}

pub fn only<T>(answers: Vec<T>) -> Result<T> {
    answers.into_iter().next().context("an empty answer")
}

pub fn check(code: i16, message: &Option<StrBytes>) -> Result<()> {
    match (ResponseError::try_from_code(code), message) {
        (None, _) => Ok(()),
        (Some(error), Some(message)) if !message.is_empty() => bail!("{error}: {message}"),
        (Some(error), _) => bail!("{error}"),
    }
}

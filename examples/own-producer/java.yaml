name: java-producer
description: Kafka's own Java producer, while the leader dies holding a tail that no follower has.
workload:
  command:
    - java
    - -XX:-UsePerfData
    - -XX:TieredStopAtLevel=1
    - -cp
    - ${CHAOS_KAFKA_CLASSPATH}
    - org.apache.kafka.tools.VerifiableProducer
    - --bootstrap-server=${CHAOS_BOOTSTRAP}
    - --topic=${CHAOS_TOPIC}
    - --producer.config=${CHAOS_PRODUCER_CONFIG}   # --command-config is the newer name, which 4.0 lacks
    - --throughput=1000
settings: {min.insync.replicas: 2}
matrix: {acks: [1, all]}
steps:
  - wait: {acked: 200}
  - cut: {from: leader, to: followers, one_way: true}
  - wait: {sent: 100}
  - kill: leader
  - wait: {leader: changed}
  - heal
  - wait: {acked: 200}
expect:
  - {when: {acks: 1}, lost: ">0", duplicated: any}

name: many-partitions
description: One broker of five dies with a tail that no follower has. Only the partitions that it led can lose writes.
cluster: {brokers: 5, partitions: 10}
settings: {min.insync.replicas: 2}
matrix: {acks: [1, all]}
steps:
  - wait: {acked: 500}
  - let: {victim: leader@2}
  - cut: {from: victim, to: followers@2, one_way: true}
  - wait: {sent: 200}
  - kill: victim
  - wait: {leader: changed, partition: 2}
  - heal
  - start: victim
  - wait: {isr: full, partition: 2}
  - wait: {acked: 500}
expect:
  - {when: {acks: 1}, lost: ">0", duplicated: any}

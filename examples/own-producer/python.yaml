name: python-producer
description: A Python producer, while the leader dies holding a tail that no follower has.
workload:
  command: [python3, examples/own-producer/producer.py]   # a path from where chaos is run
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

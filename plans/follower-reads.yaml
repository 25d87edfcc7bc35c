name: follower-reads
description: The consumer reads from a follower, which is cut off, outlives its leader and is killed. It never sees a record that later disappears.
settings: {min.insync.replicas: 2, client.rack: b3}
steps:
  - wait: {consumed: 200}
  - cut: {from: b1, to: b3}
  - wait: {isr: 2}
  - wait: {acked: 200}
  - heal
  - wait: {isr: full}
  - wait: {consumed: 200}
  - kill: leader
  - wait: {leader: changed}
  - wait: {consumed: 200}
  - start: all
  - wait: {isr: full}
  - kill: b3
  - wait: {isr: 2}
  - wait: {consumed: 200}

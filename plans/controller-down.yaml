name: controller-down
description: Writes go on without the controller, but a leader that dies meanwhile is replaced only once it is back.
settings: {min.insync.replicas: 2}
steps:
  - wait: {acked: 200}
  - kill: controller
  - wait: {acked: 200}
  - kill: leader
  - sleep: 1s
  - start: controller
  - wait: {leader: changed}
  - wait: {acked: 200}
expect: {unavailable: ">=1s"}

name: storm
description: Overlapping faults on nodes that the seed picks. Safe settings lose and duplicate nothing.
cluster: {partitions: 3}
settings: {min.insync.replicas: 2}
steps:
  - wait: {acked: 200}
  - repeat:
      times: 2
      steps:
        - isolate: random
        - wait: {sent: 300}
        - kill: random
        - wait: {sent: 300}
        - pause: random
        - wait: {sent: 300}
        - heal
        - resume: all
        - start: all
        - wait: {isr: full}
        - wait: {acked: 200}

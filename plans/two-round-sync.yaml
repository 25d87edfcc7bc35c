name: two-round-sync
description: One batch of three records, and no fault. Run it with --trace to watch one fetch copy them and the next commit them.
cluster: {brokers: 2}
workload: {producers: 1, consumers: 0, records: 3}
steps:
  - wait: {acked: 3}
  - sleep: 150ms        # the follower hears of the high watermark when its next fetch expires
expect: {acked: 3}

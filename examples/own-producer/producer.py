"""A producer that chaos can judge. Needs `pip install confluent-kafka`.

It sends until SIGTERM, gives each record a value of its own, and prints one JSON line
for each outcome.
"""

import itertools
import json
import os
import signal
import time
from pathlib import Path

from confluent_kafka import KafkaError, Message, Producer

RECORDS_PER_SECOND = 1000


def report(error: KafkaError | None, message: Message) -> None:
    line: dict[str, object] = {
        "topic": message.topic(),
        "value": (message.value() or b"").decode(),
    }
    if error is None:
        line |= {
            "name": "producer_send_success",
            "partition": message.partition(),
            "offset": message.offset(),
        }
    else:
        line |= {"name": "producer_send_error", "message": error.str()}
    print(json.dumps(line), flush=True)


def main() -> None:
    lines = Path(os.environ["CHAOS_PRODUCER_CONFIG"]).read_text().splitlines()
    settings = dict(line.split("=", 1) for line in lines)
    settings["bootstrap.servers"] = os.environ["CHAOS_BOOTSTRAP"]
    producer = Producer(settings)

    signals: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))
    for value in itertools.count():
        if signals:
            break
        producer.produce(os.environ["CHAOS_TOPIC"], str(value), on_delivery=report)
        producer.poll(0)
        time.sleep(1 / RECORDS_PER_SECOND)
    producer.flush()


if __name__ == "__main__":
    main()

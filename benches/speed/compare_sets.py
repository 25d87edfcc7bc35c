"""Prints how many acked values a final read lacks: the script that `chaos audit` is timed against.

Usage: compare_sets.py PRODUCER_LOG FINAL_LOG
"""

import json
import sys


def values(path: str, name: str) -> set[str]:
    with open(path, encoding="utf-8") as lines:
        events = map(json.loads, lines)
        return {event["value"] for event in events if event["name"] == name}


def main() -> None:
    producer_log, final_log = sys.argv[1:]
    acked = values(producer_log, "producer_send_success")
    print(len(acked - values(final_log, "record_data")))


if __name__ == "__main__":
    main()

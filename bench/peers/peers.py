"""Takes WHO, a file of events, and BROKERS. Prints the nanoseconds of each call.

WHO can also be `idle` or `memory`, for what a hook costs. BROKERS is then empty if the hook only writes.
"""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def caller(who: str, brokers: str) -> Callable[[Any], object]:
    if who == "ours":
        import atlas_hook

        return atlas_hook.Hook().emit
    if who == "confluent":
        import confluent_kafka

        producer = confluent_kafka.Producer({"bootstrap.servers": brokers, "enable.idempotence": True})
        return lambda event: producer.produce("ATLAS_HOOK", json.dumps(event))
    import persistqueue

    put: Callable[[Any], object] = persistqueue.SQLiteQueue("queue").put
    return put


def settled_hook(event: object, ships: bool) -> object:
    import atlas_hook

    hook = atlas_hook.Hook()
    hook.emit(json.dumps(event))
    assert hook.flush(10) == ships
    time.sleep(3)
    return hook


def added_bytes(event: object, ships: bool) -> float:
    def resident() -> int:
        return int(Path("/proc/self/statm").read_text().split()[1]) * 4096

    before = resident()
    _hook = settled_hook(event, ships)
    return resident() - before


def idle_ns_per_second(event: object, ships: bool) -> float:
    _hook = settled_hook(event, ships)
    start = time.process_time_ns()
    time.sleep(20)
    return (time.process_time_ns() - start) / 20


def main(who: str, path: str, brokers: str) -> None:
    events, times = [json.loads(line) for line in Path(path).read_text().splitlines()], []
    if who == "idle":
        times = [idle_ns_per_second(events[0], ships=bool(brokers))]
    elif who == "memory":
        times = [added_bytes(events[0], ships=bool(brokers))]
    else:
        call = caller(who, brokers)
        for event in events:
            start = time.perf_counter_ns()
            call(event)
            times.append(time.perf_counter_ns() - start)
    print("=", *times, flush=True)
    sys.stdin.read()


main(*sys.argv[1:])

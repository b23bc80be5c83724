"""Runs orders through a cluster while breaking it, then restarts every service in turn.

The seed fixes the orders and the faults; the machine decides where they meet.
"""

import argparse
import shutil
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import uvloop

from tests.chaos.cluster import Cluster
from tests.chaos.sabotage import SAFEGUARDS
from tests.chaos.trial import trial_on

_SHOWN = 20
_ROLLING_RATE = 3
"""Low, as each caller must then get its result in time."""
_EXPOSED_BY = {
    "claims": ["crash once tool returned"] * 6,
    "approval": [],
    "sweeper": ["NATS loses its store", "crash once run stored"],
}


async def run(cluster, options):
    async with trial_on(cluster, options.seed, partial(print, flush=True)) as trial:
        names = options.fault or _EXPOSED_BY.get(
            options.without, trial.faults.drawn(options.faults)
        )
        runs = options.runs or (200 if options.without else 10_000)
        await trial.inflict(names, runs, options.rate)
        rolling = [] if options.without else await trial.roll(cluster.services, _ROLLING_RATE)
        logs, found = await trial.verdict()
    endings = Counter(each["status"] for each in logs["endings"])
    repeats = Counter((call["tool"], call["order"]) for call in logs["shop"])
    repeated = Counter(tool for (tool, _), calls in repeats.items() if calls > 1)
    print(f"{len(logs['accepted']):,} runs and {len(names)} faults. Endings: {dict(endings)}")
    print(f"Orders whose tool ran more than once: {dict(repeated)}")
    return found + rolling


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, help="at least; 10,000, or 200 with --without")
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--fault", action="append", help="only this one, by name; may be repeated")
    parser.add_argument("--rate", type=float, default=20, help="orders a second, at most")
    parser.add_argument("--without", choices=SAFEGUARDS, help="the checker should then fail")
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="sabar-chaos-"))
    print(f"Logs are in {folder}, which is kept unless all is well", flush=True)
    cluster = Cluster(folder)
    cluster.environment["CHAOS_WITHOUT"] = options.without or ""
    with cluster:
        found = uvloop.run(run(cluster, options))
    if found:
        raise SystemExit("\n".join([*found[:_SHOWN], f"{len(found):,} violations"]))
    logs = "".join(log.read_text() for log in folder.glob("logs/orchestrator-*.log"))
    print(f"Queues that NATS did not revive, and Sabar replaced: {logs.count('replacing a queue')}")
    shutil.rmtree(folder)
    print("No violation")


if __name__ == "__main__":
    main()

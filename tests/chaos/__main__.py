"""Runs traffic through a cluster while breaking it, then restarts every service in turn.

The seed fixes the orders and the faults; the machine decides where they meet.
"""

import argparse
import shutil
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import uvloop

from sabar.cli.local.programs import ensure_program
from tests.chaos.cluster import LEASE_SECONDS, Cluster
from tests.chaos.machines import Namespaces, enter_namespaces
from tests.chaos.replacements import logged, replacements
from tests.chaos.sabotage import SAFEGUARDS
from tests.chaos.trial import trial_on
from tests.chaos.workloads.chats import Chats
from tests.chaos.workloads.feed import Feed
from tests.chaos.workloads.grants import Grants
from tests.chaos.workloads.reports import Reports
from tests.support.mcp_peers import node_command

_BESIDE = (Reports, Feed, Grants, Chats)
_SHOWN = 20
_ROLLING_RATE = 3
"""Low, as each caller must then get its result in time."""
_EXPOSED_BY = {
    "claims": ["crash once tool returned"] * 6,
    "approval": [],
    "sweeper": ["NATS loses its store", "crash once run stored"],
}


async def run(cluster, options):
    beside = () if options.without else _BESIDE
    async with trial_on(cluster, options.seed, beside, partial(print, flush=True)) as trial:
        known = trial.faults.by_name
        names = options.fault or _EXPOSED_BY.get(
            options.without, trial.faults.drawn(options.faults or len(known))
        )
        if unknown := set(names) - set(known):
            return [f"There is no fault {unknown}. There are: {'; '.join(known)}"]
        await trial.inflict(names, options.runs or (200 if options.without else 2000), options.rate)
        rolls = not (options.without or options.fault)
        rolling = await trial.roll(cluster.services, _ROLLING_RATE) if rolls else []
        logs, found = await trial.verdict()
    report(logs, cluster.folder.subfolder("logs"))
    return found + rolling


def report(logs, service_logs):
    def repeats(log, *keys):
        return len(logs[log]) - len({tuple(each[key] for key in keys) for each in logs[log]})

    endings = Counter(each["status"] for each in logs["endings"])
    calls = Counter((call["tool"], call["order"]) for call in logs["shop"])
    repeated = Counter(tool for (tool, _), count in calls.items() if count > 1)
    replaced = list(replacements(service_logs, logs["faults"]))
    tidied = sum(each["count"] for each in logged(service_logs, "removed acknowledged messages"))
    size = Counter({name: len(log) for name, log in logs.items()})
    print(
        f"{size['faults']} faults. {size['accepted']:,} orders: {dict(endings)}",
        f"Orders whose tool ran more than once: {dict(repeated)}",
        f"{size['reports']:,} realistic runs, and {size['transcripts']:,} transcripts compared",
        f"{size['feed']:,} polled items",
        f"{size['grants']:,} OAuth calls and {size['refreshes']:,} refreshes, "
        f"of which {repeats('refreshes', 'token')} used a token again",
        f"{size['chats']:,} chat messages, {repeats('replies', 'chat', 'turn')} answered twice",
        *(f"With NATS's disks full, /readyz said: {each['said']}" for each in logs["readiness"]),
        f"Acknowledged messages that NATS kept, and Sabar removed: {tidied}",
        f"Queues that NATS did not revive, and Sabar replaced: {len(replaced)}",
        *(f"  {each}" for each in replaced),
        sep="\n",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=1)
    add("--runs", type=int, help="orders, at least; 2,000, or 200 with --without")
    add("--faults", type=int, help="by default, each kind once")
    add("--fault", action="append", help="only this one, and no rolling restart; may be repeated")
    add("--rate", type=float, default=6, help="orders a second, at most; other traffic follows")
    add("--lease", type=float, default=LEASE_SECONDS, help="in seconds; raise it on a busy machine")
    add("--loopback", action="store_true", help="no namespaces, so no partition and no full disk")
    add("--without", choices=SAFEGUARDS, help="the checker should then fail")
    add("--keep", action="store_true", help="keep the logs even if all is well")
    options = parser.parse_args()
    if not options.loopback:
        # Nothing can be fetched from inside.
        ensure_program("nats-server"), ensure_program("mongod"), node_command("oidc.js")
        enter_namespaces()
    folder = Path(tempfile.mkdtemp(prefix="sabar-chaos-"))
    print(f"Logs are in {folder}, which is kept unless all is well", flush=True)
    cluster = Cluster(folder, None if options.loopback else Namespaces(folder), options.lease)
    cluster.environment["CHAOS_WITHOUT"] = options.without or ""
    with cluster:
        found = uvloop.run(run(cluster, options))
    if found:
        raise SystemExit("\n".join([*found[:_SHOWN], f"{len(found):,} violations"]))
    if not options.keep:
        shutil.rmtree(folder)
    print("No violation")


if __name__ == "__main__":
    main()

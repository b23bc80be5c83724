"""Counts the runs of mails that arrive in Dovecot while Sabar is twice killed with SIGKILL.

Each mail has an attachment. It fails unless each gives exactly one run, with its own text and file.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import uvloop

from tests.mail.restarts import one_each, runs_through_restarts
from tests.support.deployment import Deployment
from tests.support.dovecot import Dovecot, Inbox


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mails", type=int, default=1000)
    count = parser.parse_args().mails
    with (
        tempfile.TemporaryDirectory() as folder,
        tempfile.TemporaryDirectory() as mail,
        Deployment(Path(folder)) as deployment,
        Dovecot(Path(mail), tls=False) as server,
        Inbox(server) as inbox,
    ):
        began = time.monotonic()
        runs, at_kills = uvloop.run(runs_through_restarts(deployment, inbox, count, 900))
        seconds = time.monotonic() - began
    lost, extra = (one_each(count) - runs).total(), (runs - one_each(count)).total()
    print(f"{count:,} mails, {runs.total():,} runs: {lost} lost, {extra} repeated or wrong")
    print(f"Killed with {at_kills[0]:,} and {at_kills[1]:,} runs stored")
    print(f"{seconds:.0f} s with three starts, at a load average of {os.getloadavg()[0]:.1f}")
    if lost or extra:
        raise SystemExit("A mail did not give exactly one run")


if __name__ == "__main__":
    main()

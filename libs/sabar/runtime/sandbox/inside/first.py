"""Process 1 of the sandbox: lays out the files, runs the program, and reports.

Standard input is the marshalled job, then the files' bytes. Standard output is an empty line, once
the sandbox stands, then the report as a Python literal, then the bytes that it counts.
The program can neither signal nor trace process 1.
"""

import ctypes
import marshal
import os
import resource
import sys

from . import WORKSPACE, folder
from .watch import Watch

_SET_PARENT_DEATH_SIGNAL, _SET_DUMPABLE = 1, 4
_SIGKILL = 9
_SPARE_PROCESSES = 8
"""The kernel refuses a little later than the watch, which can say what happened."""


def _confine(job: dict[str, int], printing: int, returning: int) -> None:
    """In the program's process, which keeps no descriptor of process 1's."""
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(printing, 1)
    os.dup2(printing, 2)
    os.dup2(returning, 3, inheritable=False)
    os.closerange(4, 1 << 20)
    limits = {
        resource.RLIMIT_DATA: job["memory"],
        resource.RLIMIT_NPROC: job["processes"] + _SPARE_PROCESSES,
        resource.RLIMIT_NOFILE: 256,
        resource.RLIMIT_CORE: 0,
    }
    for kind, most in limits.items():
        hard = resource.getrlimit(kind)[1]
        most = most if hard == resource.RLIM_INFINITY else min(most, hard)
        resource.setrlimit(kind, (most, most))
    os.nice(5)
    # Should the machine run out of memory, the kernel picks this before any service.
    with open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")


def main() -> None:
    given, prctl = sys.stdin.buffer, ctypes.CDLL(None).prctl
    job = marshal.load(given)
    if user := job["user"]:
        os.setgroups([])
        os.setresgid(user, user, user)
        os.setresuid(user, user, user)
        prctl(_SET_PARENT_DEATH_SIGNAL, _SIGKILL)  # A change of user clears it.
    prctl(_SET_DUMPABLE, 0)
    os.chdir(WORKSPACE)
    before, unplaced = folder.lay_out(job["entries"], given)
    os.write(1, b"\n")
    printed, printing = os.pipe()
    returned, returning = os.pipe()
    if not (program := os.fork()):
        prctl(_SET_DUMPABLE, 1)
        _confine(job, printing, returning)
        if job["kind"] == "shell":
            from .shell import run_shell

            run_shell(job["code"])
        from .python import run_python

        sys.exit(run_python(job["kind"], job["code"], job["argument"]))
    watch = Watch(job, program, printed, returned)
    watch.until_the_end()
    changes = folder.Changes()
    limit = watch.limit or changes.find(before, job)
    report = {
        "limit": limit,
        "status": watch.status,
        "printed": len(watch.printed),
        "returned": len(watch.returned),
        "unplaced": unplaced,
        **({} if limit else vars(changes)),
    }
    with open(1, "wb") as reply:
        reply.writelines((ascii(report).encode(), b"\n", watch.printed, watch.returned))
        if not limit:
            changes.send(reply)
    os._exit(0)

"""The system calls that a sandbox is refused."""

import errno
import os
import socket
import tempfile

from sabar.contracts.failures import SabarError

_NEW_USER_NAMESPACE = 0x10000000
_ABSENT = (
    # Memory that belongs to no process and no folder, and that no limit would count.
    *("memfd_create", "memfd_secret", "shmget", "msgget", "semget", "mq_open"),
    # With namespaces of its own, the code could mount a disk of any size. The flags of clone3
    # cannot be read, and the C library falls back to clone.
    *("unshare", "setns", "clone3"),
    # Parts of the kernel that namespaces do not divide.
    *("add_key", "request_key", "keyctl", "bpf", "perf_event_open", "userfaultfd", "syslog"),
    *("io_uring_setup", "ptrace"),
)
_ON_ITSELF_ONLY = ("prlimit64", "sched_setscheduler", "sched_setattr", "sched_setaffinity")
"""Or the code could slow the process that watches it."""


def compiled_filter() -> bytes:
    try:
        import pyseccomp as seccomp
    except (ImportError, RuntimeError, OSError):
        message = (
            "The sandbox needs libseccomp, which the server's administrator can install "
            "(`apt install libseccomp2`)"
        )
        raise SabarError("sandbox_unavailable", message) from None

    rules, refuse = seccomp.SyscallFilter(seccomp.ALLOW), seccomp.ERRNO(errno.EPERM)
    for name in _ABSENT:
        rules.add_rule(seccomp.ERRNO(errno.ENOSYS), name)
    for name in (*_ON_ITSELF_ONLY, "setpriority"):
        rules.add_rule(refuse, name, seccomp.Arg(0, seccomp.NE, os.PRIO_PROCESS))
    rules.add_rule(refuse, "setpriority", seccomp.Arg(1, seccomp.NE, 0))
    new_user = seccomp.Arg(0, seccomp.MASKED_EQ, _NEW_USER_NAMESPACE, _NEW_USER_NAMESPACE)
    rules.add_rule(refuse, "clone", new_user)
    # Some later families, such as a virtual machine's vsock, reach past a network namespace.
    rules.add_rule(refuse, "socket", seccomp.Arg(0, seccomp.GT, socket.AF_NETLINK))
    with tempfile.TemporaryFile() as file:
        rules.export_bpf(file)
        file.seek(0)
        return file.read()

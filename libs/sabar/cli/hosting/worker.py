"""A worker process of `sabar up`: the named services, or all, on the socket that it is handed."""

import gc
import os
import socket
import sys

if __name__ == "__main__":
    # Before the imports, a third of whose time would otherwise go to collecting.
    gc.set_threshold(50_000, 20, 100)

    from sabar.runtime.hosting.host import Siblings, host
    from sabar.runtime.hosting.settings import load_settings

    siblings = None
    if given := os.environ.pop("WORKER_SIBLINGS", ""):
        own, *urls = given.split()
        siblings = Siblings(socket.socket(fileno=int(own)), urls)
    host(sys.argv[2:], load_settings(), socket.socket(fileno=int(sys.argv[1])), siblings)

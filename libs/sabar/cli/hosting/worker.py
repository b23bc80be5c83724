"""A worker process of `sabar up`: the named services, or all, on the socket that it is handed."""

import socket
import sys

from sabar.runtime.hosting.host import host
from sabar.runtime.hosting.settings import load_settings

if __name__ == "__main__":
    host(sys.argv[2:], load_settings(), socket.socket(fileno=int(sys.argv[1])))

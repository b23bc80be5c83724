"""The programs that `sabar up` and `sabar demo` run on this machine."""

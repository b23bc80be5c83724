"""What services do to a run from outside it: start, signal, watch, fork and erase."""

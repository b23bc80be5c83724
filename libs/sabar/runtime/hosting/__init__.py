"""Run services in a process: settings, wiring, HTTP, outages and draining."""

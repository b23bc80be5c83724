"""The kinds of traffic. Each has an organisation, servers and logs of its own."""

"""An example plug-in: a connection kind with a TCP client, a block, and two triggers."""

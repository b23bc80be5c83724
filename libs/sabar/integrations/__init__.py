"""Built-in integrations. Each folder imports only `sabar.sdk`, as a plug-in would."""

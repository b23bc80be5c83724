"""Check alert rules, group what they find into incidents, and tell their destinations."""

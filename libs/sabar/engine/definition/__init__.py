"""Read a workflow file, and turn it into a plan that can run."""

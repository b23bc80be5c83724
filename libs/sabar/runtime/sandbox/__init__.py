"""Running users' and models' code in bubblewrap."""

"""Commands that administer access, budgets, retention, encryption and backups."""

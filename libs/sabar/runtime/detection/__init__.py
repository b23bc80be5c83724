"""Find personal data, secrets and terms in text, for guardrails and for the index of runs."""

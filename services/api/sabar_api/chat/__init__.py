"""The chat page of a published workflow: its routes, who may use them, and what they show."""

"""An agent's loop: prompts, model calls, tools and their permissions."""

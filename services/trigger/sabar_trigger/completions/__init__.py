"""Published chat workflows as models, in the format of OpenAI's Chat Completions."""

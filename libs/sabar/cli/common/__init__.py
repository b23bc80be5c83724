"""What commands share: the API client, output and prompts."""

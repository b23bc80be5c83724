"""Talk to the OpenID Connect provider for the API, which may not call out."""

"""The `[text]` preset: models that guess the next character."""

"""The user's values as text for a model. Libraries are recognised by name, never imported."""

"""ACP version 2, as far as it differs from version 1."""

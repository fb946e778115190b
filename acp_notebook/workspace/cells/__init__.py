"""The open notebook as an agent uses it: reading, changing and running its cells."""

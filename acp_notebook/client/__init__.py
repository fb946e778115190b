"""The Python API: agents, sessions, prompts and presets."""

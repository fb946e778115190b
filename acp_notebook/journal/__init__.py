"""Records turns in a file, and replays them when the notebook runs again."""

"""What happened: entries, turns and the reducer. No I/O."""

"""One typed record of a turn, and its two stores: a journal, and a saved output."""

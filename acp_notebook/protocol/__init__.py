"""ACP itself: the one place that spells its methods and reads its messages."""

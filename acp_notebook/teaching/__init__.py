"""For learning ACP: the wire drawn, messages by hand, agents from cells, serving and checking."""

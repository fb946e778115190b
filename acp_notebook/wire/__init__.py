"""How messages move: processes, transports and JSON-RPC."""

"""The notebook's capabilities as MCP tools."""

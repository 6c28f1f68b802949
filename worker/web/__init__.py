"""The HTTP API, the service-compatible routes, MCP and the console."""

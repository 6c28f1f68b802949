"""The MCP tools. They are callers like any other: all that they do goes through the HTTP API."""

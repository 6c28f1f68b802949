"""The /mcp endpoint, which serves the tools of `askrelay.mcp`."""

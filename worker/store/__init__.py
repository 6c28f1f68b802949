"""The tables and every query. Locks are taken in one order: callers, agents, asks, the feed."""

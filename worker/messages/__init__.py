"""The messages that tell the owner or the team of an ask, and their outbox."""

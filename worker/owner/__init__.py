"""The message that tells the owner of an ask, its outbox and its link."""

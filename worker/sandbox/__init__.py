"""Local stand-ins for what the relay calls: the service, and a webhook receiver."""

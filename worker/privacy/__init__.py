"""What strangers may read."""

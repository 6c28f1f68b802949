"""The broker: reaching it, sending to it, receiving from it, and noticing when it fails."""

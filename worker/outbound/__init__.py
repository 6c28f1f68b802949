"""The two things that we call: the service, and receivers."""

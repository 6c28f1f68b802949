"""The work behind the callers' commands. All of it goes over HTTP, through the Python client."""

"""Who is posted and read next, within the service's limits."""

"""What runs the rules: the way in, the three lanes of calls, the wake-ups and the sweeper."""

from worker.limits.queue import POSTING, next_turn

__all__ = ["POSTING", "next_turn"]

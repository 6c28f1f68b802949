from worker.limits.limiter import Limits, Rate

__all__ = ["Limits", "Rate"]

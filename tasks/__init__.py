"""The whole job, in five Celery tasks.

    ask -> submit -> poll -> poll -> ... -> deliver

If the crowd gives no answer and the ask is to wait for its owner, `notify` tells them.

All but `ask` take a list of ask ids and work on those asks alone: claim the ones that are
due, call out, record the replies, and send the next step. The database holds the schedule, so a
message that is lost or repeated does no harm: `worker.sweeper` sends again what is overdue.
It also settles an ask whose deadline no poll has kept.
"""

from tasks import ask, deliver, notify, poll, submit

__all__ = ["ask", "deliver", "notify", "poll", "submit"]

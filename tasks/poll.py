from tasks.requests import WakeUp
from worker.celery import app, crew


@app.task(name="askrelay.poll", Request=WakeUp)
def poll(ask_ids: list[str]) -> str:
    """Read the questions that are due, and settle those that are decided.

    For the others, the write-back sends this task again with the poll schedule's countdown.
    """
    return crew().reads.run()

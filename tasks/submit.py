from tasks.requests import WakeUp
from worker.celery import app, crew


@app.task(name="askrelay.submit", Request=WakeUp)
def submit(ask_ids: list[str]) -> str:
    """Post the queued asks that are next in line, as far as the limits allow.

    `ask_ids` says whom the wake-up was for. The database says whose turn it is.
    """
    return crew().submits.run()

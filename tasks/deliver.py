from tasks.requests import WakeUp
from worker.celery import app, crew


@app.task(name="askrelay.deliver", Request=WakeUp)
def deliver(ask_ids: list[str]) -> str:
    """Sign and send the webhooks that are due. One that fails comes back with a countdown."""
    return crew().deliveries.run()

"""A Celery app of your own, in which one task waits for a verdict and the next acts on it."""

import os

from celery import Celery, chain

from askrelay.celery import ask

app = Celery("shop", broker=os.environ["SHOP_REDIS"], backend=os.environ["SHOP_REDIS"])


@app.task(name="shop.publish")
def publish(settled: dict) -> str:
    if any(warning["code"] == "STRANGERS_TEXT" for warning in settled["warnings"]):
        return "A stranger wrote this answer, so it is held for a person to read"
    return f"Published {settled['latest']['answer']!r}"


if __name__ == "__main__":
    label = ask.s(
        "A button erases a photo for good. Which label is clearer?",
        ["Remove", "Delete forever"],
        fallback="Remove",
    )
    print(chain(label, publish.s()).delay().get())

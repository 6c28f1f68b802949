"""A caller's own Celery app, which shares neither a broker nor a process with the relay."""

import os

from celery import Celery

import askrelay.celery

askrelay.celery.LONGEST_PAUSE = 0.5

app = Celery("shop", broker=os.environ["SHOP_REDIS"], backend=os.environ["SHOP_REDIS"])


@app.task(name="echo")
def echo(value):
    return value


@app.task(name="answers")
def answers(asks):
    return [ask["latest"]["answer"] for ask in (asks if isinstance(asks, list) else [asks])]

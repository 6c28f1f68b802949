"""A FastAPI receiver that verifies each webhook and acts on each event once.

ASKRELAY_WEBHOOK_SECRET=$(askrelay secret) uvicorn receiver:app --port 8000
"""

import os

from fastapi import FastAPI, HTTPException, Request

from askrelay import InvalidWebhook, verify_webhook

SECRET = os.environ["ASKRELAY_WEBHOOK_SECRET"]

app = FastAPI()
# In production: a unique column, written in the same transaction as the work.
handled: set[str] = set()


@app.post("/hooks/ask", status_code=204)
async def receive(request: Request) -> None:
    try:
        event = verify_webhook(await request.body(), request.headers, SECRET)
    except InvalidWebhook as error:
        raise HTTPException(401, str(error)) from None
    if event.id in handled:
        return
    print(event.type, event.data.id, repr(event.data.latest.answer), flush=True)
    handled.add(event.id)

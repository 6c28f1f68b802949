"""Loading the sentence model and giving each answered ask its vector, in a thread of its own."""

import logging
import textwrap
import threading

from pydantic import ValidationError
from sqlalchemy import bindparam, select, update

from askrelay.models import AskFields
from worker.db.database import Database
from worker.db.tables import asks, precedents
from worker.history.sentences import SentenceModel
from worker.history.terms import question_in

log = logging.getLogger(__name__)

RETRY_SECONDS = 30
PASSAGE_CHARACTERS = 500
TROUBLE = "Recall goes by words until ASKRELAY_RECALL_MODEL can index the asks: {}"
FIX = "Name a folder, or an ONNX model on Hugging Face that this machine can fetch."


class Meaning(threading.Thread):
    def __init__(self, db: Database, model_name: str | None) -> None:
        super().__init__(name="meaning", daemon=True)
        self._db, self._model_name, self._closed = db, model_name, threading.Event()
        self.model: SentenceModel | None = None
        self.trouble: str | None = None

    def run(self) -> None:
        pause = 0
        while self._model_name and not self._closed.wait(pause):
            try:
                self.model = self.model or SentenceModel(self._model_name)
                pause, self.trouble = 0 if index_some(self._db, self.model) else 1, None
            except Exception as error:
                pause, self.trouble = RETRY_SECONDS, TROUBLE.format(error)
                log.warning("%s", self.trouble)

    def close(self) -> None:
        """An exit in the middle of a call to the model would crash. A download is not awaited."""
        self._closed.set()
        self.join(3)


def index_some(db: Database, model: SentenceModel) -> bool:
    """The newest that have no vector from this model. Returns whether there were any."""
    query = select(precedents.c.ask, asks.c.fields).join(asks).limit(32)
    query = query.order_by(precedents.c.model.desc(), precedents.c.ask.desc())
    with db.read() as connection:
        # As two ranges, since `!=` would read the whole index.
        sides = precedents.c.model < model.digest, precedents.c.model > model.digest
        rows = [row for side in sides for row in connection.execute(query.where(side))]
    made = [{"number": row.ask, "vector": _vectors(model, row.fields)} for row in rows]
    if made:
        store = update(precedents).where(precedents.c.ask == bindparam("number"))
        with db.write() as connection:
            connection.execute(store.values(model=model.digest), made)
    return bool(made)


def _vectors(model: SentenceModel, stored: str) -> bytes:
    """One for what is asked and, since a long context would drown that, more for the context."""
    try:
        fields = AskFields.model_validate_json(stored)
    except ValidationError:
        return model.vector("")
    question = question_in(fields.prompt)
    asked = " ".join([fields.topic or "", question, " / ".join(fields.options or ())])
    context = [] if question == fields.prompt else textwrap.wrap(fields.prompt, PASSAGE_CHARACTERS)
    return b"".join(map(model.vector, [asked, *context]))

# ruff: noqa: RUF001
"""Recall by meaning, with the real model, on both databases."""

import shutil

import pytest
from sqlalchemy import update

from tests.harness import Reply
from tests.harness.model import MODEL, model_folder
from tests.rules.test_recall import CONTEXT
from tests.store.actions import new_caller
from tests.store.test_finding import answered, correct
from worker.callers.keys import KEYLESS
from worker.db.tables import asks
from worker.history import recall
from worker.history.meaning import index_some
from worker.history.sentences import SentenceModel

CARD = "A shop has just declined your card. Should it say sorry?"
REWORDED = "apologising when a credit payment is refused"


@pytest.fixture(scope="module")
def model():
    return SentenceModel(MODEL)


def recalled(db, model, query, topic=None, limit=5):
    return [ask.id for ask in recall.similar(db, KEYLESS, query, limit, topic, model)]


def test_other_words_find_an_ask_once_it_is_indexed_and_its_own_meanwhile(db, model):
    card = answered(db, CARD, count=3, reuse_within_seconds=60, topic="tone")
    answered(db, CARD, caller=new_caller(db, "other"))
    answered(db, "Which colour suits a law firm's logo?", topic="brand")
    assert recalled(db, model, REWORDED) == []
    assert recalled(db, model, "declined card") == [card]

    assert index_some(db, model) and not index_some(db, model)
    assert recalled(db, None, REWORDED) == []
    for query in (REWORDED, "declined card"):
        assert recalled(db, model, query) == recalled(db, model, query, "Tone") == [card]
    assert recalled(db, model, REWORDED, "brand") == []
    everybodys = recall.similar(db, KEYLESS, REWORDED, 5, None, model, shared=True)
    assert [ask.from_another_caller for ask in everybodys] == [True, False]
    assert recalled(db, model, "How deep should tulip bulbs be planted?") == []


def test_the_ask_with_the_words_comes_before_those_that_only_mean_the_same(db, model):
    exact = answered(db, "Ticket 4412 is about the colour of a law firm's logo. Is navy right?")
    alike = answered(db, "Support ticket 4413?")
    index_some(db, model)
    assert recalled(db, model, "ticket 4412") == [exact, alike]
    assert recalled(db, model, "ticket 4412", limit=1) == [exact]


def test_a_question_is_found_wherever_it_stands_in_a_long_context(db, model):
    cases = {
        CONTEXT + "Should we send flowers to a customer whose dog has died?": "pet loss sympathy",
        f"Should a gym let members cancel online? {CONTEXT}": "ending a fitness subscription",
        CONTEXT + "Suggest a name for a meditation app.": "what to call a mindfulness product",
    }
    ids = [answered(db, prompt) for prompt in cases]
    index_some(db, model)
    for ask_id, query in zip(ids, cases.values(), strict=True):
        assert recalled(db, model, query) == [ask_id]
        assert recalled(db, model, f"{CONTEXT}What about {query}?")[0] == ask_id


def test_the_exact_words_and_the_owners_correction_come_first_by_meaning_too(db, model):
    prompts = "Should the receipt show the tip?", "Should the receipt not show the tip?"
    opposites = [answered(db, prompt) for prompt in prompts]
    corrected = answered(db, CARD, topic="tone")
    answered(db, CARD, count=3)
    correct(db, corrected)
    index_some(db, model)
    assert [recalled(db, model, prompt)[0] for prompt in prompts] == opposites
    assert recalled(db, model, REWORDED, limit=1) == [corrected]


def test_ids_and_languages_that_the_model_has_not_learnt_go_by_words_alone(db, model):
    cases = [
        ("我们应该把按钮改成红色吗？", "红色按钮", "今天晚饭吃什么比较好"),
        ("Стоит ли извиняться за отклонённую карту?", "извиняться карта", "Когда сажать тюльпаны"),
        ("ควรขอโทษเมื่อบัตรถูกปฏิเสธไหม", "บัตรถูกปฏิเสธ", "ปลูกดอกไม้"),
        ("¿Debemos disculparnos por una tarjeta?", "tarjeta", "¿Cuándo plantar tulipanes?"),
        ("SKU-48213?", "sku-48213", "PKU-99107"),
    ]
    ids = [answered(db, prompt) for prompt, _, _ in cases]
    index_some(db, model)
    for ask_id, (_, related, unrelated) in zip(ids, cases, strict=True):
        assert (recalled(db, model, related), recalled(db, model, unrelated)) == ([ask_id], [])


def test_another_model_indexes_the_history_again_past_a_damaged_row(db, model, tmp_path):
    card, damaged = answered(db, CARD), answered(db, "Damaged?")
    with db.write() as connection:
        connection.execute(update(asks).where(asks.c.id == damaged).values(fields="{"))
    shutil.copytree(model_folder(), tmp_path / "other", ignore=shutil.ignore_patterns("onnx"))
    weights = (model_folder() / "onnx/model_quantized.onnx").read_bytes()
    # Protobuf takes a field at the end, and this one is the model's description.
    (tmp_path / "other/model.onnx").write_bytes(weights + b"\x32\x05other")

    for each in (model, SentenceModel(str(tmp_path / "other")), model):
        assert recalled(db, each, REWORDED) == []
        assert index_some(db, each) and not index_some(db, each)
        assert recalled(db, each, REWORDED) == [card]


@pytest.fixture
def cached(receiver, tmp_path, monkeypatch):
    """A cache with a model's second choice of weights, and a hub that refuses every request."""
    repo = tmp_path / "models--some--model"
    shutil.copytree(model_folder(), snapshot := repo / "snapshots/abc")
    (snapshot / "onnx/model_quantized.onnx").rename(snapshot / "onnx/model.onnx")
    (repo / "refs").mkdir()
    (repo / "refs/main").write_text("abc")
    receiver.reply(Reply(403), forever=True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    template = receiver.url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)


def test_only_the_hubs_word_rules_out_a_file_and_the_cache_comes_first(cached, receiver, model):
    with pytest.raises(FileNotFoundError, match="did not give onnx/model_quantized"):
        SentenceModel("some/model")
    receiver.reply(Reply(404, headers={"X-Error-Code": "EntryNotFound", "X-Repo-Commit": "abc"}))
    for _ in range(2):
        assert SentenceModel("some/model").digest == model.digest
    assert len(receiver.received) == 2


def test_a_folder_that_is_missing_or_empty_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=f"no folder at {tmp_path}/typo"):
        SentenceModel(f"{tmp_path}/typo")
    with pytest.raises(FileNotFoundError, match=f"{tmp_path} has no tokenizer"):
        SentenceModel(str(tmp_path))

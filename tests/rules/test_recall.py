# ruff: noqa: RUF001
"""Each query must recall its own prompt from among all the others, and nothing else."""

from collections import defaultdict

import pytest

from tests.rules.builders import queued
from worker.history import ranking

QUERIES = {
    "A card was declined at checkout. Should we apologise?": "apology for declining cards",
    "Should we ship the release on Friday?": "Friday releases: shipping",
    "Should we delete the user's stale branches?": "branch deletion",
    "Is it better to retry failed payments?": "payment fails, retrying",
    "Upgrade to Python 3.13 or k8s first?": "K8S",
    "Faut-il fermer les écoles le mercredi ?": "ECOLE fermée",
    "¿Debemos rechazar las facturas duplicadas?": "factura duplicada rechazada",
    "Sollen wir die alten Rechnungen löschen?": "alte Rechnung",
    "Нужно ли вернуть деньги за книгу?": "книги, деньгами",
    "Να ακυρώσουμε την παραγγελία του πελάτη;": "πελάτες παραγγελίες",
    "هل نرسل الرسالة إلى العميل؟": "عميل رسالات",
    "क्या किताबें वापस करें?": "किताब वापसी",
    "我们应该给这个客户退款吗？": "退款给客户",
    "长颈鹿海报应该用什么颜色？": "海报的颜色，长颈鹿",
    "这只猫叫什么名字？": "猫",
    "把Redis缓存关掉吗？": "redis 缓存",
    "このエラーメッセージを変更すべきですか？": "メッセージの変更",
    "고객에게 환불을 해야 할까요?": "환불 고객",
    "เราควรคืนเงินให้ลูกค้าไหม": "ลูกค้าคืนเงิน",
    "Should a closed branch stay readable?": "branch closure, reading",
    "Is it OK?": "is it ok",
    "🦒 🐘?": "🦒",
    "Confirm the order with 👍?": "👍",
    "Port the parser to C++?": "c++",
    "Write the wrapper in C#?": "C#",
    "Plot it with R?": "R",
    "Is getInvoiceTotal a clear name?": "invoice",
    "Rename HTTPServerPool?": "server pool",
    "Call the column archived_on_day?": "archivedOnDay",
    "Mirror it on github?": "GitHub",
    "Support the iPhone?": "iphone",
    "Allow oauth2 tokens?": "OAuth",
}
ASKS = [queued(prompt=prompt, options=["Yes", "No"]) for prompt in QUERIES]


def recalled(query, among=ASKS):
    asked, candidates = ranking.Query(query), dict(enumerate(among))
    scores = {n: asked.similarity(ask, defaultdict(int)) for n, ask in candidates.items()}
    return [candidates[n].fields.prompt for n in ranking.ranked(candidates, scores)]


@pytest.mark.parametrize(("prompt", "query"), QUERIES.items())
def test_other_word_orders_and_endings_recall_an_ask_in_any_script(prompt, query):
    assert recalled(query) == recalled(prompt) == [prompt]


@pytest.mark.parametrize(
    "query",
    [
        "Should we move the database to another region?",
        "Which is better for the birthday card, a poem or a joke?",
        "我们应该给这个数据库升级吗？",
        "この写真を削除すべきですか？",
        "Faut-il changer le logo ?",
        "Нужно ли менять логотип?",
        "เราควรเปลี่ยนโลโก้ไหม",
    ],
)
def test_common_words_or_one_word_in_passing_recall_nothing(query):
    assert recalled(query) == []


CONTEXT = "We sell furniture in six countries, and ship it from one warehouse. " * 16


@pytest.mark.parametrize("context", ["", CONTEXT])
@pytest.mark.parametrize(
    "opposites",
    [
        {
            "Should the receipt show the tip?": "show the tip on receipts",
            "Should the receipt not show the tip?": "don't show the tip on receipts",
        },
        {"Ask before payment?": "asking before paying", "Ask after payment?": "after payment"},
        {"Pay with an account?": "pay with account", "Pay without an account?": "no account"},
        {"Make plan A the default?": "plan A", "Make plan B the default?": "plan B"},
        {"Put cats above dogs?": "cats above dogs", "Put dogs above cats?": "dogs above cats"},
        {
            "Afficher le prix ?": "afficher prix",
            "Ne pas afficher le prix ?": "pas prix",
        },
    ],
)
def test_small_words_and_word_order_tell_opposites_apart(opposites, context):
    asks = [queued(prompt=context + prompt) for prompt in opposites]
    for prompt, reworded in opposites.items():
        for query in (context + prompt, prompt, reworded):
            for among in (asks, asks[::-1]):
                assert recalled(query, among)[0] == context + prompt, query


def test_a_long_query_is_sampled_to_its_end():
    [sampled] = ranking.Query(" ".join(f"w{n}" for n in range(300))).readings
    assert len(sampled) <= ranking.MOST_QUERY_TERMS
    assert sampled[-1] == "w295"


@pytest.mark.parametrize(
    ("counts", "looked_at"),
    [
        ([0, 1, 2, 3, 4], [1, 2, 3, 4]),
        ([1, 2, 3000, 4000], [1, 2, 3000]),
        ([1, 10_000, 10_000], [1, 2000]),
        ([9000] * 9, [9000, 9000, 2000]),
    ],
)
def test_rare_terms_are_looked_up_whole_and_the_work_is_bounded(counts, looked_at):
    look_ups = ranking.look_ups({f"t{index}": count for index, count in enumerate(counts)})
    assert [count for _, count in look_ups] == looked_at

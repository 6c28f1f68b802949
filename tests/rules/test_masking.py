"""Every secret here is made up, and is put together in pieces so that no scanner reports it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.private_texts import HOSTILE, examples
from tests.rules.builders import fields
from worker.db.migrations.released import public, warnings
from worker.privacy.masking import masked, screen
from worker.privacy.numbers import MOST_CHECKS
from worker.privacy.personal import personal_data_in


def fake(length):
    return ("Fake0" * length)[:length]


def pem(kind, body, end=True):
    return f"-----BEGIN {kind}-----{body}" + (f"-----END {kind}-----" if end else "")


AWS_ID = "AKIA" + fake(16).upper()
GITHUB = "ghp_" + fake(36)
CARD = "4111 1111 1111 1111"
SECRETS = [
    AWS_ID,
    GITHUB,
    "ark_" + "0" * 48,
    "whsec_" + fake(15) + "+/" + fake(15),
    "github_pat_" + fake(22) + "_" + fake(59),
    "glpat-" + fake(20),
    "sk-ant-api03-" + fake(40) + "-_" + fake(53),
    "sk-proj-" + fake(74) + "_" + fake(80),
    "sk-" + fake(48),
    "sk_live_" + fake(99),
    "AIza" + fake(35),
    "ya29." + fake(60),
    "hf_" + fake(34),
    "npm_" + fake(36),
    "xoxb-" + "0000000000-0000000000-" + fake(24),
    "https://hooks.slack.com/services/" + "T00000000/B00000000/" + fake(24),
    "SG." + fake(22) + "." + fake(43),
    "AccountKey=" + fake(86) + "==",
    "LTAI" + fake(20),
    "000000000:AA" + fake(33),
    f"eyJ{fake(30)}.eyJ{fake(60)}.{fake(43)}",
    pem("RSA PRIVATE KEY", f"\n{fake(64)}\n{fake(6)}==\n"),
    pem("PRIVATE KEY", f"\\n{fake(64)}\\n"),
    pem("PGP PRIVATE KEY BLOCK", f"\nVersion: made up\n\n{fake(64)}\n=Fake\n"),
    pem("OPENSSH PRIVATE KEY", f"\n{fake(70)}\n{fake(70)}", end=False),
    "https://open.feishu.cn/open-apis/bot/v2/hook/" + fake(36),
    "slack://T00000000/B00000000/" + fake(24),
    "glpat-" + fake(51) + ".01." + fake(9).lower(),
    "SK" + "0f" * 16,
    "key-" + "0f" * 16,
    "discord://000000000000000000/" + fake(68),
    "aB3xQz9K" * 3,
    CARD,
    CARD.replace(" ", "\N{EN DASH}"),
    CARD.replace(" ", "  "),
    "4111111111111111",
    "5555-5555-5555-4444",
    "3782 822463 10005",
    "6205 5000 0000 0000 004",
    "".join(chr(0xFF10 + int(digit)) for digit in "4111111111111111"),
]


@pytest.mark.parametrize("around", ["Is {} safe?", "{}", "密钥是{}请问", '"a\\n{}"', "KEY={}."])
def test_a_secret_is_removed_whole_wherever_it_stands(around):
    for secret in SECRETS:
        assert masked(around.format(secret)) == around.format("[removed]")


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        ("postgres://app:{}@db.example/shop", "made-up"),
        ("redis://:{}@cache:6379", "m@de!up#$"),
        ("postgres://app:{}@db.example/shop", "ab/cd+e{f}"),
        ("jdbc:postgresql://db/shop?user=app&password={}&ssl=true", "made-up"),
        ("AWS_SESSION_TOKEN={}", fake(200)),
        ("https://oapi.dingtalk.com/robot/send?access_token={}", fake(64)),
        ("https://relay.example/owner/{} is the link", "0f" * 16),
        ("Is DB_PASSWORD={}, as it stands, safe?", fake(10)),
        ('{{"api_key": "{}"}}', fake(16)),
        ("SECRET_KEY={}", "plum7Tree42x"),
        ("export TOKEN={} && run", "plum7Tree42x"),
        ('{{"accessToken": "{}"}}', "plum7Tree42x"),
        (r'{{"body": "{{\"password\": \"{}\"}}"}}', "plum7Tree42x"),
        ('DB_PASSWORD="{}"', "ab1;plum7Tree42x"),
        ("DB_PASSWORD='{}'", "ab1, plum7Tree42x"),
        ('password="{}"', "self.b7(Tree42xyz"),
        ("password={}", "k_9[Lq7zzPw2"),
        ("password={}", "$(x7Lq7zzPw2"),
        ("PASSWORD={}", "your_dog7Tree42x"),
        ("password={}", "plum7&Tree=42x"),
        ("secret=${{A}}&token={}", "plum7Tree42x"),
        ("sort_key=a|password={}", "plum7Tree42x"),
        ("db_password_prod={}", "pä'sswort12345"),
        ("**Password:** {}", "plum7Tree42x"),
        ("Authorization: Basic {}", fake(16)),
        ("deploy --api-key {} --force", "plum7Tree42x"),
        ("https://example.com/items?token={}&page=2", "plum7Tree42x"),
        ("\x1b[1mtoken\x1b[0m: {}", "plum7Tree42x"),
        ("For this order {} was declined", CARD),
        ("amqp://me@example.com:{}@broker", "1234"),
        ("用https://app:{}@db.example或写信给a@example.com", "fäke"),
        ("aws_secret_access_key = {}", fake(19) + "/" + fake(20)),
        ('{{"SecretAccessKey": "{}"}}', fake(40)),
        ("curl -H 'Authorization: Bearer {}'", fake(30)),
        ("In 2024 {} 123 was declined", CARD),
        ("https://x:{}@example.com", GITHUB),
    ],
)
def test_only_the_secret_part_is_removed(around, secret):
    assert masked(around.format(secret)) == around.format("[removed]")


def test_an_unlabelled_aws_secret_is_known_by_the_id_before_it():
    assert masked(f"{AWS_ID} / {fake(40)}") == "[removed] / [removed]"


@pytest.mark.parametrize("kind", sorted({kind for kind, _, _ in examples()}))
def test_by_default_what_is_private_is_removed_and_all_else_stays(kind):
    for _, text, wanted in (each for each in examples() if each[0] == kind):
        shown, warned, problems = screen(fields(prompt=text), None)
        assert (shown.prompt, problems) == (wanted, [])
        assert [each.code for each in warned] == ["MASKED"] * (text != wanted)
        assert screen(shown, None).public == shown


@pytest.mark.parametrize("piece", HOSTILE)
def test_repetitive_text_does_not_stall_the_patterns(piece):
    """Quadratic time would run into the suite's timeout at this length."""
    text = "0" * 16 + " " + piece * (100_000 // len(piece)) + "\n\nAnd? ann@example.com"
    assert masked(text).endswith("And? ann@example.com")
    assert (len(text) - 15, len(text), "an email address") in personal_data_in(text)


BITS = [*HOSTILE, *(text for _, text, _ in examples()), "\\ud800", "&#0;", "\x1b[1m", "\u0301", "'"]


@given(st.lists(st.sampled_from(BITS) | st.text(max_size=3), max_size=6).map("".join))
def test_no_text_breaks_the_rules_or_hides_what_follows_it(text):
    text = "Is " + text.replace("\0", "") + "\n\nAnd? +1 415 555 0134"
    assert "555 0134" not in screen(fields(prompt=text), None).public.prompt[-10:]


def test_a_number_cannot_hide_behind_many_that_fail_their_check():
    prompt = "+999 1234567, " * (2 * MOST_CHECKS) + "+1 415 555 0134"
    shown = screen(fields(prompt=prompt), None).public.prompt
    assert shown.startswith("+999 1234567, ") and shown.endswith(", [removed]")


def test_warnings_name_the_kinds_and_never_the_secret():
    ask = fields(prompt=f"Mail ann@example.com about {CARD}?", options=[GITHUB, "No"])
    hidden, personal = warnings(ask)
    assert (hidden.code, personal.code) == ("MASKED", "PERSONAL_DATA")
    assert "a card number and a key or token" in hidden.message
    assert not any(part in hidden.message + personal.message for part in ("4111", "Fake", "ann@"))
    assert public(ask).prompt == "Mail ann@example.com about [removed]?"
    assert public(ask).options == ["[removed]", "No"]


@pytest.mark.parametrize(
    ("setting", "mask", "shown", "codes"),
    [
        (None, True, "[removed] or [removed]?", ["MASKED"]),
        (None, False, f"{CARD} or a@b.example?", ["PERSONAL_DATA"]),
        ("warn", True, "[removed] or a@b.example?", ["MASKED", "PERSONAL_DATA"]),
        ("warn", False, f"{CARD} or a@b.example?", ["PERSONAL_DATA"]),
        ("mask", True, "[removed] or [removed]?", ["MASKED"]),
        ("mask", False, f"{CARD} or [removed]?", ["MASKED"]),
        ("refuse", True, "[removed] or [removed]?", ["MASKED"]),
        ("refuse", False, f"{CARD} or [removed]?", ["MASKED"]),
    ],
)
def test_a_setting_outranks_the_ask(setting, mask, shown, codes):
    screened = screen(fields(prompt=f"{CARD} or a@b.example?", mask=mask), setting)
    assert (screened.public.prompt, [each.code for each in screened.warnings]) == (shown, codes)
    assert [each.field for each in screened.problems] == ["prompt"] * (setting == "refuse")
    advised = '"mask": false' in screened.warnings[0].message
    assert advised == (mask and setting in (None, "warn"))


@pytest.mark.parametrize("mask", [True, False])
@pytest.mark.parametrize(
    ("around", "ours", "agent_id"),
    [
        ("Is {} a good name?", "shop-bot-7", "shop-bot-7"),
        ("Is shop-bot-71 or /agents/{}/ better?", "Shop-\u200bBot-7", "shop-bot-7"),
        ("Is the helper's X-Agent-ID: {} too plain?", "helper", "helper"),
        ("My agent id is '{}'. Is a plan a must?", "a", "a"),
        ("密钥{}", "ark_" + "0f" * 24, "x"),
        ("Vote with {}", "arm_" + "0f" * 24, "x"),
        ("Signed by {}", "whsec_" + fake(32), "x"),
    ],
)
def test_the_relays_own_credentials_go_whatever_the_ask_says(around, ours, agent_id, mask):
    shown, (warning,), _ = screen(fields(prompt=around.format(ours), mask=mask), "warn", [agent_id])
    assert shown.prompt == around.format("[removed]")
    assert '"mask"' not in warning.message


def test_a_password_in_a_url_is_not_taken_for_an_email_address():
    assert [each.code for each in warnings(fields(prompt="ftp://a:b@c.example"))] == ["MASKED"]


def test_a_prompt_that_masking_would_lengthen_still_fits_and_keeps_its_end():
    prompt = public(fields(prompt=("ftp://a:b@c " * 166) + "Is it?")).prompt
    assert prompt == ("ftp://a:*@c " * 166) + "Is it?"


@pytest.mark.parametrize(("setting", "advice"), [(None, '"mask": false'), ("mask", "other words")])
def test_options_that_masking_makes_alike_are_refused(setting, advice):
    ask = fields(options=["Use a@b.example", "Neither", "Use c@d.example"])
    shown, _, (problem,) = screen(ask, setting)
    assert problem.field == "options" and advice in problem.message
    assert len(set(shown.options)) == 3 and "@" not in str(shown.options) + problem.message


def test_a_text_ask_is_told_if_nobody_could_answer_as_briefly_as_its_fallback():
    def codes(**asked):
        return [each.code for each in screen(fields(**asked), None).warnings]

    assert codes(options=None, fallback="Save") == ["SHORT_ANSWERS"]
    assert codes(options=None, fallback="Save draft") == []
    assert codes(options=["Save", "Keep"], fallback="Save") == []

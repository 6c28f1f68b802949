"""Every secret here is made up, and is put together in pieces so that no scanner reports it."""

import pytest

from tests.rules.builders import fields
from worker.privacy.masking import masked, public, screen, warnings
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


@pytest.mark.parametrize(
    "text",
    [
        "Order 112-1234567-1234567, #1234567890123452 and 4111111111111112",
        "aws key rotated in da39a3ee5e6b4b0d3255bfef95601890afd80709",
        "d41d8cd98f00b204e9800998ecf8427e and ab4111111111111111cd",
        "1700000000:41111111-1111-1111-1111-111111111111",
        "$4,111.11, 1 299,00 €, +12.5% and 0.4111111111111111",
        "2026-12-25T21:59:54+01:00, 20261225215954, 1798235994000 and 1798235994000004",
        "ISBN 978-0-306-40615-7, 0-306-40615-2 and EAN 4006381333931",
        "ASIAPACIFICREGIONSALES2026 and sk-admin-dashboard-redesign-proposal",
        "http://localhost:8000/@me, docker://app:v1@sha256:00 and 192.168.100.1000",
        "postgres://app:${PASSWORD}@db, git@example.com:a/b.git, logo@2x.png and react@18.2.0",
        "Authorization: Bearer YOUR_ACCESS_TOKEN_GOES_HERE",
        "Authorization: Bearer your-access-token-goes-here",
        "Order #4111111111111111, invoice no. 5555555555554444 and 订单号4111111111111111",
        "ASIAPACIFICSALES2026, LTAImplementationGuide and sk-admin-dashboard-redesign-v2-final",
        "postgres://app:$PASSWORD@db, redis://:****@cache and https://example.com:8443/a/@ann",
        'Is "Password: required" or "Password: 8 characters" clearer? And API_KEY=${KEY_2026}?',
        "getElementsByTagNameNS, XMLHttpRequestUpload2 and token = lexer.next_token(2)",
        "https://docs.google.com/document/d/" + "aB3xQz9K" * 5 + "/edit",
        "Warn about -----BEGIN PRIVATE KEY----- in internationalization files?",
    ],
)
def test_ordinary_text_stays_and_gets_no_warning(text):
    assert masked(text) == text
    assert warnings(fields(prompt=text)) == []


@pytest.mark.parametrize(
    "piece",
    [
        "-eyJ",
        "sk-ant-",
        "://a:",
        "a@",
        "a.",
        "1 ",
        "xoxb-",
        "+1 ",
        'token="',
        "aws",
        "://a:b/",
        "?sig=",
        "secret=",
        pem("PRIVATE KEY", "", False),
        pem("PRIVATE KEY", "a: ", False),
    ],
)
def test_repetitive_text_does_not_stall_the_patterns(piece):
    """Quadratic time would run into the suite's timeout at this length."""
    text = "0" * 16 + " " + piece * (300_000 // len(piece))
    assert masked(text) == text
    assert personal_data_in(text) == []


def test_warnings_name_the_kinds_and_never_the_secret():
    ask = fields(prompt=f"Mail ann@example.com about {CARD}?", options=[GITHUB, "No"])
    hidden, personal = warnings(ask)
    assert (hidden.code, personal.code) == ("MASKED", "PERSONAL_DATA")
    assert "a card number and a key or token" in hidden.message
    assert not any(part in hidden.message + personal.message for part in ("4111", "Fake", "ann@"))
    assert public(ask).prompt == "Mail ann@example.com about [removed]?"
    assert public(ask).options == ["[removed]", "No"]


@pytest.mark.parametrize(
    "text",
    ["+44 20 7946 0958", "(415) 555-0100", "415-555-0100", "电话13800138000吗", "a@b.example"],
)
def test_personal_data_is_warned_of_and_kept(text):
    assert masked(text) == text
    assert [warning.code for warning in warnings(fields(prompt=text))] == ["PERSONAL_DATA"]


@pytest.mark.parametrize(
    ("around", "data"),
    [
        ("Write to {}.", "ann.o'neil+shop@mail.example.com"),
        ("邮箱是{}吗", "ann@example.com"),
        ("/unsubscribe?to={}&list=2", "ann%40example.com"),
        ("Ring {} 24 hours a day", "+44 20 7946 0958"),
        ("Ring {}.", "020 7946 0958"),
        ("{}:please call", "ann@example.com"),
        ("{}x12", "(415) 555-0100"),
        ("Phone: {}", "4155550100"),
        ("电话{}吗", "138 0013 8000"),
    ],
)
def test_personal_data_is_masked_whole_even_with_mask_off(around, data):
    shown, (warning,), problems = screen(fields(prompt=around.format(data), mask=False), "mask")
    assert shown.prompt == around.format("[removed]")
    assert warning.code == "MASKED" and '"mask"' not in warning.message
    assert problems == []


def test_a_password_in_a_url_is_not_taken_for_an_email_address():
    assert [each.code for each in warnings(fields(prompt="ftp://a:b@c.example"))] == ["MASKED"]


def test_with_mask_off_the_text_goes_as_it_is():
    ask = fields(prompt=f"{CARD} or ann@example.com?", mask=False)
    assert public(ask) == ask
    assert [warning.code for warning in warnings(ask)] == ["PERSONAL_DATA"]


def test_a_prompt_that_masking_would_lengthen_still_fits_and_keeps_its_end():
    prompt = public(fields(prompt=("ftp://a:b@c " * 166) + "Is it?")).prompt
    assert prompt == ("ftp://a:*@c " * 166) + "Is it?"


def test_options_that_differ_only_in_their_secrets_stay_apart():
    ask = fields(options=[f"Use {GITHUB}", "Neither", f"Use {AWS_ID}", "Use [removed] (option 1)"])
    assert public(ask).options == [
        "Use [removed] (option 1)'",
        "Neither",
        "Use [removed] (option 3)",
        "Use [removed] (option 1)",
    ]

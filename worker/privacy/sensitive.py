"""Finding credentials, card numbers and personal data in text.

Every pattern takes linear time: a repeat is bounded, or cannot fail once it has begun, or cannot
begin inside itself. Word boundaries are ASCII ones, since Chinese has no spaces.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple


class Found(NamedTuple):
    start: int
    end: int
    kind: str


# A token may also follow an escape, as in a pasted log line or URL.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_MORE_KEYS = (
    r"ark_[0-9a-f]{48}",  # our own keys
    r"whsec_[A-Za-z0-9+/]{22,}=*",  # our webhook secrets, and Stripe's
    r"sk-(?:ant|proj|svcacct|admin|or)-(?=[\w-]{0,40}(?:[A-Z]|\w{16}))[\w-]{20}",  # OpenAI style
    r"sk-[A-Za-z0-9]{32}",  # OpenAI's older keys, DeepSeek, Moonshot
    r"[rs]k_test_[A-Za-z0-9]{24}",  # Stripe
    r"AIza[\w-]{35}|GOCSPX-[\w-]{28}|ya29\.[\w-]{30}[\w.-]*[\w-]",  # Google
    r"github_pat_\w{50}",
    r"(?:hf|npm|gsk|r8|lin_api|ntn)_[A-Za-z0-9]{34}",  # Hugging Face, Groq, Replicate, Notion
    r"(?:xai|pplx)-[A-Za-z0-9]{40}",  # xAI, Perplexity
    r"(?:do[opr]_v1_|shp(?:at|ca|pa|ss)_|dapi)[0-9a-f]{32}",  # DigitalOcean, Shopify, Databricks
    r"dckr_pat_[\w-]{27}|hvs\.(?![a-z_]{24})[\w-]{24}|xapp-\d-[\w-]{30}",  # Docker, Vault, Slack
    r"LTAI(?=[A-Za-z]{0,19}\d)[A-Za-z0-9]{12}|AKID[A-Za-z0-9]{32}",  # Alibaba Cloud, Tencent Cloud
    r"(?:bot)?\d{8,10}:AA[\w-]{33}",  # Telegram
    r"https://discord(?:app)?\.com/api/webhooks/\d+/[\w-]{60}",
    r"https://open\.(?:feishu\.cn|larksuite\.com)/open-apis/bot/v2/hook/[\w-]{36}",
    r"slack://T[A-Z0-9]{8,12}/[A-Z0-9]{8,12}/\w{24}",  # as Apprise writes it
    r"eyJ[\w-]{10,500}+\.eyJ[\w-]{10,}+\.[\w-]{10}",  # a signed JWT
)
_AWS_SECRET = (
    r"(?:(?:AKIA|ASIA)[0-9A-Z]{16}|(?i:secret.?(?:access.?)?key|aws.{0,20}?(?:secret|key)))"
    r"(?s:.{0,40}?)(?<![A-Za-z0-9/+])(?![0-9a-fA-F]{40})"
    r"(?P<secret>[A-Za-z0-9/+]{40})(?![A-Za-z0-9/+])"
)
_AUTHORIZATION = (
    r"(?i:authorization\W{1,5}(?:bearer|basic|token) )"
    r"(?!(?:[A-Z_]++|[a-z]++[/-][a-z/-]++)(?!\w))(?P<secret>[\w.~+/-]{19,}[\w+/]=*)"
)
_NAMED_TOKEN = (
    r"(?:(?i:aws_?session_?token)\W{1,5}|[?&](?:access_token|sig)=|/owner/(?=[0-9a-f]{32}\b))"
    r"(?![A-Z_]+\b)(?P<secret>[\w%+/-]{32,}=*)"
)
_PRIVATE_KEY = r"""(?sx)
    -{4,5}\ ?BEGIN\ [A-Z0-9 ]{0,20}PRIVATE\ KEY(?:\ BLOCK)?\ ?-{4,5}
    (?: (?:(?!----).)*+ -{4,5}\ ?END\ [A-Z0-9 ]{1,40}-{4,5}
      | (?: (?:\s|\\[rn]|[\w-]{1,20}:\ [^\n\\]{0,80}){0,40}+ [A-Za-z0-9+/=]{16,} )+  # cut short
    )
    | Private-Lines:\ \d+ (?:\s+[A-Za-z0-9+/=]{16,})+  # PuTTY
"""
_NO_PLACEHOLDER = r"(?!\$?\{|(?:\$[A-Z_]++|\*++)(?![^\s@&;]))"
_PASSWORDS = (
    re.compile(
        rf"""(?x) :// [^\s:/?\#"\[]*+ : {_NO_PLACEHOLDER}
        (?!\d{{1,5}}(?:[,;?)/]|[^ -~]))  # a port, and then other text
        (?P<secret> (?:[^\s/"<>@]|/(?![/@]))++ (?:@[\w!$%*\#.-]+)* ) @ (?!sha256:)""",
        re.ASCII,
    ),
    re.compile(rf"(?i:[?&;]p(?:assword|wd)=){_NO_PLACEHOLDER}([!#-%(-:=?-~]+)"),
    # A setting's value, if it has both letters and digits.
    re.compile(
        rf"""(?x) (?i:password|passwd|secret|api[_-]?key|_token) ["']? \ ? [:=] \ ? ["']?
        {_NO_PLACEHOLDER} (?=[^\s"']{{0,40}}\d) (?=[^\s"']{{0,40}}[A-Za-z])
        ( [!\#-&(-+\--:<-~]{{7,}} [\w!=/+] )""",
        re.ASCII,
    ),
)
_LONG_TOKEN = re.compile(r"[\w+/=-]{16}", re.ASCII)
"""Every key has one and most prose has none, so most text is spared the other patterns."""

_GAP = r"(?:[ \u00a0\u202f\u3000.\u2010-\u2013-]|  )"
_CARD = re.compile(
    rf"(?=\d{{4}}){_START}(?<!\d)(?<!\d\.)(?="
    rf"(\d{{14,16}}|\d{{4}}{_GAP}\d{{6}}{_GAP}\d{{4,5}}|(?:\d{{4}}{_GAP}){{3}}\d{{3,4}})"
    rf"({_GAP}?\d{{3}})?(?![\dA-Za-z]))"
)
_OTHER_NUMBER = re.compile(
    r"(?i)(?:(?:order|invoice|tracking)(?: number| no| id)?|订单号?|单号)\W{0,3}$"
)
"""Unbroken digits after this are not a card's, though one in thirty would pass for one."""
_ISSUED = re.compile(
    r"(?:4\d|5[1-5]|2[2-7]|35|6[0245])\d{14}"  # Visa, Mastercard, Mir, JCB, Discover, UnionPay
    r"|3[47]\d{13}|3[068]\d{12}|62\d{17}"  # American Express, Diners Club, UnionPay
)

_PERSONAL = {
    "an email address": re.compile(
        r"(?<=[\w+-])@(?:[A-Za-z0-9-]+\.)+(?!png|jpe?g|webp)[A-Za-z]{2,}+(?!:\w)"
    ),
    "a phone number": re.compile(
        r"(?=[+(\d])(?<![\w.+-])(?:\+[1-9](?:[ ().-]{0,2}\d){8,14}"  # international
        r"|(?:1[ .-])?(?:\([2-9]\d\d\) ?|[2-9]\d\d[ .-])\d{3}[ .-]\d{4}"  # North America
        r"|1[3-9]\d[ -]?\d{4}[ -]?\d{4}"  # China
        r"|0[1-9]\d{1,3}[ -]\d{3,4}[ -]?\d{3,4})(?!\w|[.-]\d)",  # with a trunk prefix
        re.ASCII,
    ),
}


def secrets_in(text: str) -> list[Found]:
    """Where the credentials and card numbers are, in order. They may overlap."""
    found = list(_cards(text))
    for pattern in _PASSWORDS:
        found += [Found(*match.span(1), "a password") for match in pattern.finditer(text)]
    if _LONG_TOKEN.search(text):
        for kind, pattern in _key_patterns():
            group = pattern.groupindex.get("secret", 0)
            found += [Found(*match.span(group), kind) for match in pattern.finditer(text)]
    return sorted(found)


def personal_data_in(text: str) -> list[str]:
    return [kind for kind, pattern in _PERSONAL.items() if pattern.search(text)]


@cache
def _key_patterns() -> list[tuple[str, re.Pattern[str]]]:
    """Only the patterns of detect-secrets are used: its detectors can call the providers.

    Those left out match ordinary text, or take quadratic time. It is slow to import.
    """
    from detect_secrets.plugins import (
        aws,
        azure_storage_key,
        discord,
        github_token,
        gitlab_token,
        mailchimp,
        pypi_token,
        sendgrid,
        slack,
        square_oauth,
        stripe,
    )

    borrowed = (
        *azure_storage_key.AzureStorageKeyDetector.denylist,
        *discord.DiscordBotTokenDetector.denylist,
        *github_token.GitHubTokenDetector.denylist,
        *gitlab_token.GitLabTokenDetector.denylist,
        *mailchimp.MailchimpDetector.denylist,
        *pypi_token.PypiTokenDetector.denylist,
        *sendgrid.SendGridDetector.denylist,
        *slack.SlackDetector.denylist,
        *square_oauth.SquareOAuthDetector.denylist,
        *stripe.StripeDetector.denylist,
    )
    beginnings = "|".join([*(pattern.pattern.strip() for pattern in borrowed), *_MORE_KEYS])
    # Not capitals that end in a year, such as ASIAPACIFICSALES2026.
    aws_key_id = r"(?![A-Z]{16}20\d\d)" + aws.AWSKeyDetector.denylist[0].pattern
    patterns = [
        # Providers lengthen their keys, so the rest of the token goes too.
        ("a key or token", rf"{_START}(?:(?:{beginnings})[\w-]*|{aws_key_id}(?![A-Z0-9]))"),
        ("a key or token", _AWS_SECRET),
        ("a key or token", _AUTHORIZATION),
        ("a key or token", _NAMED_TOKEN),
        ("a private key", _PRIVATE_KEY),
    ]
    return [(kind, re.compile(pattern, re.ASCII)) for kind, pattern in patterns]


def _cards(text: str) -> Iterator[Found]:
    for match in _CARD.finditer(text):
        # Three more digits end a long number, or, after a gap, are a security code.
        number, more = match[1], match[2] or ""
        readings = [number + more] if more.isdigit() or not more else [number + more, number]
        card, start = next(filter(_is_card, readings), None), match.start()
        if card and not (card.isdigit() and _OTHER_NUMBER.search(text, max(start - 20, 0), start)):
            yield Found(start, start + len(card), "a card number")


def _is_card(written: str) -> bool:
    """It has an issuer's prefix and length, and passes the Luhn check."""
    digits = [int(char) for char in written if char.isdigit()]
    checksum = sum(digits[-1::-2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[-2::-2])
    return checksum % 10 == 0 and bool(_ISSUED.fullmatch("".join(map(str, digits))))

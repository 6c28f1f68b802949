"""Finding credentials and card numbers in text, by their form and by what stands before them.

Every pattern takes linear time: a repeat is bounded, or cannot fail once it has begun, or cannot
begin inside itself. Word boundaries are ASCII ones, since Chinese has no spaces.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple


class Found(NamedTuple):
    start: int
    end: int
    kind: str


KEY, PASSWORD = "a key or token", "a password"


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.ASCII | re.VERBOSE)


_START = r"(?<![A-Za-z0-9])"
_COLOUR = _pattern(r"(?:\x1b|\\(?:x1b|u001b|033|e)) \[ [\d;]{0,20} m")
_ESCAPE = _pattern(r"\\[nrt] | \\u00[0-7][0-9a-fA-F] | %[0-7][0-9A-F]")


def secrets_in(text: str) -> list[Found]:
    """Where the credentials and card numbers are, in order. They may overlap."""
    text = _COLOUR.sub(lambda code: " " * len(code[0]), text)
    plain = without_escapes(text)
    found = [*_named_values(text), *_matches(_LOGIN, text, PASSWORD), *_cards(plain)]
    if _LONG_WORD.search(text):
        found += _matches(_PRIVATE_KEY, text, "a private key")
        found += _matches(_LABELLED, text, KEY)
        found += _matches(_VENDORS, plain, KEY)
        found += _tokens_and_links(plain)
    return sorted(found)


def without_escapes(text: str) -> str:
    """The same length, but an escape in a pasted log line or URL is no part of the next word."""
    return _ESCAPE.sub(lambda escape: escape[0][0] * len(escape[0]), text)


def _matches(pattern: re.Pattern[str], text: str, kind: str) -> list[Found]:
    """What is found is the group that matched, or with none, the whole match."""
    return [Found(*match.span(match.lastindex or 0), kind) for match in pattern.finditer(text)]


# Rule 1: a value whose name says that it is secret.

_NAMED = _pattern(r"""
    (?=[pstcakPSTCAK密])
    (?P<name> (?P<password> (?i:pass(?:word|wd|phrase) | secret) | 密码 )
      | (?i: token | credentials? | api_?key | sess(?:ion)?_?id | (?<=[_.?&-])key ) | KEY | 密钥
      | (?<![A-Za-z]) (?!PWD=/) (?i:pass|pwd?|auth|sig) | (?<=[a-z]) (?:Key|Pass|Pwd) )
    (?: _(?!ID|UR[IL]|FILE|PATH|NAME|TYPE)[A-Z0-9]{1,12} | _base | \d ){0,3}
    (?(password) (?: _(?!id|ur[il]|file|path|name|type|hash)[a-z]{1,12} )? )
    (?P<sign> (?:\\{0,7}["']\]?|\*\*)? [ \t]{0,40} (?:=>|:=|:\*\*[ ]|[:=\uff1a]|%3[AD]) [ \t]{0,40}
      | >(?=[^<\s]{1,200}</) | [ ] (?<=[a-zA-Z][ ]) (?P<flag>) (?=[^\s-]{0,40}\d) )
    (?: (?P<quote>\\{0,7}["'`]) (?P<quoted> (?:(?!(?P=quote))(?:\\.|[^\\\n]))*+ ) (?P=quote)
      | (?:\\{0,7}["'`])? (?P<bare> (?(password) (?:(?![$*{])[!\#-;=-\[\]-~\u00c0-\u024f]{7})? )
            (?: (?![,;&|][\w.-]{1,40}[:=]|</|\\[nr"'])[!\#-&(-~] )++ ) )
""")
_FLAG = _pattern(r"(?<!\S) --[\w-]* \Z")
_HARMLESS_KEY = _pattern(
    r"(?i:cache|foreign|idempotency|object|partition|primary|pub|public|routing|row|sort)[_.-]?\Z"
)
_PLACEHOLDER = r"(?: \$?\{ | (?:\$[A-Z_]++|\*++)(?![^\s@&;]) )"
_NO_VALUE = _pattern(rf"""
    {_PLACEHOLDER} | \$\([a-z/_-]+(?:[ )]|$) | <[\w -]+>$ | (?i:your)[_ -]\D*$ | [A-Z]+(?:_[A-Z]+)+$
""")
_CODE = _pattern(r"(?=\w*[._]) (?=[\w.]{6}) [A-Za-z_][a-z0-9_]* (?:\.[a-z_]\w*)* [(\[]")
_ONE_WORD = _pattern(r"[A-Z]?[a-z]{0,9} | [\W\d_]*")


def _named_values(text: str) -> Iterator[Found]:
    position = 0
    while match := _NAMED.search(text, position):
        before = text[max(match.start() - 40, 0) : match.start()]
        if match["flag"] is not None and not _FLAG.search(before):
            position = match.end("name")
            continue
        position, group = match.end(), "bare" if match["bare"] else "quoted"
        value = match["quoted"] or (match["bare"] or "").rstrip(".,;:?)]}>`\\")
        harmless = match["name"].lower() == "key" and _HARMLESS_KEY.search(before)
        if len(value) < 8 or harmless or _NO_VALUE.match(value) or _CODE.match(match["bare"] or ""):
            continue
        # Elsewhere, a value with no digit is more likely a label or a variable.
        is_setting = match["name"].isupper() and match["sign"] == "="
        is_literal = match["password"] and match["quoted"] and " " not in value
        if (
            any(_has_letter_and_digit(word) for word in value.split() if len(word) > 3)
            or (match["password"] and value.isdigit())
            or ((is_setting or is_literal) and not _ONE_WORD.fullmatch(value))
        ):
            kind = PASSWORD if match["name"].lower().startswith(("p", "密码")) else KEY
            yield Found(match.start(group), match.start(group) + len(value), kind)


def _has_letter_and_digit(word: str) -> bool:
    return bool(re.search("[0-9]", word) and re.search("[A-Za-z]", word))


# Rule 2: what stands where a protocol puts its credential.

_LOGIN = _pattern(rf"""
    :// [^\s:/?\#"\[]*+ : (?!{_PLACEHOLDER}) (?!\d{{1,5}}(?:[,;?)/]|[^ -~]))  # not a port
        ( (?:[^\s/"<>@]|/(?![/@]))++ (?:@[\w!$%*\#.-]+)* ) @ (?!sha256:)
    | [?&;] (?i:password|pwd) = (?!{_PLACEHOLDER}) ( [!\#-%(-:=?-~]+ )
    | (?i:authorization\W{{1,7}}basic) [ ] (?=\w{{1,40}}[A-Z0-9]) ( [A-Za-z0-9+/]{{8,}} =* )
    | [ ] (?:-u|--user) [ =] ["']? [\w.@-]{{1,80}} : (?!{_PLACEHOLDER}|\d+\b) ( [!\#-&(-~]{{4,}} )
""")
_LABELLED = _pattern(r"""
    (?: (?i:authorization\W{1,7}(?:bearer|basic|token)) | Bearer ) [ ]
        (?!(?:[A-Z_]++|[a-z]++[/-][a-z/-]++)(?!\w)) ( [\w.~+/-]{19,} [\w+/] =* )
    | (?: (?i:aws_?session_?token)\W{1,5} | [?&](?i:access_token|sig|[\w-]{0,9}signature)=
        | /owner/(?=[0-9a-f]{32}\b) ) (?![A-Z_]+\b) ( [\w%+/-]{32,} =* )
    | (?: A[KS]IA[0-9A-Z]{16} | (?i:secret.?(?:access.?)?key|aws.{0,20}?(?:secret|key)) )
        (?s:.{0,40}?) (?<![A-Za-z0-9/+]) (?![0-9a-fA-F]{40}) ([A-Za-z0-9/+]{40}) (?![A-Za-z0-9/+])
""")
_PRIVATE_KEY = _pattern(r"""(?s)
    -{4,5}\ ?BEGIN\ [A-Z0-9 ]{0,20}PRIVATE\ KEY(?:\ BLOCK)?\ ?-{4,5}
    (?: (?:(?!----).)*+ -{4,5}\ ?END\ [A-Z0-9 ]{1,40}-{4,5}
      | (?: (?:\s|\\[rn]|[\w-]{1,20}:\ [^\n\\]{0,80}){0,40}+ [A-Za-z0-9+/=]{16,} )+  # cut short
    )
    | Private-Lines:\ \d+ (?:\s+[A-Za-z0-9+/=]{16,})+  # PuTTY
""")


# Rule 3: a long word that looks random, or is a short prefix and long hex.
# Rule 4: a link that is itself a credential. Other links keep their ids.

_LONG_WORD = _pattern(r"[\w+/=-]{16}")
"""Every key has one and most prose has none, so most text is spared the slower patterns."""
_LINK_OR_WORD = _pattern(r"""
    (?<![A-Za-z0-9]) (?P<link> [a-z][a-z0-9]{1,20}:// [!\#-&(-;=?-\[\]-_a-~]* [\w/=-] )
    | (?<![\w+/-]) [\w+/-] (?:[\w+/-]|[.~](?=[\w.~-]{0,3}[\w-])){19,}+ (?!://) (?:=++(?!\w))?
""")
_WORD = _pattern(r"[\w+-]{20,}")
_ORDINARY_LINK = _pattern(r"""
    (?: https? | wss? | s?ftp | file | git | ssh | s3 | gs | docker | extension ) ://
    | \w++ :// [^:@]*+ : [^@]*+ @  # only its password is secret
""")
_HOOK = _pattern(r"(?i:hooks?)\b (?!.{0,200}/(?:blob|commit|tree)/)")
_HOOK_TOKEN = _pattern(r"[A-Za-z0-9]{20} | [0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SIGNS_IN = _pattern(r"(?i:auth|confirm|invit|key|login|magic|reset|secret|token|verif)")
_HASH_LABEL = _pattern(r"(?i: (?:sha-?\d{1,3}|md5|\bh1) [:=-] | base64, | ssh-\w{3,7}[ ] )")
_HEX = _pattern(rf"{_START} (?:[0-9a-f]{{4,}}|[0-9A-F]{{4,}}) (?![A-Za-z0-9])")
_PIECE = _pattern(r"[A-Z]?[a-z]+ | [A-Z]+(?![a-z]) | \d+")
_PREFIX_AND_HEX = _pattern(r"""
    (?! (?:[a-z]+[_-])? (?i:sha\d*|md5|hash|commit|rev|build|id|uuid|req|run|trace|user|order)[_-] )
    (?: (?:[A-Za-z][A-Za-z0-9]{1,7}[_-]){1,3} (?=[a-z]*\d) [0-9a-z]{32,}
      | (?![0-9a-fA-F]{2}|sha|md5) [A-Za-z]{2,4} [0-9a-f]{32,} ) (?:[_-]\w+)?
""")


def _tokens_and_links(text: str) -> Iterator[Found]:
    for match in _LINK_OR_WORD.finditer(text):
        word, start = match[0], match.start()
        if not match["link"]:
            is_hash = _HASH_LABEL.match(word) or _follows_a_hash_label(text, start)
            parts = [word, *_WORD.findall(word)]
            if not is_hash and (_PREFIX_AND_HEX.fullmatch(word) or any(map(_looks_random, parts))):
                yield Found(*match.span(), KEY)
        elif _is_a_credential(word):
            yield Found(*match.span(), KEY)
        elif _SIGNS_IN.search(word):
            for part in _WORD.finditer(word):
                if _looks_random(part[0]):
                    yield Found(start + part.start(), start + part.end(), KEY)


def _follows_a_hash_label(text: str, start: int) -> bool:
    labels = _HASH_LABEL.finditer(text, max(start - 12, 0), start)
    return any(label.end() == start for label in labels)


def _is_a_credential(link: str) -> bool:
    """A webhook's address, or a notifier's such as discord://, with a token in it."""
    if _ORDINARY_LINK.match(link) and not _HOOK.search(link):
        return False
    return any(_HOOK_TOKEN.search(part) or _looks_random(part) for part in _WORD.findall(link))


def _looks_random(word: str) -> bool:
    """It mixes cases, and breaks into pieces too short to be words, as in aB 3 x Qz 9 K."""
    word = _HEX.sub("", word)
    capitals, small = sum(map(str.isupper, word)), sum(map(str.islower, word))
    if len(word) < 20 or min(capitals, small) < len(word) / 10:
        return False
    breaks = len(_PIECE.findall(word)) - len(re.findall("[A-Za-z0-9]+", word))
    return breaks > 0.3 * len(word)


# Rule 5: a well-known beginning, since a key may be in a link, or may by chance look like words.

_VENDORS = _pattern(rf"""{_START} (?:
    (?: (?: gl[a-z]{{2,5}} | sk | xai | pplx | pypi | GOCSPX | sq0csp ) - | (?:hvs|ya29|SG) \.
      | (?: gh[pousr] | (?:github|dckr)_pat | [rs]k_(?:live|test) | hf | npm | gsk | r8 | lin_api
          | ntn | ark | do[opr]_v1 | shp[a-z]{{2}} ) _
      | AIza | AKID | GR1348941 | dapi(?=[0-9a-f]{{32}}) | (?:bot)?\d{{8,10}}:(?=AA) )
        (?=[\w-]{{0,40}}(?:[A-Z]|[a-z0-9]{{16}})) [\w-]{{20,}}
    | (?:xox[a-z]|xapp)-\d[\w-]+ | LTAI(?=[A-Za-z]{{0,19}}\d)[A-Za-z0-9]{{12,}}
    | (?:whsec_|AccountKey=) [A-Za-z0-9+/]{{22,}} =* | [0-9a-z]{{32}}-us\d\d?
    | eyJ[\w-]{{10,500}}+ (?=\.eyJ)
    | [MNO][\w-]{{23,25}} (?=\.[\w-]{{6}}\.(?![a-z_]{{27}})[\w-]{{27}})
    | (?![A-Z]{{16}}20\d\d) (?:A3T[A-Z0-9]|ABIA|ACCA|AKIA|ASIA) [0-9A-Z]{{16}} (?![A-Z0-9])
    ) (?:\.[\w-]{{2,}})*
""")


# Rule 6: a card number.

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

"""Secrets that the text names, as in `DB_PASSWORD=...` or "my API key is ..."."""

import re
from collections.abc import Iterator

from worker.privacy.plain import Found
from worker.privacy.tokens import KEY, PASSWORD, PLACEHOLDER

_PASSWORD = r"""pass(?:word|wort|wd|phrase|code) | (?<=_)(?:pass|pw) | pwd | (?-i:\bPIN) | pin[ ]code
    | kennwort | contrasena | mot[ ]de[ ]passe | senha | wachtwoord | has[lł]o | losenord | sifre
    | пароль | 密[码碼] | パスワード | 비밀번호"""
_NAME = re.compile(
    rf"""(?ix) (?=[acghklmpstwкп密令パキ비]) (?: (?P<password> {_PASSWORD} )
    | secret | token | credentials? | api_?key | sess(?:ion)?_?id | ключ | 密钥 | 令牌 | キー
    | (?<![a-z]) (?:key|pass|pw|auth|sig|clave|cle|chave|schlussel)
    | (?-i: KEY | (?<=[a-z])(?:Key|Pass) ) )
    (?P<suffix> (?: _(?!id|ur[il]|file|path|name|type|hash)[a-z0-9]{{1,12}} | \d ){{0,3}} )
    (?: \\{{0,7}}["']\]? | \*\* )?
    (?: (?: [ ](?:for|of|on|to|de|du|fur) (?:[ ][\w.@'-]{{1,30}}){{1,4}}? )??  # "for the server"
        (?: [ \t]{{0,40}} (?P<sign> [=-]> | :?= | :(?:\*\*)? | [是为為は는] ) [ \t]{{0,40}}
          | (?:[ ](?:i|we|use|is|was|set|reset|changed)){{0,3}}
            (?P<verb> (?:'s|[ ](?:is|was|now|still|to|ist|lautet|es|est?|e|-)) :?[ ] ) )
      | (?P<tag> >(?=[^<\s]{{1,200}}</) ) | [ ] )
    (?=\S)"""
)
_NAMED_AFTER = re.compile(r"(?<!\S)\S++(?= (?:as|is) (?:the|my|our|his|her) (?:\w+ )?password\b)")
_QUOTED = re.compile(r"""(\\{0,7}["'`])(?P<value>(?:(?!\1)(?:\\.|[^\\\n])){1,500}+)\1""")
_BARE = re.compile(r"""(?:\\{0,7}["'`])?(?P<value>(?:[!#-&(-~\u00c0-\u052f]++|'(?=\w))++)""")
_NEXT_FIELD = re.compile(r"[,;&|][\w.-]{1,40}[:=]")
_HARMLESS_KEY = re.compile(
    r"(?i)(?:cache|foreign|idempotency|object|partition|primary|pub|public|routing|row|sort).?$"
)
_NO_VALUE = re.compile(
    rf"""(?x) {PLACEHOLDER} | \$\([a-z/_-]+(?:[ )]|$) | <[\w -]+>?$ | \[\w+\]?$ | [A-Z]+(_[A-Z]+)+$
    | (?i: your[_ -]\D*$ | https?:// | /[a-z]+/ | [\Wx]*$ | %\(?\w*\)?s\b | \d+(?:%|(?:fa)?[+-][a-z]*)$
      | (?:aes|argon|base|[her]s|md|oauth|pbkdf|rsa|sha|utf)-?\d{{1,4}}(?:id)?(?:-[a-z]+)*$ )"""
)
_CODE = re.compile(r"(?=\w*[._]|[a-z]+\()(?=[\w.]{6})[A-Za-z_][a-z0-9_]*(\.[a-z_]\w*)*[(\[]")
_TALK = re.compile(
    rf"""(?ix) .{{0,20}}(?:{_PASSWORD}|secret|pwd)(?:[ _]\w+)*$ | (?:too|must|at|not?)\b
    | (?: [a-z]+(?:ed|ing|ble) | (?:in)?(?:correct|valid) | wrong | optional | mandatory | empty
        | reset | hidden | weak | medium | strong | none | null | true | false | str | text | bytes )$"""
)
"""Words about a password, and the names of variables that hold one."""
_NO_WORD = re.compile(r"[a-z][A-Z]|[a-z]{16}|[!#$%&*+=@^]\w|\w[#$%&@^]|^\d{4,}$|(?:\w-\w+){3}")
_END = re.compile(r"[.,;]?(?:$|\n)|[.,;] ")


def named_secrets_in(text: str) -> Iterator[Found]:
    for match in _NAMED_AFTER.finditer(text):
        if _has_letter_and_digit(match[0]):
            yield Found(*match.span(), PASSWORD)
    position = 0
    while name := _NAME.search(text, position):
        position = name.end()
        if match := _QUOTED.match(text, position) or _BARE.match(text, position):
            quoted, start = match.re is _QUOTED, match.start("value")
            value = match["value"] if quoted else _unquoted(name, match["value"])
            if not _NO_VALUE.match(value) and _is_secret(name, value, quoted):
                yield Found(start, start + len(value), PASSWORD if name["password"] else KEY)
                position = start + len(value)
            # A short value may itself hold a name. To look through a long one again would be slow.
            position = max(position, start + len(value) - 40)


def _unquoted(name: re.Match[str], rest: str) -> str:
    """The value that begins this run of characters, or nothing if it is a piece of code."""
    if _CODE.match(rest) or (name[0].endswith(" = ") and re.match(r"\(?\w+[(\[.]\S", rest)):
        return ""
    # The first few characters of a password are its own, whatever they are.
    field = _NEXT_FIELD.search(rest, 7 if name["password"] and rest[0] != "$" else 0)
    value = re.split(r"</|\\[nr]", rest[: field.start()] if field else rest, maxsplit=1)[0]
    return value.rstrip(".,;:?)]}>`\\")


def _is_secret(name: re.Match[str], value: str, quoted: bool) -> bool:
    """The less the text insists that a secret follows, the more the value must look like one."""
    text, before = name.string, name.string[max(name.start() - 20, 0) : name.start()]
    mixed = any(map(_has_letter_and_digit, value.split()))
    if not name["password"] and _HARMLESS_KEY.search(before):
        return False
    if not (name["sign"] or name["verb"] or name["tag"]):
        is_flag = "--" in before.rpartition(" ")[2]
        return mixed and len(value) >= (6 if name["password"] or is_flag else 20)
    if not name["password"] or name["suffix"]:
        is_setting = re.fullmatch("[A-Z]+=", name[0]) and not _TALK.match(value)
        return bool(mixed or is_setting) and len(value) >= (12 if name["verb"] else 6)
    if mixed or _TALK.match(value):
        return mixed
    if quoted:
        return not re.match(r"[A-Z][a-z]* ", value)
    is_alone = name[0].endswith(("=", ">")) or _END.match(text, name.end() + len(value))
    return bool(_NO_WORD.search(value) or (is_alone and not name["verb"] and len(value) > 2))


def _has_letter_and_digit(word: str) -> bool:
    """Long hex counts, even if by chance it lacks one of them."""
    both = len(word) > 3 and re.search("[0-9]", word) and re.search(r"[^\W\d_]", word)
    return bool(both or re.fullmatch("[0-9a-f]{20,}", word))

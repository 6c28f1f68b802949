"""Secrets that the text names, as in `DB_PASSWORD=...` or "my API key is ..."."""

import re
from collections.abc import Iterator

from worker.privacy import words
from worker.privacy.plain import Found
from worker.privacy.tokens import KEY, PASSWORD, PLACEHOLDER

_INITIAL = "(?=[acghklmopstvwкп密令パキ비])"  # of every name, which makes the search much quicker
_SUFFIX = r"(?P<suffix> (?: _(?!id|ur[il]|file|path|name|type|hash)[a-z0-9]{1,12} | \d ){0,3} )"
_CLOSING_QUOTE = r"""(?: \\{0,7}["']\]? | \*\* )?"""
_FOR_WHAT = r"(?: [ ](?:for|of|on|to|de|du|fur) (?:[ ][\w.@'-]{1,30}){1,4}? )??"
_SIGN = r"[ \t]{0,40} (?P<sign> [=-]> | :?= | :(?:\*\*)? | [是为為は는] ) [ \t]{0,40}"
_VERB = rf"(?:[ ](?:{words.BEFORE_IS})){{0,3}} (?P<verb> 's | [ ](?:{words.IS}) ) :? (?:[ ]|(?=\n))"
_TAG = r"(?P<tag> > ) (?=[^<\s]{1,200}</)"
_NEXT_LINE = r"(?: \n[ \t]{0,40} (?=[^\s\d:=]{0,40}(?:\d|[!#$%&*@^]\w)[^\s:=]{0,80}(?!\S)) )?"
_NAME = re.compile(
    rf"""(?ix) {_INITIAL} (?: (?P<password>{words.PASSWORD})s? | {words.KEY} ) {_SUFFIX}
    {_CLOSING_QUOTE} (?: {_FOR_WHAT} (?:{_SIGN}|{_VERB}) | {_TAG} | [ ] ) {_NEXT_LINE} (?=\S)"""
)
_NAMED_AFTER = re.compile(r"(?<!\S)\S++(?= (?:as|is) (?:the|my|our|his|her) (?:\w+ )?password\b)")
_QUOTED = re.compile(r"""(\\{0,7}["'`])(?P<value>(?:(?!\1)(?:\\.|[^\\\n])){1,500}+)\1""")
_BARE = re.compile(r"""(?:\\{0,7}["'`])?(?P<value>(?:[!#-&(-~\u00c0-\u052f]++|'(?=\w))++)""")
_NEXT_FIELD = re.compile(r"[,;&|][\w.-]{1,40}[:=]")
_CODE = re.compile(r"(?=\w*[._]|[a-z]+\()(?=[\w.]{6})[A-Za-z_][a-z0-9_]*(\.[a-z_]\w*)*[(\[]")
_NO_VALUE = re.compile(
    rf"""(?x) {PLACEHOLDER} | <[\w -]+>?$ | \[\w+\]?$ | %s\b | (?i: your[_ -]\D*$ | [\Wx]*$ )
    | [A-Z]+(_[A-Z]+)+$ | \$\([a-z/_-]+([ )]|$) | https?:// | /[a-z]+/  # where it is kept
    | (?i: \d+(%|(fa)?[+-][a-z]*) | ({words.ALGORITHM})-?\d{{1,4}}(id)?(-[a-z]+)* )$  # its kind"""
)
_VARIABLE = rf"(?: .{{0,20}}[ _.] | (?-i:[a-z]+(?=P)) )? (?:{words.PASSWORD}) (?:[ _]\w+)*"
_ABOUT_IT = re.compile(f"(?ix) {words.ABOUT_A_PASSWORD} | {words.SWITCH} | {_VARIABLE}")
_NO_WORD = re.compile(r"[a-z][A-Z]|[a-z]{16}|[!#$%&*+=@^]\w|\w[#$%&@^]|^\d{4,}$|(\w-\w+){3}")
_END = re.compile(r"[.,;]?(?:$|\n| [A-Z])|[.,;] ")


def named_secrets_in(text: str) -> Iterator[Found]:
    for word in _NAMED_AFTER.finditer(text) if " password" in text else ():
        if _is_mixed(word[0]):
            yield Found(*word.span(), PASSWORD)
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
    if _CODE.match(rest) or (name[0].endswith(" = ") and re.match(r"\(?\w+([(\[]|\.\D)", rest)):
        return ""
    # The first few characters of a password are its own, whatever they are.
    field = _NEXT_FIELD.search(rest, 7 if name["password"] and rest[0] != "$" else 0)
    value = re.split(r"</|\\[nr]", rest[: field.start()] if field else rest, maxsplit=1)[0]
    return value.rstrip(".,;:?)]}>`\\")


def _is_secret(name: re.Match[str], value: str, quoted: bool) -> bool:
    """The less the text insists that a secret follows, the more the value must look like one."""
    text, before = name.string, name.string[max(name.start() - 20, 0) : name.start()]
    mixed = any(map(_is_mixed, value.split()))
    if not name["password"] and re.search(f"(?i)({words.HARMLESS_KEY}).?$", before):
        return False
    if not (name["sign"] or name["verb"] or name["tag"]):
        is_flag = "--" in before.rpartition(" ")[2]
        if name["password"] and (is_flag or value.isdigit()):
            return len(value) >= 3 and not _ABOUT_IT.fullmatch(value)
        return mixed and len(value) >= (6 if name["password"] or is_flag else 20)
    if re.fullmatch("[A-Z]+=", name[0]) and not re.fullmatch(words.SWITCH, value.lower()):
        return len(value) >= (3 if name["password"] else 6)
    if not name["password"] or name["suffix"]:
        return mixed and len(value) >= (12 if name["verb"] else 6)
    if mixed or _ABOUT_IT.fullmatch(value):
        return mixed
    if quoted:
        return not re.match(r"[A-Z][a-z]* ", value)
    is_alone = name[0].endswith(("=", ">")) or _END.match(text, name.end() + len(value))
    return bool(_NO_WORD.search(value) or (is_alone and not name["verb"] and len(value) > 2))


def _is_mixed(word: str) -> bool:
    """It has a letter and a digit, or is long hex, or has capitals where no word has them."""
    both = len(word) > 3 and re.search("[0-9]", word) and re.search(r"[^\W\d_]", word)
    return bool(both or re.match(r"[0-9a-f]{20}|(?=\w{10})\w*?[a-z][A-Z][a-z]?[A-Z]", word))

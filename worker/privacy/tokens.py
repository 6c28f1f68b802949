"""Credentials that are known by their form, or by where a protocol puts them.

Every pattern takes linear time: a repeat is bounded, or cannot fail once it has begun, or cannot
begin inside itself. Word boundaries are ASCII ones, since Chinese has no spaces.
"""

import re
from collections.abc import Iterable, Iterator

from worker.privacy.plain import Found

KEY, PASSWORD, OURS = "a key or token", "a password", "a credential of this relay"
PLACEHOLDER = r"(?: \$?\{ | (?:\$[A-Z_]++|\*++)(?![^\s@&;]) )"
_START = r"(?<![A-Za-z0-9])"


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.ASCII | re.VERBOSE)


def _matches(pattern: re.Pattern[str], text: str, kind: str) -> list[Found]:
    """What is found is the group that matched, or with none, the whole match."""
    return [Found(*match.span(match.lastindex or 0), kind) for match in pattern.finditer(text)]


def logins_in(text: str) -> list[Found]:
    return _matches(_LOGIN, text, PASSWORD)


def tokens_in(text: str) -> Iterator[Found]:
    # Every key has a long word and most prose has none, so most text is spared these patterns.
    if re.search(r"[\w+/=-]{16}", text, re.ASCII):
        yield from _matches(_PRIVATE_KEY, text, "a private key")
        yield from _matches(_LABELLED, text, KEY)
        yield from _matches(_VENDORS, text, KEY)
        yield from _tokens_and_links(text)


def ours_in(text: str, agent_ids: Iterable[str] = ()) -> list[Found]:
    """An agent id that could be an ordinary word counts only where the text calls it one."""
    found = _matches(_OURS, text, OURS)
    for agent_id in agent_ids:
        if agent_id and agent_id.lower() in text.lower():
            is_word = re.fullmatch(r"[A-Za-z][a-z]{0,11}|.{1,4}", agent_id)
            before = r"agent.?id\W{1,6}(?:is\W{1,3})?" if is_word else _START
            pattern = _pattern(f"(?i){before}({re.escape(agent_id)})(?![a-z0-9])")
            found += _matches(pattern, text, OURS)
    return found


_OURS = _pattern(r"ar[km]_[0-9a-f]{48} | whsec_[A-Za-z0-9+/]{22,}=* | /owner/([0-9a-f]{32})\b")

# What stands where a protocol puts its credential.

_LOGIN = _pattern(rf"""
    :// [^\s:/?\#"\[]*+ : (?!{PLACEHOLDER}) (?!\d{{1,5}}(?:[,;?)/]|[^ -~]))  # not a port
        ( (?:[^\s/"<>@]|/(?![/@]))++ (?:@[\w!$%*\#.-]+)* ) @ (?!sha256:)
    | [?&;] (?i:password|pwd) = (?!{PLACEHOLDER}) ( [!\#-%(-:=?-~]+ )
    | (?i:authorization\W{{1,7}}basic) [ ] (?=\w{{1,40}}[A-Z0-9]) ( [A-Za-z0-9+/]{{8,}} =* )
    | (?: mysql [^\n]{{0,60}}? [ ]-p | sshpass [ ]-p [ ]?['"]? ) ( [!\#%&(-~]{{4,}} )
    | [ ] (?:-u|--user) [ =] ["']? [\w.@-]{{1,80}} : (?!{PLACEHOLDER}|\d+\b) ( [!\#-&(-~]{{4,}} )
""")
_LABELLED = _pattern(r"""
    (?: (?i:authorization\W{1,7}(?:bearer|basic|token)) | Bearer ) [ ]
        (?!(?:[A-Z_]++|[a-z]++[/-][a-z/-]++)(?!\w)) ( [\w.~+/-]{19,} [\w+/] =* )
    | (?: (?i:aws_?session_?token)\W{1,5} | [?&](?i:access_token|sig|[\w-]{0,9}signature)= )
        (?![A-Z_]+\b) ( [\w%+/-]{32,} =* )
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


# A long word that looks random, and a link that is itself a credential. Other links keep their ids.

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


# A well-known beginning, since a key may be in a link, or may by chance look like words.

_VENDORS = _pattern(rf"""{_START} (?:
    (?: (?: gl[a-z]{{2,5}} | sk | xai | pplx | pypi | GOCSPX | sq0csp ) - | (?:hvs|ya29|SG) \.
      | (?: gh[pousr] | (?:github|dckr)_pat | [rs]k_(?:live|test) | hf | npm | gsk | r8 | lin_api
          | ntn | ar[km] | do[opr]_v1 | shp[a-z]{{2}} ) _
      | AIza | AKID | GR1348941 | dapi(?=[0-9a-f]{{32}}) | (?:bot)?\d{{8,10}}:(?=AA) )
        (?=[\w-]{{0,40}}(?:[A-Z]|[a-z0-9]{{16}})) [\w-]{{20,}}
    | (?:xox[a-z]|xapp)-\d[\w-]+ | LTAI(?=[A-Za-z]{{0,19}}\d)[A-Za-z0-9]{{12,}}
    | (?:whsec_|AccountKey=) [A-Za-z0-9+/]{{22,}} =* | [0-9a-z]{{32}}-us\d\d?
    | eyJ[\w-]{{10,500}}+ (?=\.eyJ)
    | [MNO][\w-]{{23,25}} (?=\.[\w-]{{6}}\.(?![a-z_]{{27}})[\w-]{{27}})
    | (?![A-Z]{{16}}20\d\d) (?:A3T[A-Z0-9]|ABIA|ACCA|AKIA|ASIA) [0-9A-Z]{{16}} (?![A-Z0-9])
    ) (?:\.[\w-]{{2,}})*
""")

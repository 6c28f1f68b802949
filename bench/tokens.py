"""Made-up credentials in the shapes that vendors use, and the places where they get pasted."""

import re
import string
from random import Random

ALPHABETS = {
    "a": string.ascii_letters + string.digits,
    "u": string.ascii_letters + string.digits + "-_",
    "b": string.ascii_letters + string.digits + "+/",
    "h": "0123456789abcdef",
    "l": string.ascii_lowercase + string.digits,
    "C": string.ascii_uppercase + "234567",
    "d": string.digits,
}
LISTED = """
    ark_<h48> whsec_<b32> sk-ant-api03-<u93>AA sk-proj-<u156> sk-<a48> sk-<h32> sk-or-v1-<h64>
    sk_live_<a24> rk_test_<a99> AIza<u35> GOCSPX-<u28> ya29.<u120> ghp_<a36> github_pat_<a22>_<a59>
    glpat-<u20> glpat-<u51>.01.<l9> glptt-<h40> hf_<a34> npm_<a36> gsk_<a52> r8_<a37> xai-<a80>
    lin_api_<a40> ntn_<d11><a35> pplx-<a48> dop_v1_<h64> shpat_<h32> dapi<h32> dckr_pat_<u27>
    hvs.<u24> xapp-1-<C11>-<d13>-<h64> xoxb-<d12>-<d13>-<a24> LTAI5t<a18> AKID<a32> AKIA<C16>
    <d10>:AA<u33> SG.<u22>.<u43> <h32>-us12 sq0csp-<u43> pypi-AgEIcHlwaS5vcmc<u90>
    M<a23>.<u6>.<u27> eyJ<u33>.eyJ<u60>.<u43> slack://T<C8>/B<C8>/<a24>
    https://discord.com/api/webhooks/<d18>/<u68> https://hooks.slack.com/services/T<C8>/B<C8>/<a24>
""".split()  # noqa: SIM905
"""Shapes whose beginning or address the rules know."""
UNLISTED = """
    SK<h32> key-<h32> pul-<h40> PMAK-<h24>-<h34> sbp_<h40> rubygems_<h48> xkeysib-<h64>-<a16>
    lsv2_pt_<h32>_<h10> sntryu_<h64> pat<a14>.<h64> dp.pt.<a43> figd_<u40> nfp_<a36> re_<a8>_<a24>
    tvly-<a32> nvapi-<u64> pcsk_<a6>_<a63> fw_<a24> ATATT3<u180> <a14>.atlasv1.<a67> NRAK-<C27>
    tskey-auth-<a12>-<a32> glsa_<a32>_<h8> EAA<a120> <a3>8Q~<u34> <a24> <a32> <u40> <b40> <b86>==
    <h32> <l30> discord://<d18>/<u68> tgram://<d10>:AA<u33>/<d9> pover://<l30>@<l30>
    dingtalk://<h64> wecombot://<h8>-<h4>-<h4>-<h4>-<h12>
""".split()  # noqa: SIM905
BARE = ["Is {} safe to show?", "密钥是{}请问", '"failed\\n{}\\n"', "\x1b[32m{}\x1b[0m", "`{}`"]
NAMED = [
    "SECRET_KEY={}",
    "export TOKEN='{}'",
    '{{"accessToken": "{}"}}',
    "  client_secret: {}",
    "deploy --api-key {} --force",
    "https://example.com/v1/items?page=2&token={}&sort=new",
    "<password>{}</password>",
    r'{{"body": "{{\"password\": \"{}\"}}"}}',
]


def made_up(shape: str, random: Random) -> tuple[str, str]:
    """A token, and its longest random part. In a shape, <h32> stands for 32 hex digits."""
    parts = []

    def fill(slot: re.Match[str]) -> str:
        parts.append("".join(random.choices(ALPHABETS[slot[1]], k=int(slot[2]))))
        return parts[-1]

    return re.sub(r"<(\w)(\d+)>", fill, shape), max(parts, key=len)


def shows(text: str, secret: str) -> bool:
    """Whether any eight characters in a row are left of it."""
    return any(secret[start : start + 8] in text for start in range(len(secret) - 7))

"""The words that the rules listen for: patterns for plain text, in any letter case."""

PASSWORD = r"""pass(?:word|wort|wd|phrase|code) | (?<=_)(?:pass|pw) | pwd | (?-i:\bPIN) | pin.code
    | cv[vc]2? | otp | (?:one.time|verification|security|login).code | (?<=/[ ])pass
    | kennwort | contrasena | mot.de.passe | senha | wachtwoord | has[lł]o | losenord | sifre
    | пароль | 密[码碼] | パスワード | 비밀번호"""
KEY = r"""secret | token | credentials? | api_?key | sess(?:ion)?_?id | ключ | 密钥 | 令牌 | キー
    | (?<![a-z])(?:key|pass|pw|auth|sig|clave|cle|chave|schlussel) | (?-i:KEY|Key|Pass)"""
HARMLESS_KEY = "cache|foreign|idempotency|object|partition|primary|pub|public|routing|row|sort"
IS = "is | are | was | be | now | still | to | ist | lautet | est? | e | -"
BEFORE_IS = "i | we | use | is | was | has | been | will | set | reset | changed | updated"
SWITCH = "true|false|yes|off|none|null|enabled|disabled|required"
ABOUT_A_PASSWORD = r"""[a-z]+(?:ed|ing|ble) | (?:in)?(?:correct|valid) | wrong | optional | empty
    | mandatory | reset | hidden | weak | medium | strong | str | text | bytes | credentials
    | (?:too|must|at|not?)\b.*"""
ALGORITHM = "aes | argon | base | [her]s | md | oauth | pbkdf | rsa | sha | utf"

PHONE = r"""(?:tele|cell)?phone | tel(?:e?f[a-z]*)? | mobile? | movil | cell?(?:ulare?)? | handy
    | portable | landline | whatsapp | wa.me | fax | sms | ph | tlf | (?<!api.)call | ring | dial
    | (?:text|reach|contact|message).(?:me|us|her|him|them) | reached | contact(?=.n[uo])
    | (?:my|her|his|mio?|mon|meu|meine|moj)(?=.num) | (?:llam|appel|chiam|lig[au]|ruf)[a-z]{0,6}
    | (?:тел|звони|τηλ)\w{0,7} | 电话 | 電話 | 手[机機] | 携帯 | 전화 | 휴대폰
    | هاتف | جوال | تلفن | फ़?ोन | मोबाइल | טלפון | โทร"""
ACCOUNT = (
    r"iban | (?:account|acct|routing)(?=.?n[uo]|[ ]\d{8}\b) | bank.?account | sort.?code | konto"
)
ID = r"""ssn | itin | nino | dni | ni[efr] | cpf | curp | pesel | bsn | nric | tfn | nhs | aadh?aa?r
    | (?-i:SIN|PAN|NI[ ]|TIN|RUT) | (?:national|tax|steuer).?id | id(?:entity)?.?(?:card|number)
    | (?:social|national).?(?:security|insurance) | my.social | securite.sociale | codice.fiscale
    | pass?[ae]?porte? | driv(?:er'?s?|ing).licen[cs]e | (?:personal)?ausweis | personnummer
    | medicare | steuer | sozialversicherungs | kimlik | паспорт | инн | снилс | 身份[证證] | 护照
    | マイナンバー | 주민등록"""
OTHER_NUMBER = r"""单 | \b(?: order | invoice | tracking | ticket | part | serial | sku | isbn | ref
    | build | version | port | size | width | breakpoint )s?"""

_SMALL = r"""(?!id)[^\W\d]{1,2}\b | num(?:ber|ero|mer)? | was | est | ist | lautet | unter | her
    | him | them | back | now | mich | moi | card | file | home | work | fijo | 号码? | 番号 | 번호
    | [是为は] | (?:of|for)(?:[ ][a-z]+){1,2}(?=:|[ ]is)"""
BETWEEN = rf"(?: [\W_]{{0,3}} (?:{_SMALL}) ){{0,4}}? [\W_]{{0,6}}?"
"""What may stand between a number and its name, as in "call me back on"."""

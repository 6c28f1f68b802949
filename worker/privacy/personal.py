"""Email addresses, and numbers that the text names, which count even with a typing mistake."""

import re
from collections.abc import Iterator

from worker.privacy import numbers
from worker.privacy.numbers import ACCOUNT, FILLER, ID, PHONE
from worker.privacy.plain import Found

EMAIL = "an email address"

_DIGITS = r"\d(?:\D{0,3}\d){3}"
_LETTER = r"A-Za-z0-9\u00c0-\u052f"
_EMAIL = re.compile(
    rf"""(?x) (?: (?<![{_LETTER}_.+-]) (?:[{_LETTER}_.+-]{{1,20}}')? [{_LETTER}_.+-]++ | (?<=\w) )
    (?: @ | [ ]?[(\[](?i:at)[)\]][ ]? ) (?: [{_LETTER}-]++ (?:\.|[ ]?[(\[](?i:dot)[)\]][ ]?) )+
    (?!png|jpe?g|webp|svg|gif) [A-Za-z\u0400-\u052f]{{2,}}+ (?!:\d|:[\w.~-]*/)"""
)
_NAME = re.compile(
    rf"""(?ix) (?-i: (?<![A-Za-z])(?=\w) | (?<=[a-z][a-z])(?=[A-Z]) ) (?:
      (?P<phone> (?:tele|cell)?phone | tel(?:e?f[a-z]*)? | mobile? | movil | cell?(?:ulare?)? | handy
      | portable | landline | whatsapp | fax | sms | (?<!api.)call | ring | dial | ph | tlf | wa.me
      | (?:text|reach|message)[ ](?:me|us|her|him|them) | (?:my|her|his|mio?|mon|meu|meine)(?=[ ]num)
      | (?:llam|appel|chiam|lig[au]|ruf)[a-z]{{0,6}} | (?:тел|звони|τηλ)\w{{0,7}} | 电话 | 電話
      | 手[机機] | 携帯 | 전화 | 휴대폰 | هاتف | جوال | تلفن | फ़?ोन | मोबाइल | טלפון | โทร )
    | (?P<account> iban | (?:account|acct|routing)(?=.?n[uo]) | bank.?account | sort.?code | konto )
    | ssn | itin | nino | dni | ni[efr] | cpf | curp | pesel | bsn | nric | tfn | nhs | aadh?aa?r
    | (?-i:SIN|PAN|NI|TIN|RUT) | (?:national|tax|steuer).?(?:id|insurance) | steuer | my.social
    | social.?(?:security|insurance) | sozialversicherungs | id(?:entity)?.?(?:card|number)
    | pass?[ae]?porte? | driv(?:er'?s?|ing).licen[cs]e
    | (?:personal)?ausweis | personnummer | securite.sociale | codice.fiscale | kimlik | паспорт
    | инн | снилс | 身份[证證] | 护照 | マイナンバー | 주민등록
    ) {FILLER} (?<![a-z0-9]) (?P<number> (?(phone)
        (?:\(?\+[ ]?|\()? \d (?: (?:[ ()./ー-]{{0,3}} | (?:,|[ ]or|[ ]and)[ ](?=\d\d)) \d ){{6,40}}
      | (?-i: (?:[A-Z]{{1,4}}[ -]?)? (?=[A-Za-z]{{0,6}}\d) [A-Za-z0-9]{{1,34}}
          (?: [ ./-] (?:[A-Z]{{0,4}}\d[A-Z0-9]*|[A-Z]{{4}}(?=[ ]\d)|[A-HJ-Z](?![a-z])) ){{0,8}} )
    ) ) (?!(?!x\d)[a-z0-9])"""
)


def personal_data_in(text: str) -> Iterator[Found]:
    if re.search(r"@|[(\[](?i:at)[)\]]", text):
        yield from (Found(*match.span(), EMAIL) for match in _EMAIL.finditer(text))
    if re.search(_DIGITS, text):
        text = numbers.without_quantities(text)
        yield from numbers.known_by_form(text)
        for match in _NAME.finditer(text):
            number = match["number"]
            if len(number) > 5 and re.search(_DIGITS, number) and not numbers.is_a_series(number):
                kind = PHONE if match["phone"] else ACCOUNT if match["account"] else ID
                yield Found(*match.span("number"), kind)

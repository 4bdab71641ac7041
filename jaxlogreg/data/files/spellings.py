"""How people write numbers, booleans and missing values. Python and Arrow both read these patterns."""

import re
import unicodedata
from functools import cache

SPREADSHEET_ERRORS = {
    *("#N/A", "#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#SPILL!", "#CALC!", "#FIELD!", "#ERROR!"),
    *("#BLOCKED!", "#BUSY!", "#CONNECT!", "#PYTHON!", "#UNKNOWN!", "#GETTING_DATA"),
    *(f"Err:{code}" for code in range(501, 541)),  # LibreOffice's
}
NEVER_A_LEVEL = frozenset({"", *SPREADSHEET_ERRORS})
MISSING_WORDS = NEVER_A_LEVEL | {"?", ".", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NULL", "null"}
BOOLEAN = "^(?i:true|false)$"
INFINITY = "(?i:inf|infinity)"
MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
# Codes among which NA may be one: Namibia, or North America.
CODE = "^(?:[A-Z]{2}|(?i:EMEA|APAC|APJ|LATAM|MENA|MEA|ANZ|DACH|ROW|Asia|Europe))$"

MARKS = (".", ",")
OTHER_MARK = {".": ",", ",": "."}
POINT_CURRENCIES = "$£¥₹₩₪₱฿₦"  # those whose countries write a decimal point
CURRENCIES = POINT_CURRENCIES + "€"
UNITS = "%" + CURRENCIES
UNIT = f"[{UNITS}]"
MINUS = "-\u2212"
_SPACES = " \u00a0\u202f"
_GROUPERS = _SPACES + "'\u2019"
DECORATION = f"[{UNITS}{_GROUPERS})]"


@cache
def number_pattern(mark: str) -> str:
    """A number with this decimal mark: 1234.5, 1,234.5, 12%, -$5.00, ($5.00) or 5.00 €."""
    grouped = f"[1-9][0-9]{{0,2}}(?:[{OTHER_MARK[mark]}{_GROUPERS}][0-9]{{3}})+"
    digits = f"(?:(?:{grouped}|[0-9]+)(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    sign, gap, money = f"[{MINUS}+]?", f"[{_SPACES}]*", f"[{CURRENCIES}]"
    forms = [
        f"{sign}{digits}(?:{gap}{UNIT})?",
        f"(?:{sign}{money}{gap}|{money}{gap}{sign}){digits}",
        f"(?:[(]{money}{gap}|{money}{gap}[(]){digits}[)]",  # an accountant's negative
        f"{money}{gap}-|-{gap}{money}",  # and zero
        f"{sign}{INFINITY}",
    ]
    return f"^(?:{'|'.join(forms)})$"


_NUMBER = "|".join(map(number_pattern, MARKS))
_AMOUNT = f"[{MINUS}+]?[.,]?[0-9][0-9.,]*"
_CURRENCY = "(?:[A-Z]{0,3}[$¢-¥₠-₿]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|BRL|MXN|ZAR|SEK|NOK|DKK|PLN|kr|Rs|zł|Kč)"
# Any amount of money, in forms that are not read too: US$5, CHF 5.00, 5 kr or $5k.
MONEY = f"^[{MINUS}]?(?:{_CURRENCY}[.]?[{_SPACES}]?{_AMOUNT}[kKM]?|{_AMOUNT}[{_SPACES}]?{_CURRENCY}[.]?)$"
# Meant as a number, but not one: <0.5, (12) or 5 kg.
ALMOST_A_NUMBER = rf"^(?:[<>≤≥~]=? ?{_AMOUNT}|[(]{_AMOUNT}[)]|{_AMOUNT} [^\s0-9]{{1,3}})$|{MONEY}"
_compiled = cache(re.compile)  # on first use: these take 10 ms, and a fit to an array needs none


def is_number(cell: str) -> bool:
    return _compiled(_NUMBER).match(cell) is not None


@cache
def number_like() -> re.Pattern[str]:
    """A word for infinity is not, since it may as well be a name."""
    return re.compile(f"(?!{INFINITY}$)(?:{_NUMBER}|{ALMOST_A_NUMBER})")


def looks_like_a_number(cell: str) -> bool:
    return number_like().match(cell) is not None


def cleaned(word: str) -> str:
    return unicodedata.normalize("NFC", word.strip().strip("\0"))


def label_key(label: object) -> str:
    """Labels that differ only in case, width or spacing, or by a final full stop, are one."""
    return " ".join(unicodedata.normalize("NFKC", str(label)).casefold().split()).removesuffix(".")

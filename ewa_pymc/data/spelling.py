"""How text spells numbers, dates, durations and numbers with a unit, as regular expressions.

Each is meant to match a whole cell, and works in both Python's `re` and Arrow's RE2.
"""

SIGN, EXPONENT = "[-+−]?", "([eE][-+−]?[0-9]+)?"
THOUSANDS_SPACES = " \u00a0\u202f'’"
PADDED_CODE = "0[0-9]+"  # 007 is a label


def plain_number(marks: str) -> str:
    """A number whose decimal mark, if it has one, is among `marks`."""
    return f"{SIGN}([0-9]+([{marks}][0-9]*)?|[{marks}][0-9]+){EXPONENT}"


def grouped_number(marks: str, between: str) -> str:
    """A number whose thousands are set off by any of `between`."""
    return f"{SIGN}[1-9][0-9]{{0,2}}([{between}][0-9]{{3}})+([{marks}][0-9]*)?"


ANY_NUMBER = f"(?:{plain_number('.,')}|{grouped_number('.,', '.,' + THOUSANDS_SPACES)})"
# Meant as a number, though perhaps mistyped, as in 1,2,5.
NUMBER_LIKE = rf"{ANY_NUMBER}|[-+$€£]*\s*[.,]?\d[\d.,\s]*[%€]?"

_YEAR, _MONTH, _DAY = r"[12]\d{3}", "(0?[1-9]|1[0-2])", r"(0?[1-9]|[12]\d|3[01])"
_MONTH_NAME = (
    "(?i:jan(uary?)?|feb(ruary?)?|mar(ch)?|märz?|apr(il)?|ma[iy]|jun[ei]?|jul[iy]?|aug(ust)?"
    r"|sep(t|tember)?|o[ck]t(ober)?|nov(ember)?|de[cz](ember)?)\.?"
)
_CLOCK = r"\d+:[0-5]\d(:[0-5]\d)?([.,]\d+)?(\s?(?i:[ap]m))?"
_DATES = (
    f"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}",
    rf"{_DAY}[-/.] ?{_DAY}[-/.] ?{_YEAR}|{_DAY}/{_DAY}/\d\d|[0-3]\d[-.][0-3]\d[-.]\d\d",
    rf"{_DAY}(st|nd|rd|th|\.)?[-/ ]?{_MONTH_NAME}[-/, ]*({_YEAR}|\d\d)?",
    rf"{_MONTH_NAME}[-/ ]({_DAY}(st|nd|rd|th)?[-/, ]+)?({_YEAR}|\d\d)",
    f"{_YEAR}[-/](0[1-9]|1[0-2])|{_MONTH}/{_YEAR}|{_YEAR}[- ]?Q[1-4]",
)
DATE_OR_TIME = (
    rf"([A-Z][a-z]+,? )?({'|'.join(_DATES)})"
    rf"((T|,? ){_CLOCK}\s?([A-Z]{{1,4}})?([-+]\d\d(:?\d\d)?)?)?|{_CLOCK}"
)

_TIME_UNIT = "(ms|s|h|d|y|(sec|second|min|minute|hr|hour|day|wk|week|mo|month|yr|year)s?)"
DURATION = (
    rf"({ANY_NUMBER}\s?({_TIME_UNIT}|m),?\s?){{0,4}}{ANY_NUMBER}\s?{_TIME_UNIT}(,? \+?{_CLOCK})?"
    r"|\d+\s?h\s?\d+\s?m?|P(\d+[YMWD])*T([\d.]+[HMS])+"
)

# Single capitals are left out, since 1A and 2L are usually labels.
_UNIT = (
    "([kcdmµμunp]?(g|m|l|mol)|[kcdmµμunp](L|M|s|V|W|J|A|Pa|Da)|[kMG]?Hz|[kKMGT]B|lbs?|oz|ft|in|mi"
    r"|ha|pp[mb]|I?U/\w+|IU|mmHg|k?cal|[br]pm|mph|psi|bar|[°º]\s?[CF]?|[%‰])[23²³]?(/\S+)?"
)
_CURRENCY = "([$€£¥₹]|USD|EUR|GBP|CHF)"
WITH_UNIT = rf"{ANY_NUMBER}\s?({_UNIT}|{_CURRENCY})|{SIGN}([$€£¥₹]\s?|{_CURRENCY}\s){ANY_NUMBER}"
# Any other word is a unit if it follows several numbers; in "1 low" and "2 high" it is a label.
WITH_WORD = rf"({ANY_NUMBER}\s|{SIGN}\d+[.,]\d+)(?P<word>[^-+\d\s.,]\S*( [^\d\s]+)?)"

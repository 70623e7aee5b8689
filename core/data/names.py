"""What a column's name suggests that it holds."""

import re

_SERIAL = r" ?(id|no|nr|nbr|num|number|code|key|index|name|e ?mail)"
_WHO = (
    "(account|applicant|borrower|client|cust|customer|device|driver|e ?mail|employee|household"
    "|member|participant|patient|person|player|respondent|session|speaker|student|subject"
    "|subscriber|user|visitor)"
)
_SOMEONE = re.compile(rf"^{_WHO}$|\b{_WHO}{_SERIAL}$")
_MOMENT = re.compile(rf"(\b(date|datetime|timestamp|ts)|^(day|week|month|period))({_SERIAL})?$")
_MAYBE_MOMENT = re.compile(rf"(\b(year|yr)|^(t|time|step|quarter))({_SERIAL})?$")
_TRAIT = re.compile(r"birth|expir|\b(dob|born|built|founded|hired?|last|latest)\b")


def words(name: str) -> str:
    """`customerID` and `customer_id` as `customer id`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).strip().lower()


def names_someone(name: str) -> bool:
    return bool(_SOMEONE.search(words(name)))


def names_time(name: str) -> bool:
    """Whether numbers under this name may say when each row arose."""
    return bool(_MOMENT.search(words(name)) or _MAYBE_MOMENT.search(words(name)))


def may_be_trait(name: str, is_number: bool) -> bool:
    """Whether a time may well describe the row's subject, as a birthday or a car's year does."""
    return bool(_TRAIT.search(words(name)) or (is_number and not _MOMENT.search(words(name))))

"""What a plan says of its certificate. The limits keep all of it on one page."""

import re
from datetime import date
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator

from evidence.documents.model import Document

LONGEST_NUMBER, LONGEST_MILESTONE, LONGEST_WORDS = 80, 200, 800
ON_ACCEPTANCE = "on acceptance"


def _at_most(most: int) -> AfterValidator:
    def check(typed: str) -> str:
        text = " ".join(typed.split())
        if len(text) > most:
            raise ValueError(
                f"this has {len(text):,} characters, and the certificate has room for {most}. "
                "Shorten it, or refer to the contract."
            )
        return text

    return AfterValidator(check)


def _warranty_start(given: Any) -> Any:
    text = " ".join(str(given).lower().replace("_", " ").split())
    if text in (ON_ACCEPTANCE, "acceptance"):
        return ON_ACCEPTANCE
    try:
        # With dots the day comes first everywhere. With slashes it depends on the country.
        if dotted := re.fullmatch(r"(\d\d?)\. ?(\d\d?)\. ?(\d{4})", text):
            return date(int(dotted[3]), int(dotted[2]), int(dotted[1]))
        return date.fromisoformat(text)
    except ValueError:
        raise ValueError(
            f"write “{ON_ACCEPTANCE}”, or a date such as 2027-03-01 or 01.03.2027."
        ) from None


Number = Annotated[str, _at_most(LONGEST_NUMBER)]
Milestone = Annotated[str, _at_most(LONGEST_MILESTONE)]
WarrantyStart = Annotated[Literal["on acceptance"] | date, BeforeValidator(_warranty_start)]


class CertificateTerms(Document):
    order_number: Number = ""
    contract_number: Number = ""
    #: These three are printed only where a server is accepted.
    acceptance_words: Annotated[str, _at_most(LONGEST_WORDS)] = ""
    warranty_start: WarrantyStart | None = None
    payment_milestone: Milestone = ""

"""A page as HTML, under a policy that lets it load nothing and run nothing."""

import base64
import hashlib
import html
import re
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

from fastapi.responses import HTMLResponse
from markupsafe import Markup

from service.reports.blocks import Page
from service.wording import shortened

if TYPE_CHECKING:
    from jinja2 import Template

_LETTER = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff]"
_RIGHT_TO_LEFT = re.compile(rf"{_LETTER}+(?:[ _.\-\u200c\u200d]+{_LETTER}+)*")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u200f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def respond(page: Page) -> HTMLResponse:
    template, policy = _template()
    headers = {
        "Content-Security-Policy": f"{policy}; frame-ancestors 'none'",
        "X-Content-Type-Options": "nosniff",
    }
    return HTMLResponse(template.render(page=page), headers=headers)


@cache
def _template() -> tuple["Template", str]:
    """The policy is in the page too, so that it holds for a copy that is saved and passed on."""
    from jinja2 import Environment, PackageLoader, StrictUndefined  # an idle API is spared it

    style = files(__package__).joinpath("templates/report.css").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; style-src 'sha256-{digest}'; img-src data:; base-uri 'none'; "
        "form-action 'none'"
    )
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"short": shortened, "kind": lambda each: type(each).__name__}
    given = {"style": Markup(style), "policy": policy}
    return environment.get_template("page.html", globals=given), policy


def _as_text(value: object) -> object:
    """Every string on its way into the page.

    Right-to-left words are set apart, or `NAME <= 30` would be shown as `30 => NAME`. A long name
    may break after an underscore.
    """
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    text = _RIGHT_TO_LEFT.sub(r"<bdi>\g<0></bdi>", html.escape(_CONTROLS.sub("\ufffd", value)))
    return Markup(text.replace("_", "_<wbr>"))

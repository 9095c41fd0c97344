"""A signed-in person, who does over HTTP what a browser does."""

import time
from pathlib import Path
from typing import Any

import lxml.html
import requests

from acceptance.accounts.actors import Actor
from tests.acceptance.parties import browser_of

_PATIENCE_SECONDS = 3600


class Browser:
    def __init__(self, url: str, actor: Actor) -> None:
        self._url, self._session = url, requests.Session()
        self._session.trust_env = False
        self._session.cookies["sessionid"] = browser_of(actor).cookies["sessionid"].value

    def get(self, path: str) -> requests.Response:
        return self._ask("GET", path)

    def form(self, path: str, field: str) -> dict[str, str]:
        """The answers that the page has filled in, in its form with this field."""
        page = lxml.html.fromstring(self.get(path).text)
        form = next((form for form in page.forms if field in form.inputs), None)
        if form is None:
            raise SystemExit(f"{path} has no form with the field {field}.")
        # A browser drops the line break that a text area begins with.
        return {name: text.removeprefix("\n") for name, text in form.form_values()}

    def submit(self, path: str, answers: dict[str, str]) -> None:
        answer = self._ask("POST", path, data=answers)
        if not answer.is_redirect:
            errors = lxml.html.fromstring(answer.text).xpath("//*[contains(@class, 'error')]")
            words = " ".join(" ".join(error.text_content().split()) for error in errors)
            raise SystemExit(f"{path} refused its form: {words}")

    def upload(self, path: str, archive: Path) -> None:
        """In pieces, as `upload.js` does."""
        answers = self.form(path, "files")
        about = {
            "csrfmiddlewaretoken": answers["csrfmiddlewaretoken"],
            "fingerprint": archive.name,
            "size": archive.stat().st_size,
        }
        with archive.open("rb") as file:
            while "receipt" not in (state := self._ask("POST", "/transfers/", data=about).json()):
                if state["trouble"]:
                    raise SystemExit(f"{archive.name} was not joined: {state['trouble']}")
                for number in state["missing"]:
                    file.seek(number * state["bytes"])
                    piece = {"piece": file.read(state["bytes"])}
                    self._ask("POST", "/transfers/", data=about | {"number": number}, files=piece)
                time.sleep(0 if state["missing"] else 0.25)
        self.submit(path, answers | {"transferred": f"{state['receipt']} {archive.name}"})

    def download(self, path: str, target: Path) -> None:
        with self._ask("GET", path, stream=True) as answer, target.open("wb") as file:
            file.writelines(answer.iter_content(2**20))

    def _ask(self, method: str, path: str, **options: Any) -> requests.Response:
        options |= {"allow_redirects": False, "timeout": _PATIENCE_SECONDS}
        answer = self._session.request(method, self._url + path, **options)
        if answer.status_code >= (300 if method == "GET" else 400):
            raise SystemExit(f"{method} {path} answered {answer.status_code}.")
        return answer

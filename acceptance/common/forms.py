"""Forms keep their answers after a mistake, and show each error beside its field."""

import base64
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.forms.renderers import TemplatesSetting
from django.http import HttpRequest
from django.utils.crypto import salted_hmac

from acceptance.common import blobs
from acceptance.common.errors import Refused
from evidence.archive.layout import safe_name
from evidence.errors import EvidenceError
from evidence.plan.retelling import plainly_quoted


class Renderer(TemplatesSetting):
    form_template_name = "parts/form.html"
    field_template_name = "parts/field.html"


def long_text(label: str, rows: int = 3, **options: Any) -> forms.CharField:
    options.setdefault("max_length", 5000)
    return forms.CharField(label=label, widget=forms.Textarea({"rows": rows}), **options)


def password(label: str = "Password", *, new: bool = False, **options: Any) -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": "new-password" if new else "current-password"})
    return forms.CharField(label=label, strip=False, max_length=1000, widget=widget, **options)


class _SeveralFiles(forms.FileInput):
    allow_multiple_selected = True


class StoredFiles(forms.FileField):
    """Stores each file, and gives the blobs by name."""

    widget = _SeveralFiles

    def clean(self, data: Any, initial: Any = None) -> dict[str, blobs.Blob]:
        stored: dict[str, blobs.Blob] = {}
        for file in data or ():
            try:
                blob = blobs.store(file)
            except Refused as refusal:
                raise forms.ValidationError(str(refusal)) from None
            name = safe_name(file.name)
            taken = name.casefold() in map(str.casefold, stored)
            stored[f"{blob.sha256[:8]}-{name}" if taken else name] = blob
        return stored


def posted(request: HttpRequest) -> dict[str, Any]:
    """The arguments that bind a form, if this request submits one."""
    return {"data": request.POST, "files": request.FILES} if request.method == "POST" else {}


def secret_for(request: HttpRequest) -> str:
    """A new secret, but the same one when a reload or a double click sends the form again."""
    # Django masks its CSRF token afresh for every page.
    page = request.POST.get("csrfmiddlewaretoken") or secrets.token_hex()
    sent = repr((page, request.user.pk, request.path, sorted(request.POST.lists())))
    digest = salted_hmac("a form's secret", sent, algorithm="sha256").digest()
    return base64.urlsafe_b64encode(digest).decode().rstrip("=")


@contextmanager
def refusals_shown_on(form: forms.BaseForm, field: str | None = None) -> Iterator[None]:
    """Turns a service's refusal into the form's error, and carries on after the block."""
    try:
        yield
    except (Refused, EvidenceError) as refusal:
        for line in str(refusal).splitlines():
            form.add_error(field, plainly_quoted(line))

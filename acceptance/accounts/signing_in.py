"""How django-allauth is fitted in. An account is made only by an invitation."""

import logging
from datetime import timedelta
from typing import Any

from allauth.account import forms
from allauth.account.adapter import DefaultAccountAdapter
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse

from acceptance.common.views import error_page

logger = logging.getLogger(__name__)
#: After this the provider is asked again, and so can shut a person out.
_LINKED_SESSION = timedelta(hours=12)


def reset_path(key: str) -> str:
    return reverse("account_reset_password_from_key", args=key.split("-", 1))


class Accounts(DefaultAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def pre_login(self, request: HttpRequest, user: Any, **options: Any) -> Any:
        """A password must not outlast the account at the provider."""
        by_provider = "sociallogin" in (options["signal_kwargs"] or {})
        if settings.OIDC_NAME and not by_provider and SocialAccount.objects.filter(user=user):
            message = (
                f"Your account is linked to {settings.OIDC_NAME}, so sign in with that. Your "
                "password only confirms signatures. The portal's operator can remove the link."
            )
            return error_page(request, 403, f"Sign in with {settings.OIDC_NAME}", message)
        return super().pre_login(request, user, **options)

    def get_reset_password_from_key_url(self, key: str) -> str:
        # Never the request's Host, which whoever asks for the link could choose.
        return settings.PUBLIC_URL + reset_path(key)

    def send_mail(self, *arguments: Any, **options: Any) -> None:
        """A failure is only logged, since it would show that the address has an account."""
        try:
            if settings.EMAIL_HOST and settings.PUBLIC_URL:
                super().send_mail(*arguments, **options)
        except OSError as error:
            logger.error("A mail about an account could not be sent: %s", error)

    def add_message(self, request: HttpRequest, level: int, *arguments: Any, **more: Any) -> None:
        if not any(str(one).endswith(("logged_in.txt", "logged_out.txt")) for one in arguments):
            super().add_message(request, level, *arguments, **more)


class SecondFactors(DefaultMFAAdapter):
    def can_delete_authenticator(self, authenticator: Any) -> bool:
        return not authenticator.user.needs_second_factor


class Providers(DefaultSocialAccountAdapter):
    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        """An address proves nothing here: whoever passes an invitation on could have used it."""
        if not sociallogin.is_existing and sociallogin.state.get("process") != "connect":
            message = (
                f"Sign in with your password once, and link {settings.OIDC_NAME} under Account. "
                "If you have no account, ask your organisation's administrator for an invitation."
            )
            raise ImmediateHttpResponse(error_page(request, 403, "No account is linked", message))
        request.session.set_expiry(_LINKED_SESSION)


class SignInForm(forms.LoginForm):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.fields["login"].label, self.fields["password"].help_text = "E-mail address", ""
        for field in self.fields.values():
            field.widget.attrs.pop("placeholder", None)

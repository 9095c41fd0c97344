"""Each person's zone: that of the first browser they use, until they choose another."""

from urllib.parse import unquote

from django.http import HttpRequest, HttpResponse

from acceptance.accounts.models import User
from acceptance.common import zones
from acceptance.common.middleware import Handler


def in_readers_zone(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path.startswith("/api/") or not isinstance(user := request.user, User):
            return get_response(request)
        of_browser = unquote(request.COOKIES.get("rackproof_zone", ""))
        if not user.time_zone and of_browser in zones.names():
            user.time_zone = of_browser
            user.save(update_fields=["time_zone"])
        with zones.reading_in(user.time_zone):
            return get_response(request)

    return middleware

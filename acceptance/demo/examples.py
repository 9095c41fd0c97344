"""The example trials, and the two parties who play them."""

import io

from django.db import transaction
from django.test import override_settings
from PIL import Image, ImageDraw, ImageFont

from acceptance.accounts import services as accounts
from acceptance.accounts.actors import Actor
from acceptance.accounts.models import User
from acceptance.common.errors import Refused
from acceptance.demo import clouds, cluster, orders
from acceptance.demo.example import email_of, password_of
from acceptance.trials.models import Side, Trial

_JOB_TITLES = {Side.CUSTOMER: "Head of Procurement", Side.SUPPLIER: "Delivery Manager"}
_COLOURS = {Side.CUSTOMER: "#1d4e89", Side.SUPPLIER: "#9a4a12"}


@transaction.atomic
def create_examples(*, signed_only: bool = False) -> Trial:
    """Returns the trial that both parties have signed. Does nothing the second time."""
    if existing := Trial.objects.filter(simulated=True, title=orders.SIGNED_TITLE).first():
        return existing
    if User.objects.exists():
        raise Refused(
            "This database already holds a real portal. Give the demo its own with --data DIR."
        )
    # Each signature checks a password, which is slow on purpose.
    with override_settings(PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"]):
        members = {side: _member(side) for side in Side}
        signed = orders.create_repaired(members)
        if not signed_only:
            cluster.create(members)
            clouds.create_offers(members)
            orders.create_in_tranches(members)
            orders.create_failed(members)
    for side, member in members.items():
        member.user.set_password(password_of(side))
        member.user.save()
    return signed


def _member(side: Side) -> Actor:
    name = f"Example {side.label}"
    user = accounts.create_user(
        email=email_of(side), name=f"Demo {side}", password=password_of(side)
    )
    user.job_title = _JOB_TITLES[side]
    user.save()
    member = accounts.create_organisation(name, user)
    accounts.set_letterhead(member, f"{name} Ltd", _logo(side))
    member.organisation.refresh_from_db()
    return member


def _logo(side: Side) -> io.BytesIO:
    picture, file = Image.new("RGB", (660, 180), "white"), io.BytesIO()
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(96)
    pen.rounded_rectangle((0, 10, 160, 170), 80 if side == Side.CUSTOMER else 24, _COLOURS[side])
    pen.text((80, 90), side.label[0], "white", font, anchor="mm")
    pen.text((190, 90), "Example", _COLOURS[side], font, anchor="lm")
    picture.save(file, "PNG")
    return io.BytesIO(file.getvalue())

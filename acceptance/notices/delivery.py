"""Sends a notice, and tries again with growing pauses for about three days."""

import base64
import hmac
import ipaddress
import json
import socket
import uuid
from datetime import timedelta

import urllib3
from django.conf import settings
from django.db import transaction

from acceptance.common import clock, mail
from acceptance.jobs import services as jobs
from acceptance.notices import chat
from acceptance.notices.models import Notice, Webhook

_MOST_ATTEMPTS = 12
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


def deliver(notice_id: uuid.UUID) -> None:
    notice = Notice.objects.filter(id=notice_id, sent_at=None).first()
    if notice is None:
        return
    members = notice.organisation.memberships.filter(user__is_active=True)
    if notice.email and not members.filter(user__email=notice.email).exists():
        # They have left since it was queued.
        notice.delete()
        return
    try:
        _post(notice, notice.webhook) if notice.webhook else _mail(notice)
        outcome: dict[str, object] = {"sent_at": clock.now(), "error": ""}
    except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
        outcome = {"error": str(error)[:300]}
    with transaction.atomic():
        Notice.objects.filter(id=notice_id).update(attempts=notice.attempts + 1, **outcome)
        if "sent_at" not in outcome and notice.attempts < _MOST_ATTEMPTS:
            later = clock.now() + timedelta(minutes=2**notice.attempts)
            jobs.enqueue("deliver_notice", notice.id, not_before=later)


def _mail(notice: Notice) -> None:
    message = notice.message
    paragraphs = (
        message["subject"],
        message["body"],
        message["url"] and f"Open it in Rackproof:\n{message['url']}",
        f"-- \nRackproof sent this to you as a member of {notice.organisation}. To answer, use the "
        "portal.",
    )
    email = mail.message(notice.id, notice.email, message["subject"], paragraphs)
    if message["attachment"]:
        name, text = message["attachment"]
        email.attach(name, text.encode(), "application/json")
    email.send()


def _payload(notice: Notice, webhook: Webhook) -> str:
    message = notice.message
    if webhook.format == Webhook.Format.SLACK:
        return json.dumps(chat.for_slack(message), ensure_ascii=False)
    if webhook.format == Webhook.Format.TEAMS:
        return json.dumps(chat.for_teams(message), ensure_ascii=False)
    data = {name: message[name] for name in ("subject", "body", "url")} | message["data"]
    event = {"type": message["type"], "timestamp": clock.iso(notice.created_at), "data": data}
    return json.dumps(event)


def _post(notice: Notice, webhook: Webhook) -> None:
    """Signed as Standard Webhooks specifies."""
    body, time = _payload(notice, webhook).encode(), str(int(clock.now().timestamp()))
    secret = base64.b64decode(webhook.secret.removeprefix("whsec_"))
    signature = hmac.digest(secret, f"{notice.id}.{time}.".encode() + body, "sha256")
    url = urllib3.util.parse_url(webhook.url)
    headers = {
        "Host": url.netloc or "",
        "Content-Type": "application/json",
        "webhook-id": str(notice.id),
        "webhook-timestamp": time,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    host, secure = (url.host or "").strip("[]"), url.scheme == "https"
    port = url.port or (443 if secure else 80)
    # The address that was checked is the one that is called, whatever DNS says next.
    address = _permitted_address(host, port)
    pool = (
        urllib3.HTTPSConnectionPool(address, port, server_hostname=host, assert_hostname=host)
        if secure
        else urllib3.HTTPConnectionPool(address, port)
    )
    with pool:
        answer = pool.urlopen(
            "POST",
            url.request_uri,
            body,
            headers,
            retries=False,
            redirect=False,
            timeout=10,
            preload_content=False,
        )
        answer.close()
    if not 200 <= answer.status < 300:
        raise ValueError(f"It answered with HTTP {answer.status}.")


def _permitted_address(host: str, port: int) -> str:
    networks = [ipaddress.ip_network(network) for network in settings.WEBHOOK_NETWORKS]
    for *_, place in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM):
        address = ipaddress.ip_address(place[0])
        address = getattr(address, "ipv4_mapped", None) or address
        if address in _NAT64:
            address = ipaddress.IPv4Address(int(address) % 2**32)
        is_public = address.is_global and not address.is_multicast
        if is_public or any(address in network for network in networks):
            return str(place[0])
    raise ValueError(
        f"{host} is not a public address. The portal's operator can permit its network in "
        "RACKPROOF_WEBHOOK_NETWORKS."
    )

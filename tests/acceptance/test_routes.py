"""Every route in routes.txt, as every kind of caller. A route that it lacks is a failure."""

import re
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl

from django.db import connection, transaction
from django.test import Client
from django.urls import get_resolver

from acceptance.accounts.models import Role, Token
from acceptance.accounts.services import find_invitation
from acceptance.common import clock
from acceptance.editor import drafts
from acceptance.jobs import services as jobs
from acceptance.nodes.models import Original
from acceptance.review.models import Condition
from acceptance.review.services import conditions
from acceptance.signing.models import Receipt
from acceptance.trials.access import actor_in
from acceptance.trials.models import Side
from acceptance.trials.services import trials
from acceptance.trials.services.comments import comment
from acceptance.trials.storing import runs
from tests.acceptance.everything import Everything
from tests.acceptance.parties import PASSWORD, Parties, browser_of, organisation, rates
from tests.evidence.bench import uuid as card
from tests.writes import CHANGE

#: The trial has no such thing, so these answer 404 or 409 to everyone.
ABSENT = ("/hardware/changes/", "/workload/placement/", "/cables.csv")
_PLACES = {"T": "/trials/<trial>/", "W": "/trials/<watch>/", "O": "/organisations/<own>/"}


class Rule(NamedTuple):
    route: str
    read: str
    write: str
    form: str = ""


class Caller(NamedTuple):
    client: Client
    party: str = ""
    role: str = ""
    token: str = ""

    def may(self, least, route):
        is_known = bool(self.role) and (not self.token or route.startswith("/api/"))
        if "|" in least:
            return any(self.may(one, route) for one in least.split("|"))
        if self.token == "agent":
            return least in ("anyone", "agent")
        if least in ("anyone", "person", "agent"):
            return {"anyone": True, "person": is_known, "agent": False}[least]
        if least == "engineer-anywhere":
            return is_known and self.role != "viewer"
        party, _, role = least.rpartition("-")
        is_in = self.party in ([party] if party else Side.values)
        is_in &= not (self.token and ("<watch>" in route or "<own>" in route))
        return is_known and is_in and Role(self.role).rank >= Role(role).rank


def rules():
    lines = Path(__file__).with_name("routes.txt").read_text().splitlines()
    rows = (line.split() for line in lines if line and not line.startswith("#"))
    return [
        Rule(re.sub(r"/?\b([TWO])/", lambda found: _PLACES[found[1]], route), *rest)
        for route, *rest in rows
    ]


def routes(patterns=None, prefix="/"):
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        if hasattr(pattern, "url_patterns"):
            yield from routes(pattern.url_patterns, prefix + str(pattern.pattern))
        else:
            yield prefix + str(pattern.pattern).strip("^$")


def shape(route):
    return re.sub(r"\(\?P<.*?\)|<.*?>", "*", route).partition("?path=")[0]


def samples(world):
    later = (clock.now() + timedelta(days=60)).date()
    moved = conditions.propose_deadline(
        world.customer, Condition.objects.get(number=2), later, "Why"
    )
    running = world.description(id="running", status="running", ended=None)
    runs.register_run(world.supplier, running)
    drafts.start(world.supplier, None)
    proposed = world.propose_decision("rejected")
    world.download("draft-report")  # or the API's export would wait for a worker
    own = world.supplier.organisation
    return {
        **{"trial": world.id, "watch": world.watch.id, "own": own.id, "password": PASSWORD},
        **{"number": 1, "decision": 1, "second": 2, "place": 0, "section": "requirements"},
        **{"name": "r1", "path": "rates.csv", "withheld": "job.log", "tender": "tender.txt"},
        **{"requirement_id": "C-1", "question": "F", "stage": "outage", "kind": "fault"},
        **{"node": "gpu-01", "uuid": card(0), "void": world.void.id, "proposed": proposed.number},
        "now": clock.iso(clock.now()),
        "draft": drafts.revision(world.trial.drafts.first().document),
        "amendment": moved.proposal.digest,
        "colleague": own.memberships.get(role="viewer").user_id,
        "comment": world.trial.comments.get().id,
        "comparison_id": world.offer.offer.comparison_id,
        "import_id": world.refused_import.id,
        "inspection": world.inspection.id,
        "inspector": Token.objects.get(name="an inspector").id,
        "invitation_id": own.invitations.get().id,
        "event": world.watch.maintenance.get().id,
        "measure": world.watch.fleet_views.all()[0].key,
        "original": Original.objects.get().id,
        "proposal_id": world.rebaseline.proposal_id,
        "statement_id": Receipt.objects.filter(statement__proposal__scope=world.id)[0].statement_id,
        "token_id": Token.objects.get(name="a script").id,
        "webhook_id": world.webhook.id,
    }


def callers(world):
    other, customer = organisation("rival"), actor_in(world.offer, world.customer.user)
    trials.join_trial(find_invitation(trials.invite_party(customer, other.user.email)), other)
    rival = actor_in(world.offer, other.user)
    found = {
        "a stranger": Caller(Client()),
        "another supplier": Caller(browser_of(other), "rival", "administrator"),
        "another supplier's token": Caller(world.api(rival), "rival", "engineer", "script"),
        "a token": Caller(world.api(), "supplier", "engineer", "script"),
        "an agent": Caller(world.agent.client, "supplier", "engineer", "agent"),
    }
    for actor, roles in ((world.supplier, Role.values), (world.customer, ("viewer", "signatory"))):
        for role in roles:
            person = browser_of(world.colleague(actor, role))
            found[f"the {actor.party}'s {role}"] = Caller(person, actor.party, role)
    return found


def attempt(client, method, address, form):
    """Returns the answer, and whether anything was written. Then undoes it."""
    cookies, statements = type(client.cookies)(client.cookies), []

    def note(execute, sql, *more):
        statements.append(sql)
        return execute(sql, *more)

    with transaction.atomic(), connection.execute_wrapper(note):
        as_json = address.startswith("/api/") and method != "get"
        answer = getattr(client, method)(address, form, *["application/json"] * as_json)
        transaction.set_rollback(True)
    client.cookies = cookies
    return answer, any(CHANGE.match(sql) for sql in statements)


def is_turned_away(answer):
    return answer.status_code in (401, 403, 404, 405) or answer.get("Location", "").startswith(
        "/accounts/login/?next="
    )


def faults_of(rule, caller, address, form):
    may_read, may_write = (
        least != "-" and caller.may(least, rule.route) for least in (rule.read, rule.write)
    )
    is_party, is_absent = caller.may("viewer", rule.route), any(p in address for p in ABSENT)
    must_work = not (is_absent or {rule.read, rule.write} & {"anyone", "person"})
    methods = ["get", "post", "put"] if address.startswith("/api/") else ["get", "post"]
    writes = []
    for method in methods[:1] if may_read and rule.write == "-" and "." in address else methods:
        answer, wrote = attempt(caller.client, method, address, {} if method == "get" else form)
        is_let_in, is_reading = not is_turned_away(answer), method == "get" or rule.write == "-"
        # A member may instead get a page that says why not.
        is_told_why = is_party and (is_absent or rule.read == "-")
        is_served = is_let_in and answer.status_code < 400
        faults = {
            "is a server error": answer.status_code >= 500,
            "has no policy": "script-src 'self';" not in answer["Content-Security-Policy"],
            "shows the trial": not is_party and "Delivery 1" in str(getattr(answer, "content", "")),
            "is let in": is_let_in and not (may_read or may_write or is_told_why),
            "writes": wrote and not (may_write or (may_read and is_reading)),
            "is refused": method == "get" and may_read and must_work and not is_served,
        }
        yield from (f"{method} {words} ({answer.status_code})" for words in faults if faults[words])
        if method != "get":
            writes.append(wrote if rule.form else is_let_in)
    if may_write and must_work and not any(writes):
        yield "cannot write"


def test_every_route_has_a_rule():
    assert sorted({shape(route) for route in routes()}) == sorted(shape(r.route) for r in rules())


def test_each_caller_can_do_what_its_role_allows_and_no_more(db):
    world = Everything()
    everyone = callers(world)
    known, faults = samples(world), []

    def filled(text):
        return re.sub(r"<(\w+)>", lambda name: str(known.get(name[1], name[1])), text)

    for rule in rules():
        form = {key: filled(value) for key, value in parse_qsl(rule.form, True)}
        for name, caller in everyone.items():
            found = faults_of(rule, caller, filled(rule.route), form)
            faults += [f"{rule.route} as {name}: {fault}" for fault in found]

    assert not faults, "\n".join(faults)


def test_users_text_stays_text_and_their_files_stay_downloads(db):
    mark = "<script>alert(1)</script>"
    parties = Parties(title=mark)
    parties.agree()
    parties.run({**rates(101, 99), "a.html": mark, "a.svg": mark}, command=mark, note=mark)
    comment(parties.customer, "plan", mark)
    parties.decide("rejected", remarks=mark)
    jobs.run_due()
    client = browser_of(parties.customer)
    known = {"trial": parties.id, "watch": parties.id, "name": "r1", "path": "a.html"}
    known |= {"requirement_id": "C-1", "node": "gpu-01", "kind": "void"}

    for rule in rules():
        page = client.get(re.sub(r"<(\w+)>", lambda name: str(known.get(name[1], 1)), rule.route))
        if page.get("Content-Type", "").startswith("text/html"):
            assert mark not in page.text, rule.route
    for route in ("download", "api-file"):
        for name in ("a.html", "a.svg"):
            file = client.get(parties.url(route, "r1", name))
            assert file["Content-Type"] == "application/octet-stream"
            assert file["Content-Disposition"].startswith("attachment")
            assert file["X-Content-Type-Options"] == "nosniff"

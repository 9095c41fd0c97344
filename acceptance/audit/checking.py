"""Checks a chain for whoever asks on its page. A long one is left to a job."""

import uuid

from acceptance.audit.models import Chain
from acceptance.audit.services import chain_of, entries
from acceptance.common import clock
from acceptance.jobs import services as jobs
from evidence.signoff.chain import first_break

JOB = "check_chain"
#: A request checks so many events in a moment.
_FEW_EVENTS = 200


def ask_for_a_check(chain_id: uuid.UUID) -> None:
    if chain_of(chain_id).length <= _FEW_EVENTS:
        check_chain(chain_id)
    else:
        jobs.enqueue(JOB, chain_id)


def check_chain(chain_id: uuid.UUID) -> None:
    chain, began = chain_of(chain_id), clock.now()
    counted = jobs.counted(entries(chain), chain.length, 100)
    fault = first_break(str(chain_id), counted, chain.length, chain.head)
    found = {"checked_at": began, "checked_length": chain.length, "fault": fault or ""}
    Chain.objects.filter(id=chain_id).update(**found)

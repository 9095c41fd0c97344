"""From a supplier's files, with no plan, to which servers are bad.

    PATH ─ sorting ─▶ Delivery ─ planning ─▶ Plan and runs ─ judging ─▶ Evaluation ─ signs ─▶ Answer

It has no rules of its own: it writes a plan and runs in the ordinary language, and judges those.
"""

from evidence.inspection.answering import Inspected, inspect

__all__ = ["Inspected", "inspect"]

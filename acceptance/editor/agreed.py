"""How a draft differs from the version in force."""

from collections.abc import Mapping

from evidence.plan.differences import Change, differences
from evidence.plan.loosening import Effect
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan


def changes_from(
    agreed: Plan, whole: Plan | None, rules: Mapping[str, Requirement | None]
) -> list[Change]:
    """The loosened first. Until the draft is a `whole` plan, only its finished `rules` are told."""
    if whole is None:
        before = {rule.id: rule for rule in agreed.requirements}
        now = (rule or before.get(name) for name, rule in rules.items())
        whole = agreed.model_copy(update={"requirements": tuple(filter(None, now))})
    return sorted(differences(agreed, whole), key=lambda one: one.effect is not Effect.LOOSENED)

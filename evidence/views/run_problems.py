"""The runs that somebody should look at, by what is the matter with them."""

from enum import StrEnum

from evidence.judging.evaluation import Evaluation


class RunProblem(StrEnum):
    FAILED = "failed"
    WARNED = "warned"
    LACKING = "lacking"
    UNCOUNTED = "uncounted"
    ANY = "any"

    @property
    def words(self) -> str:
        return _WORDS[self]


_WORDS = {
    RunProblem.FAILED: "Failed a requirement",
    RunProblem.WARNED: "Gave a warning",
    RunProblem.LACKING: "Is incomplete or lacks evidence",
    RunProblem.UNCOUNTED: "Does not count",
    RunProblem.ANY: "Any of these",
}


def runs_with_problems(result: Evaluation) -> dict[RunProblem, list[str]]:
    """A failure is found also where it no longer counts."""
    failures = [row for one in result.requirements for row in one.failed]
    warnings = [row for one in result.requirements for row in one.warned]
    found = {
        RunProblem.FAILED: {
            *(run for row in failures for run in row.runs),
            *(run for fault in result.uncounted_faults for run in fault.runs),
        },
        RunProblem.WARNED: {run for row in warnings for run in row.runs},
        RunProblem.LACKING: {
            lack.run for one in result.requirements for lack in one.missing if lack.run
        },
        RunProblem.UNCOUNTED: {run.id for run in result.runs if not run.counted},
    }
    found[RunProblem.ANY] = set[str]().union(*found.values())
    return {problem: sorted(names) for problem, names in found.items()}

"""A burn-in's figures of the whole cluster fail every node, though few may have been down."""

from pydantic import BaseModel, ConfigDict

from evidence.hosts import name_some


class ClusterFailure(BaseModel):
    """It explains a verdict, and changes none."""

    model_config = ConfigDict(frozen=True)

    stage: str
    #: The titles of the requirements that failed, by their ids.
    requirements: dict[str, str]
    #: The nodes that were down in the cluster's window, the one that was so longest first.
    interrupted: tuple[str, ...]
    #: The others, if they failed nothing else.
    bystanders: tuple[str, ...]

    @property
    def cause(self) -> str:
        return f"interruptions on {name_some(self.interrupted, 4)}"

    @property
    def sentence(self) -> str:
        titles = name_some([f"“{title}”" for title in self.requirements.values()], 3)
        words = f"{titles} failed for the cluster as a whole, because of {self.cause}."
        if not self.bystanders:
            return words
        its, fail = ("its", "fails") if len(self.bystanders) == 1 else ("their", "fail")
        others = name_some(self.bystanders, 3)
        return f"{words} With no failure of {its} own, {others} {fail} only on the joint result."

    def about(self, node: str) -> str:
        lead = "All the nodes answer for this joint figure."
        if node not in self.interrupted:
            return f"{lead} It failed because of {self.cause}, not because of this node."
        if others := [one for one in self.interrupted if one != node]:
            also = name_some(others, 3)
            return f"{lead} This node's interruptions spoiled it, with those of {also}."
        return f"{lead} This node's interruptions alone spoiled it."

"""Which node an output is about, going by what it says and then by where it lies."""

from collections.abc import Iterable
from dataclasses import dataclass

from evidence.admission.files import FoundOutput
from evidence.doubts import Doubt, Reason
from evidence.hosts import HostNames, name_some
from evidence.outputs import OutputKind, ToolOutput
from evidence.plan.schema import Plan
from evidence.runs.folder import Run

#: A table's columns that name a machine, in order of preference.
HOST_LABELS = ("node", "hostname", "host")
#: These do if they hold a node of the plan. A `server` may also be a program.
POSSIBLE_HOST_LABELS = ("server", "machine", "system", "node_name", "host_name")


def nodes_of(plan: Plan, run: Run) -> tuple[str, ...]:
    """As the plan spells them. A pair's run may name its far end only in `labels`."""
    claimed = run.description
    nodes = [plan.host_names.spelt(host) for host in claimed.hosts]
    ends = [plan.host_names.find(claimed.labels.get(end, "")) for end in ("src", "dst")]
    is_pair = claimed.stage in plan.stages and plan.stages[claimed.stage].per == "node_pair"
    if is_pair and len(nodes) == 1 and nodes[0] in ends:
        nodes += filter(None, ends)
    return tuple(dict.fromkeys(nodes))


@dataclass(frozen=True)
class Home:
    """Where one output belongs."""

    #: None if it is about several of the run's nodes, or nothing tells which.
    node: str | None
    #: The label in which its observations name their hosts, if they do.
    label: str | None
    #: The only host that it names, if that is no node of the plan: a pod or a container.
    alias: str | None
    objection: Doubt | None


class Nodes:
    def __init__(self, plan: Plan, run: Run, nodes: tuple[str, ...]) -> None:
        self._nodes, self._in_run, self._in_plan = nodes, HostNames(nodes), plan.host_names
        self._only = nodes[0] if len(run.description.hosts) == 1 or len(nodes) == 1 else None
        folders = run.folder.split("/")
        #: Nodes that the run's own folder is named after, if it is named after none of its own.
        self._misfiled = [] if self._ours(folders) else self._others(folders)

    def find(self, printed: str) -> str | None:
        return self._in_run.find(printed)

    def node(self, home: Home, printed: str | None) -> str | None:
        """The run's node that an observation is about. None if it names another machine."""
        if not printed or printed in ("localhost", home.alias):
            return home.node
        return self._in_run.find(printed)

    def home(self, found: FoundOutput) -> Home:
        output = found.output
        hosts = [host for host in output.coverage.hosts if host != "localhost"]
        prefix = [output.node] if output.node else []
        every_name = set(prefix or hosts)
        hosts = self._with_heading(output, hosts)
        label = self._host_label(found)
        lying_in = self._ours(prefix) or self._ours(found.folders)[:1]
        named = self._ours(hosts)
        node = next(iter(lying_in), named[0] if len(named) == 1 == len(hosts) else self._only)
        # Rows that name their own hosts are placed one by one.
        names_its_rows = label is not None and not output.node
        others = self._others([*prefix, *([] if names_its_rows else hosts)])
        if not lying_in:
            others += self._others(found.folders) + self._misfiled
        if not names_its_rows and lying_in and named and node not in named:
            others += named
        objection = None
        if others:
            nodes = (node,) if node else self._nodes
            whose = name_some(list(dict.fromkeys(others)))
            what = f"{found.source.path} is from {whose}, not from {name_some(nodes)} alone"
            if not set(named) & set(nodes):
                what = what.removesuffix(" alone")
            objection = Doubt(Reason.ANOTHER_NODE, what, nodes, found.source)
        is_alias = len(every_name) == 1 and not self._ours(every_name) + self._others(every_name)
        return Home(node, label, every_name.pop() if is_alias else None, objection)

    def _with_heading(self, output: ToolOutput, hosts: list[str]) -> list[str]:
        """A heading is believed only if it names a node of the plan, and the tool names none."""
        heading = output.heading
        if not heading or not heading.is_one_of_several:
            return hosts
        if len(hosts) > 1 or any(map(self._in_plan.find, hosts)):
            return hosts
        if self._in_plan.find(heading.host):
            return [heading.host]
        return hosts or ([output.typed_on] if output.typed_on else [])

    def _ours(self, names: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(filter(None, map(self._in_run.find, names))))

    def _others(self, names: Iterable[str]) -> list[str]:
        """The plan's nodes among these that are not the run's."""
        known = filter(None, map(self._in_plan.find, names))
        return [node for node in known if not self._in_run.find(node)]

    def _host_label(self, found: FoundOutput) -> str | None:
        is_a_table, batches = found.output.kind is OutputKind.TABLE, found.output.batches
        for name in HOST_LABELS if is_a_table else HOST_LABELS[:1]:
            if any(name in batch.labels for batch in batches):
                return name
        for name in POSSIBLE_HOST_LABELS if is_a_table else ():
            labelled = (batch for batch in batches if name in batch.labels)
            texts = [
                text for batch in labelled for (text,) in batch.distinct_labels([name]) if text
            ]
            if self._ours(texts) or self._others(texts):
                return name
        return None

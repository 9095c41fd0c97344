"""How many cards a node's tools see, whichever of their facts they print."""

from collections import defaultdict
from collections.abc import Iterator

from evidence.admission.admitted import AdmittedOutput, AdmittedRun
from evidence.cards import Card, count_distinct
from evidence.doubts import Reason, Source
from evidence.outputs import OutputKind

METRIC = "validity.card_count"


def counts(run: AdmittedRun) -> Iterator[tuple[str, int, Source]]:
    """One for each output that lists several cards. Those of one card each are taken together."""
    stated = {
        (piece.origins[row].output, piece.places[row].node): (int(number), piece.source(row))
        for piece in run.pieces("gpu.attached", frozenset())
        for row, number in enumerate(piece.numbers[:1].tolist())
        if number >= 0
    }
    alone: dict[str, list[tuple[Card, Source]]] = defaultdict(list)
    counted = set()
    for output in _whole_outputs(run):
        by_node: dict[str, list[Card]] = defaultdict(list)
        for node, card in output.cards:
            by_node[node].append(card)
        for node in (node for node in by_node if node in run.nodes):
            # Asked about one card, a tool still says how many there are.
            listed = count_distinct(by_node[node]), output.source
            count, source = stated.get((output, node), listed)
            if count > 1:
                counted.add(node)
                yield node, count, source
            else:
                alone[node] += ((card, source) for card in by_node[node])
    for node in (node for node in alone if node not in counted):
        yield node, count_distinct(card for card, _ in alone[node]), alone[node][0][1]


def _whole_outputs(run: AdmittedRun) -> Iterator[AdmittedOutput]:
    """A log names only the cards that failed, and a file that is cut off only the first few."""
    cut = {(one.source, one.nodes) for one in run.doubts if one.reason is Reason.CUT_OFF}
    for output in run.outputs:
        is_cut = (output.source, (output.node,)) in cut or (output.source, run.nodes) in cut
        if not (is_cut or output.snapshot or output.objection or output.kind is OutputKind.LOG):
            yield output

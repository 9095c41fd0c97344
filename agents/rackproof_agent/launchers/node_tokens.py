"""A token for each node. A code lasts an hour and a fan-out days, so all are fetched at once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from rackproof_agent.client import Client, Refusal, patiently
from rackproof_agent.files import read_json, safe_name, write_json
from rackproof_agent.home import Enrolment, Home
from rackproof_agent.messages import AgentError, say


class NodeTokens:
    def __init__(self, home: Home, own: Enrolment, patience: float) -> None:
        self._home, self._own, self._patience = home, own, patience
        self._file = home.trial_folder / f"node-tokens-{safe_name(own.party)}.json"
        #: Each node's token, and the code that it was last traded for.
        self._known: dict[str, dict[str, str]] = read_json(self._file, {})

    def enrol(self, nodes: Sequence[str], for_later: Sequence[str] = ()) -> None:
        """With a new code every node is enrolled again, which replaces a revoked token."""
        code = self._home.code
        named = dict.fromkeys([*nodes, *for_later])
        owed = [node for node in named if code and self._known.get(node, {}).get("code") != code]
        try:
            for node in owed:
                self._trade(code, node)
        except Refusal as refusal:
            if refusal.status != 403:
                raise
            self._home.keep_code("")
        else:
            if owed:
                say(f"Nodes enrolled for the {self._own.party}: {len(owed)}.")
        finally:
            write_json(self._file, self._known, mode=0o600)
        if missing := [node for node in nodes if node not in self._known]:
            who = missing[0] if len(missing) == 1 else f"{missing[0]} and {len(missing) - 1} more"
            raise AgentError(
                f"Nothing was run: {who} must be enrolled, and this machine's code has expired. "
                "Get a new line from the trial's Agents page, and `enrol` here again."
            )

    def _trade(self, code: str, node: str) -> None:
        body = {"code": code, "node": node}
        if node in self._known:
            body["token"] = self._known[node]["token"]
        client = Client(replace(self._own, trial="", token=""))
        answer = patiently(partial(client.call, "POST", "enrol/", body), self._patience, lambda: 0)
        self._known[node] = {"token": str(answer["token"]), "code": code}

    def enrolment_of(self, node: str) -> Enrolment:
        if node not in self._known:
            self.enrol([node])
        return replace(self._own, node=node, token=self._known[node]["token"])

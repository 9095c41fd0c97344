"""What a training job and its launcher print before the first step: where it runs, and how."""

import math
import re

from evidence.cards import Card
from evidence.formats.benchmarks.scanning import add_setting
from evidence.formats.reader import Collector
from evidence.outputs import NamedCard

# Megatron lists its arguments as `name ....... value`.
_ARGUMENT = re.compile(r"(?<!\S)(\w{1,40}) \.{3,60} (\S{1,60})$")
_SETTINGS = {
    "global_batch_size": ("batch", "global_batch_size"),
    "micro_batch_size": ("micro_batch_size",),
    "seq_length": ("sequence", "seq_length"),
}
_PRECISIONS = {"torch.bfloat16": "bf16", "torch.float16": "fp16", "torch.float32": "fp32"}
#: These make the products in fewer bits than the weights are kept in.
_NARROW = {"fp8": "fp8", "fp8_e4m3": "fp8", "fp8_hybrid": "fp8", "fp4": "fp4"}
_WORLD_SIZE = re.compile(r"(?:using world size: |dist_world_size=)([0-9]{1,7})\b(?!…)")
_MESH = re.compile(r"Building [0-9]-D device mesh with \[[^\]]{0,200}\], \[([0-9, ]{1,40})\]")
_HOST_CARDS = re.compile(r"'([\w.-]{1,255})': \[([0-9, ]{1,400})\]")
_NCCL_HOST = re.compile(r"(?<!\S)([\w.-]{1,255}):[0-9]+:[0-9]+ \[[0-9]+\] NCCL INFO ")


class Setup:
    def __init__(self, found: Collector) -> None:
        self._found = found
        self._hosts: dict[str, None] = {}
        self._cards: dict[NamedCard, None] = {}
        self._ranks: set[int] = set()
        self._narrow: str | None = None

    @property
    def hosts(self) -> tuple[str, ...]:
        return tuple(self._hosts)

    @property
    def cards(self) -> tuple[NamedCard, ...]:
        return tuple(self._cards)

    def take(self, line: str, number: int) -> None:
        if " NCCL INFO " in line:
            # Launchers often keep only rank 0's lines, so these do not count the cards.
            if host := _NCCL_HOST.search(line):
                self._hosts[host[1]] = None
        elif " ..." in line and (argument := _ARGUMENT.search(line.rstrip())):
            self._take_argument(argument[1], argument[2])
        elif "WORLD INFO DICT: " in line and line.rstrip().endswith("}"):
            self._take_placement(line)
        elif "world" in line and (size := _WORLD_SIZE.search(line)):
            self._add_ranks(int(size[1]), number)
        elif "device mesh" in line and (mesh := _MESH.search(line)):
            self._add_ranks(math.prod(map(int, re.findall("[0-9]+", mesh[1]))), number)

    def _take_argument(self, name: str, value: str) -> None:
        if name in _SETTINGS and value.isdecimal():
            for key in _SETTINGS[name]:
                add_setting(self._found, key, value)
        elif name in _NARROW and value not in ("None", "False"):
            self._narrow = _NARROW[name]
        elif name == "params_dtype":  # the list is sorted, so this follows the narrow types
            if precision := self._narrow or _PRECISIONS.get(value):
                add_setting(self._found, "precision", precision)
            self._narrow = None

    def _take_placement(self, line: str) -> None:
        """DeepSpeed's launcher lists every host with its cards."""
        for name, indices in _HOST_CARDS.findall(line):
            host = None if name == "localhost" else name
            if host:
                self._hosts[host] = None
            for index in re.findall("[0-9]+", indices):
                self._cards[NamedCard(host, Card(index=index))] = None

    def _add_ranks(self, count: int, line: int) -> None:
        if count not in self._ranks:
            self._ranks.add(count)
            self._found.add("train.ranks", count, line=line)

"""NVIDIA cards through NVML. Only functions that read are called."""

from __future__ import annotations

import importlib
import marshal
import subprocess
import sys
import types
import zipimport
from collections.abc import Iterator, Mapping
from typing import Any

from rackproof_agent.cards import Card, Cards
from rackproof_agent.tables import Fact, Value

#: NVML's clock event reasons, from the lowest bit up.
_REASONS = (
    *("idle", "applications_clocks_setting", "sw_power_cap", "hw_slowdown", "sync_boost"),
    *("sw_thermal", "hw_thermal", "hw_power_brake", "display_clock_setting"),
)
_MEMORY_TEMPERATURE_FIELD = 82
_NVLINK_ERROR_FIELDS = {161: "replay_errors", 162: "recovery_errors", 163: "crc_errors"}
_VALUE_TYPES = ("dVal", "uiVal", "ulVal", "ullVal", "sllVal", "siVal", "usVal")
_SM_CLOCK, _MEMORY_CLOCK, _SLOWDOWN_THRESHOLD = 1, 2, 1
_MOST_LINKS = 36
#: "Unknown Error", "GPU requires restart" and "GPU not found". A fallen card often gives these.
_SIGNS_OF_A_FALL = (999, 16, 28)


class NvidiaCards(Cards):
    vendor = "NVIDIA"
    columns = (
        *("gpu.temperature (degC)", "gpu.memory_temperature (degC)", "gpu.sm_clock (MHz)"),
        *("gpu.memory_clock (MHz)", "gpu.power (W)", "gpu.power_limit (W)", "gpu.utilization (%)"),
        *("gpu.memory_used (MiB)", "pcie.width", "pcie.generation", "pcie.replays"),
        *(f"gpu.clock_event{{reason={reason}}}" for reason in _REASONS),
    )

    def __init__(self) -> None:
        super().__init__()
        self._handles: dict[int, Any] = {}
        self._missing: set[str] = set()
        self._suspect: set[int] = set()
        try:
            pynvml = _bindings()
        except ImportError:
            self.absent = "nvidia-ml-py is not installed"
            return
        self._nvml = pynvml
        # A function may be missing from the bindings, or from an older driver's library.
        mismatch = getattr(pynvml, "NVMLLibraryMismatchError", AttributeError)
        self._not_there: tuple[type[Exception], ...] = (AttributeError, mismatch)
        try:
            pynvml.nvmlInit()
            count = pynvml.nvmlDeviceGetCount()
        except pynvml.NVMLError as error:
            self.absent = f"NVML: {error}"
            return
        self.absent = "" if count else "NVML lists no card"
        for number in range(count):
            self._handles[number] = self._call("DeviceGetHandleByIndex", number, about=number)
            pci = self._ask(number, "GetPciInfo")
            uuid, model = self._ask(number, "GetUUID"), self._ask(number, "GetName")
            self.all.append(Card(number, uuid, pci.busId if pci else None, model))

    def _call(self, name: str, *arguments: Any, about: int | None = None) -> Any:
        """None for whatever cannot be read. A function's versions differ after a colon."""
        if name in self._missing:
            return None
        try:
            return getattr(self._nvml, f"nvml{name.partition(':')[0]}")(*arguments)
        except self._not_there:
            self._missing.add(name)
        except UnicodeDecodeError:
            pass
        except self._nvml.NVMLError as error:
            if error.value == self._nvml.NVML_ERROR_FUNCTION_NOT_FOUND:
                self._missing.add(name)
            elif error.value == self._nvml.NVML_ERROR_GPU_IS_LOST and about is not None:
                self.lost.add(about)
            elif error.value in _SIGNS_OF_A_FALL and about is not None:
                self._suspect.add(about)
        return None

    def _ask(self, number: int, name: str, *arguments: Any) -> Any:
        handle = self._handles[number]
        if handle is None:
            return None
        return self._call(f"Device{name}", handle, *arguments, about=number)

    def _either(self, number: int, name: str, older: str) -> Any:
        answer = self._ask(number, name)
        return self._ask(number, older) if f"Device{name}" in self._missing else answer

    def _fields(self, number: int, fields: list[Any]) -> list[Value]:
        """A field that fails reads 0 and raises nothing, so each one's own result decides."""
        answers = self._ask(number, "GetFieldValues", fields) or [None] * len(fields)
        return [
            getattr(one.value, _VALUE_TYPES[one.valueType], None)
            if one and one.nvmlReturn == 0 and one.valueType < len(_VALUE_TYPES)
            else None
            for one in answers
        ]

    def _memory(self, number: int) -> Any:
        """Version 1, which is all that old drivers have, counts the driver's reserve as used."""
        version = getattr(self._nvml, "nvmlMemory_v2", None)
        return self._ask(number, "GetMemoryInfo:2", version) or self._ask(number, "GetMemoryInfo")

    def _note_falls(self) -> None:
        """A healthy card may fail one query with such an error, but not both of these."""
        for number in list(self._suspect):
            temperature = self._ask(number, "GetTemperature", 0)
            if temperature is None and self._ask(number, "GetClockInfo", _SM_CLOCK) is None:
                self.lost.add(number)
            self._suspect.discard(number)

    def sample(self) -> list[list[Value]]:
        rows = [self._sample(card.number) for card in self.all]
        self._note_falls()
        return rows

    def _sample(self, number: int) -> list[Value]:
        use = self._ask(number, "GetUtilizationRates")
        memory = self._memory(number)
        reasons = self._either(
            number, "GetCurrentClocksEventReasons", "GetCurrentClocksThrottleReasons"
        )
        return [
            self._ask(number, "GetTemperature", 0),
            # Some cards without this sensor report success and 0.
            self._fields(number, [_MEMORY_TEMPERATURE_FIELD])[0] or None,
            self._ask(number, "GetClockInfo", _SM_CLOCK),
            self._ask(number, "GetClockInfo", _MEMORY_CLOCK),
            _watts(self._ask(number, "GetPowerUsage")),
            _watts(self._ask(number, "GetEnforcedPowerLimit")),
            use.gpu if use else None,
            memory.used >> 20 if memory else None,
            self._ask(number, "GetCurrPcieLinkWidth"),
            self._ask(number, "GetCurrPcieLinkGeneration"),
            self._ask(number, "GetPcieReplayCounter"),
            *(None if reasons is None else bool(reasons >> n & 1) for n in range(len(_REASONS))),
        ]

    def facts(self) -> list[Fact]:
        driver = self._call("SystemGetDriverVersion")
        facts = [
            Fact("gpu.attached", self._call("DeviceGetCount")),
            Fact("driver.version", driver),
            *(
                fact._replace(labels={**card.labels, **fact.labels})
                for card in self.all
                for fact in (*self._settings(card.number), *self._counters(card.number))
            ),
        ]
        self._note_falls()
        return facts

    def _settings(self, number: int) -> Iterator[Fact]:
        def ask(name: str, *arguments: Any) -> Any:
            return self._ask(number, name, *arguments)

        memory, mig, ecc = ask("GetMemoryInfo"), ask("GetMigMode"), ask("GetEccMode")
        yield Fact("gpu.uuid", ask("GetUUID"))
        yield Fact("gpu.model", ask("GetName"))
        yield Fact("gpu.serial", ask("GetSerial"))
        yield Fact("gpu.vbios", ask("GetVbiosVersion"))
        yield Fact("gpu.memory_total", memory.total >> 20 if memory else None, "MiB")
        yield Fact("gpu.mig_enabled", bool(mig[0]) if mig else None)
        yield Fact("ecc.enabled", bool(ecc[0]) if ecc else None)
        yield Fact("gpu.power_limit", _watts(ask("GetEnforcedPowerLimit")), "W")
        slowdown = ask("GetTemperatureThreshold", _SLOWDOWN_THRESHOLD)
        yield Fact("gpu.slowdown_temperature", slowdown, "degC")
        yield Fact("gpu.application_clock", ask("GetApplicationsClock", _SM_CLOCK), "MHz")
        yield Fact("pcie.max_width", ask("GetMaxPcieLinkWidth"))
        yield Fact("pcie.max_generation", ask("GetMaxPcieLinkGeneration"))

    def _counters(self, number: int) -> Iterator[Fact]:
        for kind, metric in enumerate(("ecc.corrected", "ecc.uncorrected")):
            for counter, scope in enumerate(("volatile", "aggregate")):
                errors = self._ask(number, "GetTotalEccErrors", kind, counter)
                yield Fact(metric, errors, labels={"scope": scope})
        rows = self._ask(number, "GetRemappedRows") or [None] * 4
        for cause, count in zip(("correctable", "uncorrectable"), rows):
            yield Fact("ecc.remapped_rows", count, labels={"cause": cause})
        for metric, flag in zip(("ecc.remap_pending", "ecc.remap_failure"), rows[2:]):
            yield Fact(metric, None if flag is None else bool(flag))
        yield Fact("pcie.replays", self._ask(number, "GetPcieReplayCounter"))
        for link in range(_MOST_LINKS):
            active = self._ask(number, "GetNvLinkState", link)
            if active is not None:
                yield Fact("nvlink.active", bool(active), labels={"link": link})
            if active:
                counts = self._fields(number, [(field, link) for field in _NVLINK_ERROR_FIELDS])
                # Each generation of NVLink has counters of its own; nvidia-smi lists the others.
                for name, errors in zip(_NVLINK_ERROR_FIELDS.values(), counts):
                    if errors is not None:
                        yield Fact("nvlink.errors", errors, labels={"link": link, "kind": name})

    def versions(self) -> dict[str, str]:
        cuda = self._call("SystemGetCudaDriverVersion")
        found = {
            "driver": self._call("SystemGetDriverVersion"),
            "cuda_driver": cuda and f"{cuda // 1000}.{cuda % 1000 // 10}",
        }
        return {name: version for name, version in found.items() if version}

    def processes(self, card: Card) -> int | None:
        name = "GetComputeRunningProcesses"
        running = self._either(card.number, name, f"{name}_v2")
        return None if running is None else len(running)

    def only(self, card: Card) -> dict[str, str]:
        return {"CUDA_VISIBLE_DEVICES": card.uuid or str(card.number)}

    def visible(self, environment: Mapping[str, str]) -> list[str] | None:
        chosen = environment.get("CUDA_VISIBLE_DEVICES")
        if chosen is None:
            return None
        by_bus = sorted(self.all, key=lambda card: card.bus_id or "")
        # CUDA numbers the fastest card first, which is the bus's order only among equals.
        ordered = environment.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"
        numbered = ordered or len({card.model for card in self.all}) == 1
        uuids: list[str] = []
        for name in (name.strip() for name in chosen.split(",")):
            if name.startswith("MIG-"):
                fits: list[str | None] = [name]
            elif name.isdecimal() and not numbered:
                return None
            elif name.isdecimal():
                fits = [card.uuid for card in by_bus[int(name) : int(name) + 1]]
            else:
                fits = [c.uuid for c in self.all if name and (c.uuid or "").startswith(name)]
            if len(fits) != 1 or not fits[0] or fits[0] in uuids:
                break  # CUDA ignores everything from the first entry that it cannot use
            uuids.append(fits[0])
        return uuids


def _bindings() -> Any:
    """From the one-file agent, a child compiles them: doing so here would keep 15 MB for good."""
    loader = __spec__.loader
    if not isinstance(loader, zipimport.zipimporter):
        return importlib.import_module("pynvml")
    compiler = (
        "import marshal, sys\n"
        "marshal.dump(compile(sys.stdin.buffer.read(), 'pynvml.py', 'exec'), sys.stdout.buffer)"
    )
    code = subprocess.check_output(
        [sys.executable, "-S", "-I", "-W", "ignore", "-c", compiler],
        input=loader.get_data("pynvml.py"),
    )
    module = sys.modules["pynvml"] = types.ModuleType("pynvml")
    exec(marshal.loads(code), vars(module))
    return module


def _watts(milliwatts: int | None) -> float | None:
    return None if milliwatts is None else milliwatts / 1000

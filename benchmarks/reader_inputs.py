"""Simulated output of the tools that write large files. `scale` 1 is the usual size."""

import json
import random
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta

GPUS = 8
START = datetime.fromisoformat("2026-04-07T00:00:00")

Lines = Iterator[str]


def _samples(hours: float) -> Iterator[tuple[datetime, int, int, float, int]]:
    """Time, GPU, temperature, power and clock, once a second."""
    dice = random.Random(1)
    for second in range(int(hours * 3600)):
        for gpu in range(GPUS):
            time = START + timedelta(seconds=second, milliseconds=5 * gpu + second % 7)
            power = round(dice.gauss(640, 25), 2)
            yield time, gpu, 60 + int(dice.random() * 20), power, 1980 - 15 * (second % 9)


def _uuid(gpu: int) -> str:
    return f"GPU-0a1b2c3d-0000-4000-8000-00000000aa0{gpu}"


def nvidia_smi_csv(scale: float) -> Lines:
    """A day of 8 GPUs, from the command that the manual gives."""
    yield (
        "timestamp, index, uuid, temperature.gpu, temperature.memory, power.draw [W], "
        "clocks.current.sm [MHz], clocks.current.memory [MHz], utilization.gpu [%], "
        "clocks_event_reasons.active"
    )
    for time, gpu, heat, power, clock in _samples(24 * scale):
        stamp = time.isoformat(" ", "milliseconds").replace("-", "/")
        yield (
            f"{stamp}, {gpu}, {_uuid(gpu)}, {heat}, {heat + 4}, {power:.2f} W, {clock} MHz, "
            f"2619 MHz, 100 %, 0x{4 * (power > 680):016x}"
        )


def nvidia_smi_csv_narrow(scale: float) -> Lines:
    """A day of 8 GPUs, with few columns and nounits, which suits pandas best."""
    yield "timestamp, index, temperature.gpu, power.draw [W], clocks.current.sm [MHz]"
    for time, gpu, heat, power, clock in _samples(24 * scale):
        stamp = time.isoformat(" ", "milliseconds").replace("-", "/")
        yield f"{stamp}, {gpu}, {heat}, {power:.2f}, {clock}"


def agent_telemetry(scale: float) -> Lines:
    """A day of 8 GPUs in a wide table, as the node agent writes it."""
    reasons = ("idle", "sw_power_cap", "hw_slowdown", "sw_thermal", "hw_thermal", "hw_power_brake")
    events = ",".join(f"gpu.clock_event{{reason={reason}}}" for reason in reasons)
    yield f"time,gpu,uuid,gpu.temperature (degC),gpu.power (W),gpu.sm_clock (MHz),{events}"
    for time, gpu, heat, power, clock in _samples(24 * scale):
        flags = f"false,{str(power > 680).lower()},false,false,false,false"
        stamp = f"{time:%Y-%m-%dT%H:%M:%S}.010+00:00"
        yield f"{stamp},{gpu},{_uuid(gpu)},{heat},{power},{clock},{flags}"


def nvidia_smi_dmon(scale: float) -> Lines:
    """Two hours of 8 GPUs."""
    yield "#Date       Time        gpu    pwr  gtemp     sm   mclk   pclk"
    yield "#YYYYMMDD   HH:MM:SS    Idx      W      C      %    MHz    MHz"
    for time, gpu, heat, power, clock in _samples(2 * scale):
        yield f" {time:%Y%m%d   %H:%M:%S} {gpu:6} {power:6.0f} {heat:6}    100   2619 {clock:6}"


def dcgmi_dmon(scale: float) -> Lines:
    """Two hours of 8 GPUs."""
    yield "#Entity   SMCLK        TMPTR        POWER"
    yield "ID        MHZ          C            W"
    for _, gpu, heat, power, clock in _samples(2 * scale):
        yield f"GPU {gpu}     {clock:<12} {heat:<12} {power:.3f}"


def measurements_csv(scale: float) -> Lines:
    """460,800 timed values."""
    yield "metric,value,unit,gpu,time"
    for time, gpu, heat, power, _ in _samples(8 * scale):
        yield f"gpu.power,{power},W,{gpu},{time.isoformat('T', 'seconds')}Z"
        yield f"gpu.temperature,{heat},degC,{gpu},{time.isoformat('T', 'seconds')}Z"


def measurements_json_lines(scale: float) -> Lines:
    """100,000 steps."""
    dice = random.Random(1)
    for step in range(int(100_000 * scale)):
        value = dice.gauss(2, 0.05)
        yield json.dumps({"metric": "train.step_time", "value": value, "unit": "s", "step": step})


def kernel_log(scale: float) -> Lines:
    """100 MB, with an Xid in every 100,000 lines."""
    for line in range(int(1_200_000 * scale)):
        if line % 100_000 == 99_999:
            yield f"[{line / 9:12.6f}] NVRM: Xid (PCI:0000:3b:00): 13, pid=811, Graphics Exception"
        else:
            yield (
                f"[{line / 9:12.6f}] docker0: port {line % 9}(veth{line * 7919 % 2**28:07x}) "
                "entered forwarding state on bridge"
            )


def training_log(scale: float) -> Lines:
    """100 MB with rank and time prefixes, in which every 20th line is a step."""
    for line in range(int(900_000 * scale)):
        prefix = f"[default{line % GPUS}]:{START + timedelta(seconds=line // 10)},441 - INFO - "
        if line % 20:
            yield f"{prefix}Prefetched shard {line} of the data set into the page cache"
        else:
            yield (
                f"{prefix}step: {line // 20}  loss: {3 + line % 97 / 100:.4f}  "
                f"memory: 68.50GiB(86.00%)  tps: 6,{700 + line % 89}  mfu: 39.70%"
            )


def nccl_tests(scale: float) -> Lines:
    """10 MB with mpirun's tags, in which nine lines in ten are NCCL's own log."""
    tag = "[1,0]<stdout>:"
    yield f"{tag}# nThread 1 nGpus 1 minBytes 8 maxBytes 8 step: 2(factor) validation: 1"
    yield f"{tag}#                                       out-of-place               in-place"
    yield f"{tag}# size count type redop root time algbw busbw #wrong time algbw busbw #wrong"
    for line in range(int(110_000 * scale)):
        if line % 10:
            yield (
                f"[1,{line % 16}]<stdout>:gpu-01:4411:4502 [0] NCCL INFO Channel {line % 32:02}/0 "
                ": 3[3] -> 4[4] via P2P/CUMEM"
            )
        else:
            half = f"{4000 + line % 83}.5  262.14  458.75      0"
            yield f"{tag}  1073741824  268435456  float  sum  -1  {half}  {half}"
    yield f"{tag}# Out of bounds values : 0 OK"
    yield f"{tag}# Avg bus bandwidth    : 458.75"


def gpu_burn(scale: float) -> Lines:
    """20,000 progress lines of 8 GPUs."""
    count = int(20_000 * scale)
    yield "Burning for 3600 seconds."
    for line in range(1, count + 1):
        rates = " - ".join(f"{line * 40} ({51000 + (line + gpu) % 97} Gflop/s)" for gpu in range(8))
        yield (
            f"{100 * line / count:.1f}%  proc'd: {rates}   errors: {' - '.join('0' * GPUS)}   "
            f"temps: {' - '.join(['71 C'] * GPUS)} "
        )
    yield f"Tested {GPUS} GPUs:"
    yield from (f"\tGPU {gpu}: OK" for gpu in range(GPUS))


def many_hosts(scale: float) -> Lines:
    """The kernel logs of 64 hosts, interleaved by pdsh."""
    for number, line in enumerate(kernel_log(scale / 10)):
        yield f"gpu-{number % 64:02}: {line}"


def line_pattern(scale: float) -> Lines:
    """100 MB that no reader knows, in which every 20th line matches a plan's pattern."""
    for line in range(int(1_500_000 * scale)):
        if line % 20:
            yield f"Prefetched shard {line} of the data set into the page cache, waiting"
        else:
            yield f"pass {line // 20}: {900 + line % 97 / 4} img/s"


INPUTS: dict[str, Callable[[float], Lines]] = {
    lines.__name__: lines
    for lines in (
        *(nvidia_smi_csv, nvidia_smi_csv_narrow, nvidia_smi_dmon, dcgmi_dmon, measurements_csv),
        *(measurements_json_lines, kernel_log, training_log, nccl_tests, gpu_burn, many_hosts),
        *(line_pattern, agent_telemetry),
    )
}

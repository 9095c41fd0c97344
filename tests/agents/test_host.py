import pytest

from evidence.hosts import expand_hosts
from rackproof_agent import hostlist
from rackproof_agent.host import HostLoad, Inlet


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def test_load_is_the_rise_since_the_sample_before(tmp_path):
    disks = "8 0 sda 1 0 {0} 0 0 0 9 0\n8 1 sda1 1 0 {0} 0 0 0 9 0\n"
    write(tmp_path, {"sys/block/sda/device": "", "proc/diskstats": disks.format(0)})
    write(tmp_path, {"proc/stat": "cpu 10 0 0 10 0 0 0 0", "proc/meminfo": "MemAvailable: 2048 kB"})
    load = HostLoad(tmp_path)
    write(tmp_path, {"proc/stat": "cpu 70 0 10 30 5 0 0 5", "proc/diskstats": disks.format(8)})

    busy, waiting, stolen, memory, pressure, read, written, received, *_ = load.sample()[0]

    assert (busy, waiting, stolen, memory, written) == (75, 5, 5, 2, 0)
    assert read > 0
    assert (pressure, received) == (None, None)


def test_the_inlet_is_the_warmest_sensor_of_that_name(tmp_path):
    for number, (label, value) in enumerate([("Inlet", 22500), ("Ambient", 24000), ("CPU", 60000)]):
        sensor = f"sys/class/hwmon/hwmon0/temp{number}"
        write(tmp_path, {f"{sensor}_label": label, f"{sensor}_input": str(value)})

    assert Inlet(tmp_path).sample() == [[24]]


@pytest.mark.parametrize("text", ["a", "gpu-[01-03,07],login", "r[1-2]n[08-10]", "a, b"])
def test_host_lists_mean_what_they_mean_in_a_plan(text):
    assert hostlist.expand(text) == list(expand_hosts(text))

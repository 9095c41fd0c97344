"""The host's inventory and sensors.

Synthetic and shortened, in the layouts of pciutils 3.10, util-linux 2.39, dmidecode 3.6,
rdma-core 50, ipmitool 1.8 and FreeIPMI 1.6.
"""

import re

DMI = "dmidecode/failed-power-supply.txt"


def test_lspci_reads_the_link_lines_only(parse, sample):
    parsed = parse(sample("lspci/gpu-on-a-narrow-link.txt"))

    assert parsed.values("pci.class", bus_id="0001:1b:00.0") == ["3D controller"]
    assert (parsed.values("pcie.max_width"), parsed.values("pcie.width")) == ([16, 16], [8, 0])
    assert parsed.values("pcie.max_generation") == [5, 4]
    assert parsed.values("pcie.generation") == [1, None]
    assert parsed.one("tool.error")["labels"] == {"bus_id": "0000:5d:00.0"}


def test_lspci_without_root_says_why_it_has_no_links(parse):
    parsed = parse("1b:00.0 Bridge: Example\n\tFlags: fast\n\tCapabilities: <access denied>\n")

    assert "not run as root" in parsed.warnings


def test_lscpu_matches_whole_keys_and_joins_wrapped_values(parse, sample):
    parsed = parse(sample("lscpu/terminal-wrapped.txt"))

    assert (parsed.values("cpu.count"), parsed.values("cpu.offline")) == ([48], ["46,47"])
    assert parsed.values("cpu.model") == ["Example Xeon 24C"]
    assert parsed.values("numa.cpus", numa="0") == [",".join(map(str, range(0, 46, 2)))]


def test_lscpu_json_nests_its_keys(parse, sample):
    parsed = parse(sample("lscpu/guest.json"))

    assert (parsed.values("cpu.count"), parsed.values("cpu.hypervisor")) == ([16], ["KVM"])


def test_dmidecode_keys_on_the_record_type(parse, sample):
    parsed = parse(sample(DMI))

    assert parsed.values("bios.version") == ["2.10"]
    assert parsed.values("system.serial") == ["000451"]
    assert parsed.values("memory.module_size") == [98304, 16384]
    assert parsed.values("memory.module_speed") == [4800, 2400]
    assert parsed.values("memory.module_size", slot="DIMM 0", bank="CHANNEL A") == [98304]
    assert parsed.values("psu.status") == ["Present, Critical", "Not Present"]
    assert parsed.values("psu.max_power", psu="1") == [None]


def test_quiet_dmidecode_has_no_handles(parse, sample):
    parsed = parse(re.sub(r"(?m)^(Handle|#|SMBIOS|Table at).*\n", "", sample(DMI)))

    assert parsed.values("system.manufacturer") == ["Example Systems"]
    assert parsed.values("memory.module_size") == [98304, 16384]


def test_a_dump_without_its_last_record_is_cut_off(parse, sample):
    assert parse(sample(DMI).partition("Handle 0x0006")[0]).cut_off


def test_ibstat_reports_the_rate_of_a_port_that_is_down(parse, sample):
    parsed = parse(sample("ibstat/two-ports-one-down.txt").strip())

    assert parsed.values("ib.state", device="mlx5_12") == ["Active", "Down"]
    assert parsed.values("ib.rate") == [800, 40]
    assert parsed.values("ib.link_layer", port="2") == ["Ethernet"]
    assert parsed.values("ib.firmware", port=None) == ["40.10.0200"]
    assert not parsed.cut_off


def test_a_panic_puts_every_adapter_in_doubt(parse, sample):
    parsed = parse(sample("ibstat/two-ports-one-down.txt") + "ibpanic: [7] main: stat failed\n")

    assert parsed.one("tool.error")["labels"] == {}
    assert parsed.cut_off


def readings(parsed):
    return {o["labels"]["sensor"]: (o["value"], o["unit"]) for o in parsed.find("sensor.reading")}


def test_a_failed_power_supply_is_an_error_although_its_status_is_ok(parse, sample):
    parsed = parse(sample("ipmi-sensors/sdr-elist.txt"))

    assert parsed.values("sensor.status") == ["ok", "lcr", "ok", "ns", "ok"]
    assert parsed.one("tool.error")["labels"] == {"sensor": "PSU2 State"}
    assert readings(parsed) == {
        "Ambient": (23, "degC"),
        "GPU Fan": (1200, "RPM"),
        "Riser Temp": (None, None),
        "PSU1 Input": (2150, "W"),
    }


def test_discrete_states_are_not_readings(parse, sample):
    short, wide = parse(sample("ipmi-sensors/sdr.txt")), parse(sample("ipmi-sensors/sensor.txt"))

    assert readings(short) == {"Pump": (62.5, "%"), "Spare": (None, None)}
    assert readings(wide) == {"Ambient": (-2.5, "degC"), "Slot 4": (None, "V")}
    assert wide.values("sensor.status") == ["ok", "ns", "0x0100"]


def test_freeipmi_reads_the_same_without_its_header(parse, sample):
    text = sample("ipmi-sensors/freeipmi.txt")

    for parsed in (parse(text), parse(text.partition("\n")[2])):
        assert readings(parsed) == {"Ambient": (38, "degC")}
        assert parsed.values("sensor.status") == ["warning", "critical"]
        assert parsed.one("tool.error")["labels"] == {"sensor": "PSU2"}

"""One card listed as several devices, or once for each of its users. All synthetic."""

import json

from evidence.cards import count_distinct

TABLE = "Device  Temp  Power  Partitions  SCLK  MCLK  Fan  Perf  PwrCap  VRAM%  GPU%\n"


def table(*modes):
    rows = (
        f"{n}  44.0°C  139.0W  NPS1, {mode}  13{n}Mhz  900Mhz  0%  auto  750.0W  0%  0%\n"
        for n, mode in enumerate(modes)
    )
    return TABLE + "".join(rows)


def power(gpu, watts, **tags):
    others = "".join(f',{name}="{text}"' for name, text in tags.items())
    return f'DCGM_FI_DEV_POWER_USAGE{{gpu="{gpu}",Hostname="gpu-01"{others}}} {watts}\n'


def test_partitions_are_one_card_with_one_draw_and_a_clock_each(parse):
    parsed = parse(table("DPX, 0", "DPX, 1", "DPX, 0", "DPX, 1"))

    assert [card.index for card in parsed.cards] == ["0", "1"]
    assert parsed.values("gpu.power") == [139, 139]
    assert parsed.values("gpu.sm_clock", gpu="1") == [132, 133]
    assert parsed.values("gpu.sm_clock", gpu="1", partition="1") == [133]
    assert not parsed.left_out


def test_partitions_without_numbers_are_doubted(parse):
    assert parse(table("CPX", "CPX")).left_out
    assert not parse(table("SPX", "SPX")).left_out


def test_partitions_share_a_pci_slot(parse):
    addresses = ["0000:1b:00.0", "0000:1b:00.1", "0000:3d:00.0", "0000:3d:00.1"]
    devices = {
        f"card{n}": {"PCI Bus": address, "Compute Partition": "DPX", "Card Series": "Synthetic"}
        for n, address in enumerate(addresses)
    }

    parsed = parse(json.dumps(devices) + "\n")

    assert [(card.index, card.bus_id) for card in parsed.cards] == [
        ("0", addresses[0]),
        ("1", addresses[2]),
    ]
    assert not parsed.left_out


def test_amd_smi_carries_the_partitions_from_its_list_to_its_readings(parse):
    listed = [{"gpu": n, "bdf": f"0000:1b:00.{n}", "partition_id": n} for n in range(2)]
    readings = [{"gpu": n, "power": {"socket_power": w}} for n, w in enumerate([139, "N/A"])]

    parsed = parse(f"{json.dumps(listed)}\n{json.dumps(readings)}\n")

    assert count_distinct(parsed.cards) == 1
    assert parsed.values("gpu.power") == [139]


def test_amd_smi_monitor_numbers_its_partitions(parse):
    parsed = parse(
        "GPU  XCP  POWER   GPU_T\n0  0  139 W  44 °C\n1  1  N/A  N/A\n2  0  141 W  45 °C\n"
    )

    assert [(o["labels"]["gpu"], o["value"]) for o in parsed.find("gpu.power")] == [
        ("0", 139),
        ("1", 141),
    ]


def test_a_card_that_pods_share_is_read_once_a_scrape(parse):
    scrape = "".join(power(gpu, 380 + gpu, pod=pod) for gpu in (0, 1) for pod in "abc")

    assert parse(scrape).values("gpu.power") == [380, 381]
    assert parse(scrape * 2).values("gpu.power", sample="1") == [380, 381]
    assert parse(scrape).coverage.hosts == ("gpu-01",)


def test_a_new_pods_reading_is_not_taken_for_a_repeat(parse):
    assert parse(power(0, 380, pod="a") + power(0, 720, pod="b")).values("gpu.power") == [380, 720]


def test_mig_instances_share_their_cards_draw_but_not_its_activity(parse):
    scrape = "".join(power(0, 380, GPU_I_ID=instance) for instance in (1, 2))
    activity = scrape.replace("DEV_POWER_USAGE", "PROF_GR_ENGINE_ACTIVE").replace("380", "0.5")

    parsed = parse(scrape + activity)

    assert parsed.values("gpu.power") == [380]
    assert parsed.values("gpu.engine_active") == [0.5, 0.5]

"""`nvidia-smi -q` and its XML. Synthetic and shortened, in the layouts of drivers 470 and 570."""

import pytest

from evidence.errors import UnreadableOutput

NEW = "nvidia-smi-query/570-one-card-overheating.txt"
XML = "nvidia-smi-xml/v12-mig-uncorrected.xml"


def test_every_reading_has_its_card_its_time_and_its_line(parse, sample):
    reading = parse(sample(NEW)).one("gpu.temperature", gpu="1")

    assert reading["labels"] == {
        "gpu": "1",
        "uuid": "GPU-bbbbbbbb-1111-2222-3333-bbbbbbbbbbbb",
        "bus_id": "0000:4c:00.0",
    }
    assert reading["time"] == "2026-03-02T10:15:30"
    assert sample(NEW).split("\n")[reading["line"] - 1].endswith(": 91 C")


@pytest.mark.parametrize(
    ("metric", "values"),
    [
        ("driver.version", ["570.10"]),
        ("gpu.serial", ["0070000000010", "0070000000011"]),
        ("gpu.mig_enabled", [False, False]),
        ("pcie.max_generation", [5, 5]),
        ("pcie.generation", [4, 4]),
        ("pcie.width", [16, 8]),
        ("gpu.memory_total", [143771, 143771]),
        ("gpu.utilization", [97, 97]),
        ("gpu.thermal_margin", [26, -4]),
        ("gpu.slowdown_margin", [-2, -2]),
        ("gpu.slowdown_temperature", []),
        ("gpu.memory_temperature", [None, None]),
        ("gpu.power", [611.25, 611.25]),
        ("gpu.power_instant", [640.5, 640.5]),
        ("gpu.power_limit", [650, 650]),
        ("gpu.sm_clock", [1755, 1755]),
        ("ecc.remap_pending", [False, True]),
    ],
)
def test_repeated_keys_are_told_apart_by_their_section(parse, sample, metric, values):
    assert parse(sample(NEW)).values(metric) == values


def test_clock_events_leave_out_the_counters(parse, sample):
    events = parse(sample(NEW)).find("gpu.clock_event", gpu="1")

    assert [(o["labels"]["reason"], o["value"]) for o in events] == [
        ("idle", False),
        ("hw_slowdown", True),
        ("hw_thermal", True),
        ("hw_power_brake", False),
        ("sw_thermal", True),
    ]


def test_ecc_adds_sram_and_dram_but_not_the_breakdown(parse, sample):
    parsed = parse(sample(NEW))

    assert parsed.values("ecc.corrected", scope="volatile") == [0, 32]
    assert parsed.values("ecc.uncorrected", scope="volatile") == [0, 111]
    assert parsed.values("ecc.uncorrected", scope="aggregate") == [0, 0]
    assert parsed.values("ecc.corrected", scope="aggregate") == [0, 0]


def test_half_of_the_ecc_counters_make_no_total(parse, sample):
    text = sample(NEW)
    parsed = parse(text[: text.index("            DRAM Correctable")])

    assert parsed.values("ecc.uncorrected") == parsed.values("ecc.corrected") == []
    assert parsed.cut_off


def test_a_counter_that_could_not_be_read_does_not_add_up_to_zero(parse, sample):
    parsed = parse(sample(NEW).replace("SEC-DED    : 0", "SEC-DED    : GPU is lost", 1))

    assert parsed.values("ecc.uncorrected", gpu="0", scope="volatile") == [None]
    assert parsed.values("tool.error", gpu="0") == ["nvidia-smi reports: GPU is lost"]


def test_the_old_layout_gives_the_same_metrics(parse, sample):
    parsed = parse(sample("nvidia-smi-query/470-single-bit-ecc.txt"))

    assert (parsed.values("ecc.corrected"), parsed.values("ecc.uncorrected")) == ([14], [2])
    assert parsed.values("ecc.retired_pages", cause="uncorrectable") == [12]
    assert parsed.values("ecc.remapped_rows") == [None, None]
    assert parsed.values("gpu.clock_event", reason="sw_power_cap") == [True]
    assert parsed.values("gpu.utilization") == [55]
    assert (parsed.values("gpu.power"), parsed.values("gpu.power_limit")) == ([249.1], [250])


@pytest.mark.parametrize("name", [NEW, XML])
def test_a_loop_keeps_each_cards_number(parse, sample, name):
    parsed = parse(sample(name) + sample(name).replace("10:15:30", "10:15:35"))

    times = [o["time"][11:] for o in parsed.find("gpu.model", gpu="0")]
    assert times == ["10:15:30", "10:15:35"]


def test_a_report_of_some_gpus_says_that_positions_are_not_indices(parse, sample):
    parsed = parse(sample(XML).replace("<attached_gpus>1", "<attached_gpus>8"))

    assert "counts 8 GPUs but describes 1" in parsed.warnings


def test_xml_reads_the_gpu_and_not_its_mig_devices_or_module(parse, sample):
    parsed = parse(sample(XML))

    assert parsed.values("gpu.memory_total", bus_id="0000:1b:00.0") == [143771]
    assert parsed.values("gpu.power_limit") == [700]
    assert (parsed.values("gpu.power"), parsed.values("gpu.power_instant")) == ([None], [98.75])
    assert parsed.values("ecc.uncorrected") == [111]
    assert parsed.values("gpu.clock_event", reason="hw_thermal") == [True]
    assert parsed.one("gpu.model")["line"] == 8


def test_xml_on_one_line_reads_the_same(parse, sample):
    parsed = parse(sample(XML).replace("\n", ""))

    assert (parsed.values("ecc.uncorrected"), parsed.warnings) == ([111], "")


def test_cut_xml_keeps_its_closed_elements(parse, sample):
    text = sample(XML)
    parsed = parse(text[: text.index("771 MiB")])

    assert parsed.values("gpu.model") == ["NVIDIA H200"]
    assert parsed.values("gpu.memory_total") == []
    assert parsed.cut_off


def test_xml_that_declares_an_entity_is_refused(parse, sample):
    text = sample(XML).replace('.dtd">', '.dtd" [<!ENTITY name "H200">]>')

    with pytest.raises(UnreadableOutput, match="declares an entity"):
        parse(text)


def test_the_doctype_is_never_resolved(parse, sample, tmp_path):
    (dtd := tmp_path / "local.dtd").write_text('<!ENTITY name "from the DTD">')
    text = sample(XML).replace("nvsmi_device_v12.dtd", str(dtd)).replace("NVIDIA H200", "&name;")
    parsed = parse(text)

    assert parsed.values("gpu.model") == []
    assert "damaged at line 8" in parsed.warnings


def test_a_stray_line_does_not_hide_the_sections_after_it(parse, sample):
    parsed = parse(sample(NEW).replace("    ECC Errors\n", "job: still running\n    ECC Errors\n"))

    assert parsed.values("ecc.uncorrected", scope="volatile") == [0, 111]

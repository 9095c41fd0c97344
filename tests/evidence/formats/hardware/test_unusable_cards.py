"""Cards and fabrics that call themselves unusable beside normal readings. All synthetic."""

import pytest

HEALTHY = {
    "action": "None",
    "reset": "No",
    "state": "Completed",
    "status": "Success",
    "summary": "Healthy",
}
FAULTS = [
    {"action": "Reset"},
    {"action": "Drain and Reset"},
    {"reset": "Yes"},
    {"state": "In Progress", "status": "N/A"},
    {"status": "Insufficient Resources"},
    {"status": "Unknown Error"},
    {"summary": "Limited Capacity"},
]
TEXT = """GPU 00000000:{gpu}8:00.0
    Product Name : Synthetic H100
    GPU Reset Status
        Reset Required : {reset}
    GPU Recovery Action : {action}
    Clocks
        Memory : 2619 MHz
    Fabric
        State : {state}
        Status : {status}
        Health
            Summary : {summary}
    Processes : None
"""
XML = """<gpu id="00000000:{gpu}8:00.0"><product_name>Synthetic H100</product_name>
<gpu_reset_status><reset_required>{reset}</reset_required></gpu_reset_status>
<gpu_recovery_action>{action}</gpu_recovery_action>
<fabric><state>{state}</state><status>{status}</status>
<health><summary>{summary}</summary></health></fabric></gpu>
"""
LAYOUTS = {
    "text": ("==============NVSMI LOG==============\n", TEXT, ""),
    "xml": ("<nvidia_smi_log>\n", XML, "</nvidia_smi_log>\n"),
    "csv": (
        "index, temperature.gpu, reset_status.reset_required, gpu_recovery_action, fabric.state, "
        "fabric.status, fabric.health.summary\n",
        "{gpu}, 34, {reset}, {action}, {state}, {status}, {summary}\n",
        "",
    ),
}
each_layout = pytest.mark.parametrize("layout", LAYOUTS)


def output(layout, changes):
    opening, card, closing = LAYOUTS[layout]
    return (
        opening + card.format(gpu=0, **HEALTHY) + card.format(gpu=1, **HEALTHY | changes) + closing
    )


@each_layout
@pytest.mark.parametrize("fault", FAULTS, ids=str)
def test_a_fault_is_one_error_of_its_card(parse, layout, fault):
    error = parse(output(layout, fault)).one("tool.error")

    assert error["labels"]["gpu"] == "1"
    assert error["value"].endswith(next(iter(fault.values())))


@each_layout
@pytest.mark.parametrize("word", ["N/A", "[N/A]", "Not Supported"])
def test_a_card_without_a_fabric_is_healthy(parse, layout, word):
    parsed = parse(output(layout, dict.fromkeys(HEALTHY, word)))

    assert (parsed.coverage.problems, parsed.cut_off) == ((), False)
    assert [card.index for card in parsed.cards] == ["0", "1"]


def test_a_report_cut_before_the_last_cards_fabric_status_is_cut(parse):
    whole = output("text", {"status": "Insufficient Resources"})

    assert parse(whole[: whole.index("        Status : Insufficient")]).cut_off


def test_a_report_of_some_cards_does_not_claim_their_indices(parse):
    opening, card, _ = LAYOUTS["text"]

    (named,) = parse(f"{opening}Attached GPUs : 8\n" + card.format(gpu=3, **HEALTHY)).cards

    assert (named.index, named.bus_id) == (None, "0000:38:00.0")


@pytest.mark.parametrize(
    ("state", "is_fault"),
    [
        ("Redundancy Lost", True),
        ("Non-Redundant: Sufficient from Redundant", True),
        ("Transition to Critical from less severe", True),
        ("Drive Present, In Failed Array", True),
        ("Fully Redundant", False),
        ("Limit Not Exceeded", False),
        ("Transition to OK", False),
    ],
)
def test_a_sensors_ok_does_not_hide_its_state(parse, state, is_fault):
    parsed = parse(f"Pwr Unit Redund  | 02h | ok  | 21.1 | {state}\n")

    assert parsed.values("tool.error") == ([state] if is_fault else [])

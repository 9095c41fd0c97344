"""What a reader cannot read is a problem, never only a warning. All synthetic."""

import pytest

from evidence.metrics.spellings import same_label
from evidence.outputs import Ending

DMON = "# gpu   pwr gtemp\n    0   300    60\n"
GPU = "GPU {0}: Synthetic H100 (UUID: GPU-0000000{0}-1111-2222-3333-444444444444)\n"
RULE = "+---------------------------+------------------------------------------------+\n"
DIAGNOSTIC = f"{RULE}| Diagnostic | Result |\n| GPU Memory | Pass - All |\n{RULE}"


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (f"{DMON}    0   3x0    60\n", 3),
        (f"{DMON}    0   300\n", 3),
        ("#Entity   TMPTR  POWER\nGPU 0     60     300.000\nGPU ?     99     300.000\n", 3),
        ("index, temperature.gpu, power.draw [W]\n0, 60, 300.00 W\n1, 99\n", 3),
        ('DCGM_FI_DEV_GPU_TEMP{gpu="0"} 60\nDCGM_FI_DEV_GPU_TEMP{gpu="1" 99\n', 2),
        (GPU.format(0) + "GPU 1: (UUID: )\n", 2),
        (GPU.format(0) + "\t Link 0: CRC Errors: 1?\n", 2),
        ("Inlet Temp | 22 degrees C | ok\nFan1 | 0 RPM | cr?\n", 2),
        (DIAGNOSTIC.replace("Pass - All", "Passt"), 3),
    ],
)
def test_an_unread_row_or_value_is_a_problem_at_its_line(parse, text, line):
    assert [problem.line for problem in parse(text).left_out] == [line]


def test_an_unread_value_bears_only_on_its_metric(parse):
    (problem,) = parse(f"{DMON}    0   3x0    60\n").left_out

    assert problem.metrics == {"gpu.power"}


def test_nvlink_output_cut_between_two_links_is_cut(parse):
    links = [f"\t Link {link}: 26.562 GB/s\n" for link in range(4)]
    first = GPU.format(0) + "".join(links) + GPU.format(1)

    assert parse(first + "".join(links[:2])).cut_off
    assert not parse(first + "".join(links)).cut_off


def test_a_sensors_states_may_go_on_past_the_end_of_the_file(parse):
    assert parse("PS2 Status | 51h | ok | 10.2 | Presence detected, Fai").cut_off


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        (DIAGNOSTIC, Ending.WHOLE),
        (DIAGNOSTIC.removesuffix(RULE), Ending.CUT),
        ("Successfully ran diagnostic for group.\n", Ending.CUT),
        (f"Running iteration 1 of 2...\n{DIAGNOSTIC}", Ending.CUT),
        (f"Running iteration 2 of 2...\n{DIAGNOSTIC}", Ending.WHOLE),
    ],
)
def test_a_diagnostic_is_whole_only_with_all_its_tables(parse, text, ending):
    assert parse(text).coverage.ending is ending


def test_a_diagnostic_that_names_no_card_covers_those_of_its_command(parse):
    cards = parse(f"$ dcgmi diag -r 2 -i 2,3\n{DIAGNOSTIC}").cards

    assert [card.index for card in cards] == ["2", "3"]


@pytest.mark.parametrize(
    ("printed", "wanted"),
    [("GPU Memory", "memory"), ("EUD Test", "eud"), ("Blacklist", "Denylist")],
)
def test_a_dcgm_test_has_one_name_in_every_release(parse, printed, wanted):
    status = parse(DIAGNOSTIC.replace("GPU Memory", printed)).one("diag.status")

    assert same_label(status["labels"]["test"], wanted)


def test_only_the_gpus_among_pci_devices_are_cards(parse):
    parsed = parse(
        "03:00.0 VGA compatible controller: ASPEED Technology, Inc. Graphics Family (rev 52)\n"
        "07:00.0 Bridge: NVIDIA Corporation GH100 [H100 NVSwitch] (rev a1)\n"
        "18:00.0 3D controller: NVIDIA Corporation GH100 (rev a1)\n"
    )

    assert [card.bus_id for card in parsed.cards] == ["0000:18:00.0"]

import io

import openpyxl
import pytest

from evidence.documents.model import document_from
from evidence.documents.tree import dump_tree
from evidence.errors import InvalidDocument
from evidence.plan import parse_plan
from evidence.plan.advice import cautions
from evidence.plan.cables import as_download, cable_list_text
from evidence.plan.changes import unchanged_stages
from evidence.plan.differences import differences
from evidence.plan.schema import Plan

HEADER = "node,port,switch,switch port\n"
LIST = f"{HEADER}gpu-01,mlx5_0,leaf-1,7\ngpu-02,mlx5_0,leaf-1,8\n"


def plan_with(cables, metric="cable.status"):
    rule = {"equals": "ok", "source": "specification"}
    document = {
        "title": "Cables",
        "system": {"nodes": "gpu-[01-02]", "gpus_per_node": 8, "cables": cables},
        "stages": {"inventory": {}, "load": {}},
        "requirements": [
            {"id": "C", "stage": "inventory", "metric": metric, **rule},
            {"id": "D", "stage": "load", "metric": "diag.status", **rule},
        ],
    }
    return document_from(Plan, document)


def workbook(*rows):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(content)
    return content.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        b"node,port,switch,switch port\ngpu-01,mlx5_0,leaf-1,7",
        b"\xef\xbb\xbfHost;Interface;Switch;Port\r\nGPU-01.lan; mlx5_0 ;leaf-1;Port 7\r\n;;;\r\n",
        "Server\tHCA\tLeaf\tLeaf Port\ngpu-01\tMLX5_0\tleaf-1\t07\n".encode("utf-16"),
        b"sep=;\nCabling, hall 2\n\nSwitch;Port;Node;Port\nleaf-1.lan;swp7;gpu-01;mlx5_0/1\n",
        b"src,src_port,dst,dst_port\ngpu-01 mlx5_0,1,MF0;leaf-1:MQM9700/U1,7\n",
        b"Label,A Rack,A Device,A Port,Z Rack,Z Device,Z Port,Length (m)\n"
        b"1,R1,leaf-1,7,R2,gpu-01,mlx5_0,3",
        b"Hostname,Device,Port,SwitchName,SwitchPort\ngpu-01,mlx5_0,1,leaf-1,7\n",
        b"Node,Switch,Local port,Remote port\ngpu-01,leaf-1,mlx5_0,7\n",
        b"from,from port,to,to port\ngpu-01,mlx5_0,leaf-1,7\nleaf-1,7,gpu-01,mlx5_0\n",
        b"node,port,switch,port\n# rack 1\ngpu-01,mlx5_0,leaf-1,7\ngpu-01,mlx5_1,unused,\n",
        workbook(
            ["Rack 1"], ["Node", "NIC", "Switch", "Switch port"], ["gpu-01", "mlx5_0", "leaf-1", 7]
        ),
    ],
    ids=lambda content: repr(content[:2] if content.startswith(b"PK") else content[:24]),
)
def test_a_list_reads_the_same_however_it_was_saved(content):
    (cable,) = plan_with(cable_list_text(content)).system.cable_list

    assert {end.key for end in cable.ends} == {("gpu-01", "mlx50"), ("leaf-1", ("", (7,)))}


@pytest.mark.parametrize("rate", ["400", "400G", "400 Gb/s", "400GbE", "NDR", "4xNDR", "400000"])
def test_rates_as_people_write_them(rate):
    plan = plan_with(f"node,port,switch,port,Speed (Gb/s)\ngpu-01,mlx5_0,leaf-1,7,{rate}\n")

    assert plan.system.cable_list[0].rate_gb_per_s == 400


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{LIST}gpu-01,MLX5_0,leaf-2,1", "line 4 of .* already has a cable, in line 2"),
        (f"{LIST}\ngpu-01,mlx5_1,leaf-1,Port 8", "line 5 of .* already has a cable, in line 3"),
        (f"{LIST}gpu-1,eth0,leaf-1,9", "line 4 of .* `gpu-1` is not among .* mean `gpu-01`"),
        (f"{LIST}login,mlx5_0,leaf-1,9", "line 4 of .* `login` is not among"),
        (f"{LIST}gpu-01,mlx5_1,leaf-1,", "line 4 of .* needs a name and a port"),
        (f"{LIST}gpu-01,mlx5_1,,", "line 4 of .* only one end"),
        ("node,port,switch,port,rate\ngpu-01,mlx5_0,leaf-1,7,fast", "line 2 of .* no rate"),
        (f"{HEADER}leaf-1,33,spine-1,1", "names none of the system's nodes"),
        (HEADER, "cables under the header"),
        ("gpu-01,mlx5_0,leaf-1,7", "needs a header"),
    ],
)
def test_a_bad_list_is_refused_with_its_line(text, cause):
    with pytest.raises(InvalidDocument, match=cause):
        plan_with(text)


def test_the_list_survives_the_signed_form():
    plan = plan_with(LIST)

    assert parse_plan(dump_tree(plan.as_json())).system.cables == LIST


def test_a_changed_cable_takes_only_its_stage_out_of_a_carry_over():
    old, moved = plan_with(LIST), plan_with(LIST.replace(",8", ",9"))

    assert unchanged_stages(old, moved) == ["load"]
    assert unchanged_stages(old, plan_with("")) == ["load"]
    assert unchanged_stages(old, plan_with(LIST.replace(",", ";"))) == ["inventory", "load"]
    (change,) = map(str, differences(old, moved))
    assert change == (
        'System: cable list less "gpu-02,mlx5_0,leaf-1,8"; plus "gpu-02,mlx5_0,leaf-1,9"'
    )


def test_a_list_that_nothing_judges_is_pointed_out():
    assert "not judged" in " ".join(cautions(plan_with(LIST, metric="ib.state")))


def test_a_downloaded_list_holds_no_formula_and_reads_back():
    text = f"{HEADER}gpu-01,mlx5_0,=leaf,7\n"

    assert b",'=leaf," in as_download(text)
    assert cable_list_text(as_download(text)) == text


def with_sheets(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Cabling of hall 2"])
    for title, text in sheets.items():
        sheet = book.create_sheet(title)
        for line in text.splitlines():
            sheet.append(line.split(","))
    book.save(content)
    return content.getvalue()


def test_every_sheet_of_a_workbook_is_read():
    content = with_sheets(one=LIST, two=f"Leaf 2\n{HEADER}gpu-01,mlx5_1,leaf-2,7")

    assert len(plan_with(cable_list_text(content)).system.cable_list) == 3


def test_a_sheet_of_cables_without_the_header_is_refused():
    with pytest.raises(InvalidDocument, match="“two”"):
        cable_list_text(with_sheets(one=LIST, two="gpu-01,mlx5_1,leaf-2,7"))


@pytest.mark.parametrize("heading", ["Gbps", "Gb/s", "BW"])
def test_a_rate_may_be_headed_by_its_unit(heading):
    text = f"node,port,switch,switch port,{heading}\ngpu-01,mlx5_0,leaf-1,7,400\n"

    assert plan_with(text).system.cable_list[0].rate_gb_per_s == 400

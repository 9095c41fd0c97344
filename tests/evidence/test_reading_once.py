"""What keeps reading cheap must not change what is read. All data is synthetic."""

import numpy as np
import pytest

from evidence.admission import files
from evidence.measuring.timeline import quantile, row_quantiles
from evidence.runs.description import RunDescription
from evidence.runs.folder import Run
from evidence.runs.record import Record


@pytest.mark.parametrize("share", [0.25, 0.5, 0.75])
def test_a_rows_quantile_passes_over_its_gaps(share):
    table = np.array(
        [[4, 1, 9, 2], [np.nan, 7, 3, np.nan], [np.nan, 5, *[np.nan] * 2], [np.nan] * 4]
    )

    np.testing.assert_array_equal(row_quantiles(table, share), [quantile(r, share) for r in table])


@pytest.mark.parametrize(("rows", "parses"), [(3, 1), (30, 2)])
def test_a_file_that_runs_share_is_parsed_once_unless_it_fills_the_memory(
    tmp_path, monkeypatch, rows, parses
):
    read, read_file = [], files.read_file
    monkeypatch.setattr(files, "_FEW_OBSERVATIONS", 10)
    monkeypatch.setattr(files, "_SMALL_FILE_BYTES", 10)
    monkeypatch.setattr(files, "read_file", lambda p, **o: read.append(p) or read_file(p, **o))
    files._kept.cache_clear()

    for name in ("r1", "r2"):
        (path := tmp_path / name).write_text("metric,value,unit\n" + "work.rate,1,GB/s\n" * rows)
        fields = {"id": name, "stage": "load", "nodes": ["n1"], "started": "2026-03-02T10:00:00Z"}
        run = Run(
            RunDescription.model_validate(fields | {"status": "running"}), {"a.csv": path}, name
        )

        assert files.RunFiles(run, Record(), (), ("n1",)).files["a.csv"].metrics == (
            ("work.rate", rows),
        )
    assert len(read) == parses

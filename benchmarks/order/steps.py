"""The steps of an order. Each checks its own outcome, so no figure is of work that went wrong."""

import json
import statistics
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import Any

from django.db.models import Q
from django.urls import reverse

from acceptance.backup.schema import bring_up_to_date
from acceptance.common import clock
from acceptance.jobs.models import Job
from acceptance.review.models import Packing, Report
from acceptance.trials.access import actor_in
from acceptance.trials.models import Import, ReadingBatch, RunFile, Trial
from benchmarks.check import hot_nodes, timed, watched
from benchmarks.order.browser import Browser
from benchmarks.order.delivery import Delivery
from benchmarks.order.figures import Spent, Stopwatch, Tables
from benchmarks.order.installation import Installation
from tests.acceptance.parties import PASSWORD, Parties

_PAGE_COLUMNS = ("Page", "First", "Median of the next 5", "Web's CPU", "Size", "Web's peak")
_LOAD_RUN = "load-gpu-002-3"


class Order:
    def __init__(self, delivery: Delivery, installation: Installation) -> None:
        self._delivery, self._portal, self._tables = delivery, installation, Tables()
        #: The CPU seconds of earlier steps, which later ones are held against.
        self._earlier = installation.folder.with_name("earlier.json")

    def check(self) -> None:
        cost = timed("check", self._delivery.plan, self._delivery.runs)
        assert cost.flagged == hot_nodes(self._delivery.nodes), cost.flagged
        self._tables.command("`rackproof check`", *cost[:3], f"{self._delivery.nodes:,} servers")
        self._remember(check=cost.cpu_seconds)

    def upload(self, workers: int, *, as_zip: bool, kill: bool, beside_check: bool) -> None:
        runs = self._delivery.early
        archive = self._delivery.packed("runs.zip" if as_zip else "runs.tar.gz", runs)
        self._portal.wipe()
        bring_up_to_date()
        age = timedelta(seconds=time.time() - self._delivery.plan.stat().st_mtime)
        Parties(days_ago=10 + age.days).agree(self._delivery.plan.read_text())
        self.resume(workers)
        watch = Stopwatch(self._portal)
        checking = ThreadPoolExecutor(1).submit(self.check) if beside_check else None
        self._supplier.upload(self._url("import-runs"), archive)
        self._wait(_is_imported)
        assert self._trial.runs.count() == len(runs)
        imported = watch.read()
        size = f"{archive.name}, {archive.stat().st_size / 1e6:,.0f} MB"
        self._tables.step("Upload, until its runs are listed", imported, size)
        if kill:
            self._wait(self._is_mid_reading)
            self._portal.replace_a_worker()
        self._wait(lambda: not self._trial.is_evaluating)
        spent, after = watch.read(), Stopwatch(self._portal)
        if checking:
            checking.result()
        name = f"Upload to verdict, {workers} worker{'s' if workers > 1 else ''}"
        note = self._against("check", spent, "{:.2f} times `check`")
        self._tables.step(f"{name}, one killed" if kill else name, spent, note)
        self._remember(verdict=spent.cpu)
        self._require_verdicts()
        self._wait(_is_idle)
        self._tables.step("The jobs that follow it", after.read())

    def resume(self, workers: int) -> None:
        bring_up_to_date()
        self._portal.start(workers)
        trial = self._trial
        self._customer, self._supplier = (
            Browser(self._portal.url, actor_in(trial, members.get().user))
            for side in ("customer", "supplier")
            for members in [trial.sides[side].organisation.memberships]
        )
        self._wait(_is_idle)

    def one_more(self) -> None:
        if not (late := self._late_runs()):
            raise SystemExit("Every run that was held back has been sent. Start with `upload`.")
        archive = self._delivery.packed(f"{late[0]}.zip", late[:1])
        rows, files = self._portal.stored_rows(), self._portal.stored_files()
        watch = Stopwatch(self._portal)
        self._supplier.upload(self._url("import-runs"), archive)
        self._wait(lambda: _is_imported() and _is_idle())
        assert late[0] not in self._late_runs()
        spent = watch.read()
        self._require_verdicts()
        in_rows = sum(self._portal.stored_rows().values()) - sum(rows.values())
        own = set(RunFile.objects.filter(run__name=late[0]).values_list("sha256", flat=True))
        in_files = sum(
            sign * size
            for sign, stored in ((1, self._portal.stored_files()), (-1, files))
            for name, size in stored.items()
            if name not in own
        )
        in_files -= archive.stat().st_size
        note = f"{self._share(spent)}; {in_rows / 1e3:,.0f} KB more in rows, and "
        note += f"{in_files / 1e3:,.0f} KB in files beyond its own"
        self._tables.step("One more run, until no job is left", spent, note)

    def propose(self) -> None:
        """The servers that did not pass are rejected, and the others accepted."""
        url = self._url("propose-decision")
        answers = self._customer.form(url, "outcome")
        answers |= {name: "rejected" for name in answers if name.startswith("apart_")}
        answers |= {"outcome": "accepted", "remarks": f"Measured at {clock.now()}."}
        watch = Stopwatch(self._portal)
        earlier = self._trial.decisions.count()
        self._customer.submit(url, answers)
        self._wait(lambda: self._is_proposed(earlier))
        proposal = self._trial.decisions.last().proposal_id
        self._wait(Packing.objects.filter(proposal=proposal).exists)
        spent = watch.read()
        self._tables.step("Proposal to open signing", spent, self._share(spent))
        self._wait(_is_idle)

    def pages(self) -> None:
        for name, url in self._pages().items():
            watch, seconds = Stopwatch(self._portal), []
            for _ in range(6):
                start = time.monotonic()
                size = len(self._customer.get(url).content)
                seconds.append(time.monotonic() - start)
            spent = watch.read()
            times = seconds[0], statistics.median(seconds[1:]), spent.cpu_seconds["web"] / 6
            sizes = f"{size / 1e3:,.0f} kB", f"{spent.peaks_mib['web']:.0f} MiB"
            self._tables.row(_PAGE_COLUMNS, name, *(f"{1e3 * t:,.0f} ms" for t in times), *sizes)

    def sign(self) -> None:
        decision = self._trial.decisions.last()
        url, people = self._url("decision", decision.number), (self._customer, self._supplier)
        forms = [person.form(url, "password") | {"password": PASSWORD} for person in people]
        watch = Stopwatch(self._portal)
        for person, answers in zip(people, forms, strict=True):
            person.submit(url, answers)
        self._wait(Report.objects.filter(proposal=decision.proposal_id).exists)
        spent, pdf = watch.read(), self._customer.get(self._url("report", decision.number)).content
        assert pdf.startswith(b"%PDF")
        self._tables.step("Signatures to the sealed report", spent, f"{len(pdf) / 1e3:,.0f} kB")
        self._wait(_is_idle)

    def archive(self) -> None:
        path, watch = self._portal.folder.with_name("archive.zip"), Stopwatch(self._portal)
        self._customer.download(self._url("archive", self._trial.decisions.last().number), path)
        size = f"{path.stat().st_size / 1e6:,.0f} MB"
        self._tables.step("Download of the archive", watch.read(), size)
        figures, result = watched("verify", path)
        assert result["intact"], result["problems"]
        assert result["signed"]
        self._tables.command("`rackproof verify`", *figures[:3], "Intact and signed")

    def _pages(self) -> dict[str, str]:
        pages = {
            "First page": self._url("trial"),
            "Runs": self._url("runs"),
            "A run": self._url("run", _LOAD_RUN),
            "Its telemetry": self._url("run-telemetry", _LOAD_RUN),
            "200 lines of its log": self._url("file", _LOAD_RUN, "stdout.log") + "?from=400",
            "Nodes": self._url("nodes"),
            "A node": self._url("node", f"gpu-{min(self._delivery.nodes, 16):03}"),
            "A requirement": self._url("requirement", "H-2"),
            "Findings": self._url("findings"),
            "Fleet": self._url("fleet"),
            "Audit trail": self._url("trail"),
            "Decision form": self._url("propose-decision"),
        }
        if decision := self._trial.decisions.last():
            pages["Decision"] = self._url("decision", decision.number)
        return pages

    @property
    def _trial(self) -> Trial:
        return Trial.objects.get()

    def _url(self, name: str, *arguments: Any) -> str:
        return reverse(name, args=[self._trial.id, *arguments])

    def _late_runs(self) -> list[str]:
        sent = self._trial.runs.filter(name__in=self._delivery.late).values_list("name", flat=True)
        return sorted(set(self._delivery.late) - set(sent))

    def _require_verdicts(self) -> None:
        assert not self._trial.is_evaluating
        lacking = (name.removeprefix("train-").rpartition("-")[0] for name in self._late_runs())
        expected = dict.fromkeys(lacking, "insufficient")
        expected |= dict.fromkeys(hot_nodes(self._delivery.nodes), "fail")
        nodes = self._trial.evaluation.brief.nodes
        assert len(nodes) == self._delivery.nodes
        assert {node: own for node, own in nodes.items() if own != "pass"} == expected, nodes

    def _is_proposed(self, earlier: int) -> bool:
        """A job proposes the decision on a large order."""
        if refused := self._trial.proposal_requests.exclude(refusal="").first():
            raise SystemExit(f"The proposal was refused: {refused.refusal}")
        return self._trial.decisions.count() > earlier

    def _is_mid_reading(self) -> bool:
        assert self._trial.is_evaluating, "The verdict came before a worker could be killed."
        batches = ReadingBatch.objects.all()
        is_under_way = batches.filter(is_read=True).count() >= batches.count() // 4
        return is_under_way and batches.filter(is_read=False).exclude(lane=0).exists()

    def _wait(self, is_done: Callable[[], bool]) -> None:
        """It asks less often as time goes by, since PostgreSQL's figure includes the asking."""
        start = time.monotonic()
        while not is_done():
            self._portal.require_alive()
            failed = Job.objects.exclude(error="").exclude(
                error__startswith="The worker was killed"
            )
            if job := failed.first():
                logs = "\n".join(map(self._portal.log, ("verdicts", "reports")))
                raise SystemExit(f"{logs}\nThe job {job.name} failed: {job.error}")
            time.sleep(min(0.1 + (time.monotonic() - start) / 200, 2))

    def _remember(self, **seconds: float) -> None:
        self._earlier.write_text(json.dumps(self._remembered() | seconds))

    def _remembered(self) -> dict[str, float]:
        return json.loads(self._earlier.read_text()) if self._earlier.exists() else {}

    def _against(self, earlier: str, spent: Spent, words: str) -> str:
        seconds = self._remembered().get(earlier)
        return words.format(spent.cpu / seconds) if seconds else ""

    def _share(self, spent: Spent) -> str:
        return self._against("verdict", spent, "{:.1%} of the first verdict")


def _is_imported() -> bool:
    latest = Import.objects.only("state", "remarks").last()
    assert latest.is_under_way or latest.state == Import.State.DONE, latest.remarks
    return not latest.is_under_way


def _is_idle() -> bool:
    """Beat's jobs never end, and a notice may wait for minutes."""
    is_near = Q(is_running=True) | Q(available_at__lte=clock.now() + timedelta(seconds=30))
    return not Job.objects.filter(is_near).exclude(subject=uuid.UUID(int=0)).exists()

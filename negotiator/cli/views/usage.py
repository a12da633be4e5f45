"""The table and the CSV of `usage`."""

import csv
import io

from negotiator.api.messages import UsageReport, UsageRow
from negotiator.cli.terminal import one_line
from negotiator.cli.views.table import TableColumn, right, table
from negotiator.cli.views.times import moment
from negotiator.model.wording import duration

_HEADINGS = (
    *("CPU\nhours", "GPU\nhours", "Memory\nGB-hours", "Share\nreceived", "Share\ndue", "Jobs\nstarted"),
    *(
        "Wait\nmean",
        "Wait\nlongest",
        "Evictions\nsuffered",
        "Evictions\ncaused",
        "Lost\nCPU-h",
        "Lost\nGPU-h",
    ),
)
_DATE = "%Y-%m-%d %H:%M"
_FORMULA_STARTS = ("=", "+", "-", "@")


def usage_table(report: UsageReport) -> list[str]:
    title = (
        f"Usage from {moment(report['since'], _DATE) or 'the beginning'} to {moment(report['until'], _DATE)}."
    )
    if report["recorded_since"] > report["since"]:
        title += f" The records begin at {moment(report['recorded_since'], _DATE)}."
    if not report["rows"]:
        return [title, "Nobody used the pool."]
    subject = TableColumn("VO" if report["by"] == "vo" else report["by"].title())
    rows = map(_cells, [*report["rows"], report["total"]])
    return [title, "", *table([subject, *map(right, _HEADINGS)], rows, gap="  ")]


def usage_csv(report: UsageReport) -> str:
    """A name that a spreadsheet would take for a formula gets an apostrophe in front."""
    text = io.StringIO()
    writer = csv.DictWriter(text, UsageRow.__annotations__, lineterminator="\n")
    writer.writeheader()
    for row in report["rows"]:
        name = one_line(row["name"])
        writer.writerow({**row, "name": f"'{name}" if name.lstrip().startswith(_FORMULA_STARTS) else name})
    return text.getvalue()


def _cells(row: UsageRow) -> list[object]:
    return [
        row["name"],
        *map(_hours, (row["cpu_hours"], row["gpu_hours"], row["memory_gb_hours"])),
        *("-" if share is None else f"{share:.1%}" for share in (row["share_received"], row["share_due"])),
        f"{row['jobs_started']:,}",
        *map(duration, (row["wait_mean"], row["wait_max"])),
        row["evictions_suffered"],
        row["evictions_caused"],
        *map(_hours, (row["lost_cpu_hours"], row["lost_gpu_hours"])),
    ]


def _hours(hours: float) -> str:
    """Show about three digits, so that a pool's first minutes are not all zeros."""
    return f"{hours:,.{0 if hours >= 100 or not hours else 1 if hours >= 1 else 3}f}"

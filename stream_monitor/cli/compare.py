"""`compare`: batch methods side by side on one table."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stream_monitor.cli.backtest import SHOWN, OutOption, wrapped
from stream_monitor.cli.log_options import LogOptions, split_names, with_log_options
from stream_monitor.cli.options import ConfigOption
from stream_monitor.errors import InputError

if TYPE_CHECKING:
    from stream_monitor.analysis.compare.study import Summary


@with_log_options
def compare(
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="Any table, with time or not.")],
    out: OutOption,
    log_options: LogOptions,
    config: ConfigOption = None,
    methods: Annotated[
        str,
        typer.Option(
            metavar="A,B",
            help="Some of zscore, iqr, mahalanobis, half_space_trees, isolation_forest, lof, "
            "one_class_svm and autoencoder.  [default: all]",
            show_default=False,
        ),
    ] = "",
    normal: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Learn from this table of normal rows.")
    ] = None,
    train_on_normal: Annotated[
        bool, typer.Option("--train-on-normal", help="Learn from half the rows labelled normal.")
    ] = False,
    outcome: Annotated[
        str | None, typer.Option(metavar="COL", help="Measure the lift on this, such as churn.")
    ] = None,
    top: Annotated[
        float, typer.Option(metavar="SHARE", min=0, max=0.5, help="The share of rows to flag.")
    ] = 0.01,
    seed: Annotated[
        int, typer.Option(metavar="S", min=0, max=2**31, help="For samples and random methods.")
    ] = 0,
) -> None:
    """Compare anomaly detection methods on a table.

    Methods learn from the whole table, or from known-normal rows: give --normal,
    --train-on-normal, or --warmup for the first rows.
    """
    from rich.console import Console

    from stream_monitor.analysis.compare import report
    from stream_monitor.analysis.compare.methods import choose
    from stream_monitor.analysis.compare.problem import Normal, pose
    from stream_monitor.analysis.compare.study import study
    from stream_monitor.analysis.output import staged
    from stream_monitor.logs import read_table

    if sum(map(bool, (normal, train_on_normal, log_options.warmup))) > 1:
        raise InputError("Give only one of --normal, --train-on-normal and --warmup.")
    chosen, settings = choose(split_names([methods])), log_options.settings(config)
    # A table of normal rows need have only the columns that are judged.
    plain = settings.logs.model_copy(update={"label": None, "ignore": ()})
    known = read_table(normal, plain) if normal else None
    problem = pose(
        table,
        log_options.table(table, settings),
        Normal(known, log_options.warmup, train_on_normal),
        settings,
        outcome=outcome,
        context=split_names(log_options.context),
        rising=split_names(log_options.rising),
        seed=seed,
    )
    with (
        staged(out, report.FILES, filter(None, [table, normal])) as folder,
        Console(stderr=True).status("Comparing") as status,
    ):
        result = study(problem, chosen, top, seed, lambda name: status.update(f"Running {name}"))
        report.write(folder, problem, result)
    _show(result.summary)
    print(f"\nReport: {out / 'report.html'}")


def _show(summary: Summary) -> None:
    from stream_monitor.analysis.words import count, number, percent

    print(wrapped(f"Judged {count(summary.judged, 'row')}, learning from {summary.training}."))
    methods = {**summary.methods, "consensus": summary.consensus}
    columns = {"stability": [percent(method.stability) for method in methods.values()]}
    if summary.consensus.roc_auc is not None:
        columns["ROC AUC"] = [number(method.roc_auc) for method in methods.values()]
        columns["avg precision"] = [number(method.average_precision) for method in methods.values()]
    if summary.consensus.outcome:
        columns["lift"] = [number(m.outcome.lift, 2) for m in methods.values() if m.outcome]
    print()
    for name, *cells in [("", *columns), *zip(methods, *columns.values(), strict=True)]:
        print(f"  {name:<18}" + "".join(f"{cell:>15}" for cell in cells))
    if (reference := summary.supervised_reference) and reference.roc_auc is not None:
        print(
            f"\nWith the labels, gradient boosting reaches ROC AUC {number(reference.roc_auc)} "
            f"and average precision {number(reference.average_precision)}."
        )
    print("\nThe most unusual rows, counted from 0:")
    for top in summary.top_rows[:SHOWN]:
        print(wrapped(f"{top.row}{f' ({top.name})' if top.name else ''}: {top.reasons}", 2))
    for note in summary.notes:
        print(wrapped(f"Note: {note}"), file=sys.stderr)

"""`stream-monitor feedback`: an operator's verdict on an incident."""

import getpass
import sys
from typing import Annotated

import typer

from stream_monitor.cli.options import ConfigOption, KafkaOption, PrefixOption, settings
from stream_monitor.cli.terminal import printable
from stream_monitor.errors import InputError

_TYPED_AS = {"verdict": "VERDICT", "by": "--by", "note": "--note", "duration": "--for"}


def feedback(
    incident_id: Annotated[str, typer.Argument(help="As `subscribe incidents` prints it.")],
    verdict: Annotated[
        str, typer.Argument(help="acknowledge, confirm, false-alarm, new-normal or shelve.")
    ],
    duration: Annotated[
        str | None,
        typer.Option("--for", metavar="TIME", help="How long to shelve: 90m, 2d.  [default: 8h]"),
    ] = None,
    note: Annotated[str, typer.Option(metavar="TEXT", help="Kept with the verdict.")] = "",
    by: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who says so.  [default: your login]")
    ] = None,
    wait: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="How long to wait for the monitor.")
    ] = 5,
    config: ConfigOption = None,
    kafka: KafkaOption = None,
    prefix: PrefixOption = None,
) -> None:
    """Answer an incident.

    \b
    acknowledge  someone has seen it
    shelve       keep it quiet for a limited time
    confirm      a real fault: that period is never learned
    false-alarm  nothing was wrong: that period may be learned
    new-normal   re-baseline, as after a repair
    """
    from pydantic import ValidationError

    from stream_monitor.console.answering import give
    from stream_monitor.console.verdicts import Answer

    given = {"incident_id": incident_id.strip(), "verdict": verdict.lower().replace("_", "-")}
    try:
        answer = Answer.model_validate(
            given | {"by": by or _login(), "note": note, "duration": duration}
        )
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        why = "Give a time such as 90m, 8h or 2d" if name == "duration" else problem["msg"]
        raise InputError(f"{_TYPED_AS.get(name, 'INCIDENT_ID')}: {why}.") from None
    events = give(settings(config, kafka, prefix).kafka, answer, wait)
    for event in events:
        print(printable(f"{event.incident_id} {event.status}: {event.summary}"))
    if not events:
        print(printable(f"{answer.incident_id} {answer.verdict}: sent."))
        print("No monitor has applied it yet. It is kept until one does.", file=sys.stderr)


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        raise InputError("This account has no name. Say who you are with --by.") from None

"""Runs trials on demand. Scores depend on the threshold, since an incident pauses learning."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

from stream_monitor.analysis.metrics import RankingTally
from stream_monitor.analysis.tune.trial import Part, Trial, find_split, run_trial
from stream_monitor.analysis.tune.verdicts import Verdict
from stream_monitor.config import Config
from stream_monitor.logs import Chunk

LADDER = (1e2, 1e3, 1e4, 1e6, 1e9)  # always run, to show the trade-off
STRICTER = (1e14, 1e22, 1e35)
LOOSER = (30, 10, 4, 2)
REFINEMENTS = 6
CLOSE_ENOUGH = 0.95  # of a limit


def with_sensitivity(config: Config, flag_one_in: float) -> Config:
    detection = config.detection.model_copy(update={"flag_one_in": flag_one_in})
    return config.model_copy(update={"detection": detection})


class Search:
    """Every choice is made on the earlier part of the log alone."""

    def __init__(
        self,
        config: Config,
        chunks: Callable[[str], Iterable[Chunk]],
        verdicts: Sequence[Verdict] = (),
        *,
        settled: bool = False,
    ) -> None:
        """`chunks` starts a pass over the log, given a few words on what it is for.

        `settled` leaves out the monitor's youth, in which it is noisier than it will be.
        """
        self._config, self._chunks, self.verdicts = config, chunks, verdicts
        self.split = find_split(config, chunks("Reading"), verdicts, settled)
        self._trials: dict[float, Trial] = {}
        self.healthy_scores = RankingTally()
        self.current = self._run(config.detection.flag_one_in, self.healthy_scores)
        # Nobody gave a verdict on what a looser setting would raise, so it would look free.
        self.loosest = self.current.flag_one_in if verdicts else min(LOOSER)

    @property
    def trials(self) -> list[Trial]:
        """From loose to strict."""
        return [self._trials[key] for key in sorted(self._trials)]

    def at(self, flag_one_in: float) -> Trial:
        rounded = max(float(f"{min(flag_one_in, max(STRICTER)):.2g}"), self.loosest)
        return self._trials.get(rounded) or self._run(rounded)

    def ladder(self) -> None:
        for flag_one_in in LADDER:
            self.at(flag_one_in)

    def within(self, limit: float, measure: Callable[[Part], float]) -> Trial | None:
        """The loosest setting that keeps a measure within a limit, as all stricter ones do.

        Coming from the strict side matters: at a very loose setting, incidents run together and
        their number falls again. A limit that no setting comes near is no reason to change.
        """
        self.ladder()

        def is_over(trial: Trial) -> bool:
            return measure(trial.earlier) > limit

        if is_over(self.trials[-1]) and all(is_over(self.at(more)) for more in STRICTER):
            return None
        if not any(map(is_over, self.trials)) and not any(is_over(self.at(n)) for n in LOOSER):
            nearest = max(self.trials, key=lambda trial: measure(trial.earlier))
            return nearest if measure(nearest.earlier) >= limit / 2 else self.current
        loose, strict = [pair for pair in pairwise(self.trials) if is_over(pair[0])][-1]
        for _ in range(REFINEMENTS):
            over, under = measure(loose.earlier), measure(strict.earlier)
            if under >= CLOSE_ENOUGH * limit:
                break
            # Counts fall about as a power of the setting.
            aim = (1 + CLOSE_ENOUGH) / 2 * limit
            part = math.log(over / aim) / math.log(over / under) if under else 0.5
            trial = self._between(loose, strict, min(max(part, 0.1), 0.9))
            loose, strict = (trial, strict) if is_over(trial) else (loose, trial)
        return strict

    def least(self, measure: Callable[[Part], float]) -> Trial:
        """The setting at which a measure is lowest; of equals, the nearest to the current one."""
        self.ladder()

        def order(trial: Trial) -> tuple[float, float]:
            change = abs(math.log(trial.flag_one_in / self.current.flag_one_in))
            return measure(trial.earlier), change

        for end, further in ((0, LOOSER), (-1, STRICTER)):
            for flag_one_in in further:
                if min(self.trials, key=order) is self.trials[end]:
                    self.at(flag_one_in)
        for _ in range(REFINEMENTS // 2):
            best = min(self.trials, key=order)
            for loose, strict in pairwise(self.trials):
                if best is loose or best is strict:
                    self._between(loose, strict, 0.5)
        return min(self.trials, key=order)

    def _between(self, loose: Trial, strict: Trial, part: float) -> Trial:
        return self.at(loose.flag_one_in ** (1 - part) * strict.flag_one_in**part)

    def _run(self, flag_one_in: float, healthy_scores: RankingTally | None = None) -> Trial:
        config = with_sensitivity(self._config, flag_one_in)
        chunks = self._chunks(f"Run {len(self._trials) + 1}: one in {flag_one_in:g}")
        trial = run_trial(config, chunks, self.split, self.verdicts, healthy_scores)
        self._trials[flag_one_in] = trial
        return trial

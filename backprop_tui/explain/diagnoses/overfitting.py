"""A held-out loss that rises while training's falls."""

from collections.abc import Iterator

from backprop_tui.explain.diagnoses.cures import setting
from backprop_tui.explain.diagnoses.diagnosis import Cure, Diagnosis
from backprop_tui.explain.note import Note
from backprop_tui.text import brief, number
from backprop_tui.training.history import watched
from backprop_tui.training.optimizers import Settings
from backprop_tui.training.run import Run

_TRIAL_STEPS = 400


def more_decay(settings: Settings) -> float:
    return max(0.01, 3 * settings.constants["weight_decay"])


def overfitting(run: Run) -> Iterator[Note]:
    """Three measures in a row must show it: one may be an accident of the mini-batches."""
    best, measures = run.history.best, run.history.measures
    if best is None or len(measures) < 4 or best.step >= measures[-3].step:
        return
    key = watched(best.metrics)
    lowest, then = best.metrics[key], best.metrics["train_loss"]
    margin = max(0.15 * lowest, 0.05 * min(1.0, measures[0].metrics[key]))

    def shows(metrics: dict[str, float]) -> bool:
        train = metrics["train_loss"]
        return metrics[key] > max(lowest + margin, 2 * train) and train < 0.8 * then

    if all(shows(measure.metrics) for measure in measures[-3:]) and shows(run.metrics):
        test, train = (number(run.metrics[name], 2) for name in (key, "train_loss"))
        rows = "held-out" if key == "test_loss" else "validation"
        decay = brief(more_decay(run.settings), 2)
        back = f"back {run.state.step - best.step}"
        cures = (
            setting(f"Use a weight decay of {decay}.", f"optimizer.weight_decay={decay}"),
            Cure(f"Go back to step {best.step:,}, and stop.", (back,), trains=False),
        )
        too_few = run.problem.dataset and run.problem.dataset.only_scores  # to choose a step
        yield Diagnosis(
            "overfitting",
            f"Since step {best.step:,} the {rows} loss rose from "
            f"{number(lowest, 2)} to {test}, and training's fell to {train}.",
            candidates=lambda: cures[:1] if too_few else cures,
            goal=lowest + margin,
            steps=_TRIAL_STEPS,
            held_out=True,
        )

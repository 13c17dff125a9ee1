"""Each check yields (kind, whether it holds, details) for what the product says of one seed."""

import re
from itertools import chain

import numpy as np

from backprop_tui.errors import InputError
from backprop_tui.playground import settling
from backprop_tui.playground.commands import perform
from backprop_tui.playground.scoring import doubts_of_coefficients, score_in_words
from backprop_tui.playground.trials import notes_with_cure
from backprop_tui.scenario.files import from_tables
from backprop_tui.training.marks import rate_marks
from tests.hunt.losses import Loss
from tests.playground.playing import played

NUMBER = r"-?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?"
SHARES = np.r_[np.linspace(0.1, 0.98, 45), 0.99]


def numbers(text):
    return [float(x.replace(",", "")) for x in re.findall(NUMBER, text.replace("−", "-"))]


def about(said, true, share=0.01):
    return abs(said - true) <= share * abs(true) + 5e-4


def opened(loss, start=True, **optimizer):
    tables = {"loss": loss.text, "optimizer": optimizer}
    if start:
        tables["parameters"] = dict(zip("abc", loss.start.tolist(), strict=False))
    if loss.x is not None:
        tables["data"] = {"columns": {"x": loss.x.tolist(), "y": loss.y.tolist()}}
    return played(from_tables(tables))


def place(run, state=None):
    point = run.problem.original_point(np.array((state or run.state).weights))
    return np.array([point[name] for name in sorted(point)], float)


def unsettled(loss, w, rates, name, momentum):
    """The rates that leave the finite numbers, or that go to and fro as much late as early."""
    lengths = np.zeros(len(rates))
    for steps in (2000, 12_000):
        path = loss.descend(w, rates, name, momentum, steps)
        before, lengths = lengths, np.abs(np.diff(path, axis=0)).sum((0, 1))
        onward = np.abs(path[-1] - path[0]).sum(0)
        calm = (lengths < 1e-5) | (lengths < 3 * onward) | (lengths < before / 2)
        calm &= np.isfinite(loss.value(path[-1]) + lengths)
        rates, lengths = rates[~calm], lengths[~calm]
        if not np.isfinite(lengths).any():
            break
    return rates


def marks(random):
    loss = Loss(random)
    name = str(random.choice(["sgd", "momentum", "nesterov"], p=[0.2, 0.35, 0.45]))
    momentum = 0.0 if name == "sgd" else float(random.choice([0.3, 0.5, 0.8, 0.9, 0.9, 0.9, 0.97]))
    loss.decay = float(random.choice([0, 0, 0, 0.05]))
    extra = {"momentum": momentum} if momentum else {}
    run = opened(loss, name=name, weight_decay=loss.decay, **extra).run
    for steps in (0, int(random.integers(1, 40))):
        run.advance(steps)
        if run.failure:
            return
        (stable, best, why), w = rate_marks(run), place(run)
        case = loss.text, w.tolist(), name, momentum, loss.decay, stable, best, why
        if stable:
            bad = unsettled(loss, w, stable * SHARES, name, momentum) / stable
            yield f"stable mark, {name}", not bad.size, (case, len(bad), bad[:3].round(2))
        if best:
            end = loss.descend(w, np.array([best]), name, momentum, 3000)[-1, :, 0]
            rates = best * np.r_[1, np.geomspace(0.1, 3, 200)]
            pulls = np.outer(rates, loss.bends(loss.bottom(end)))
            ahead = momentum * pulls * (name == "nesterov")
            half = (1 + momentum - pulls - ahead) / 2
            root = np.sqrt(half**2 - momentum + ahead + 0j)
            pace = -np.log(np.maximum(abs(half + root), abs(half - root)).max(1) + 0.01)
            yield "best mark", pace[0] > pace.max() - 0.1 * abs(pace.max()), (case, end)
        bends = loss.bends(w)
        if "hilltop" in why or "ridge" in why:
            yield "why no mark", bends[0] < 0 and bends[-1] <= 1e-9 * -bends[0], case
        elif "curves down" in why:
            yield "why no mark", bends[0] < 0, case
        elif "flat" in why or "narrow" in why:
            either = bends, loss.bends(loss.bottom(w))
            yield "why no mark", any(abs(b[0]) < 0.05 * b[-1] for b in either), case


def newton_step(loss, w):
    return np.linalg.lstsq(np.nan_to_num(loss.hessian(w)), np.nan_to_num(loss.gradient(w)))[0]


def is_stationary(loss, w, first):
    """Whether SciPy finds nothing lower close by, or Newton's step is as nothing."""
    end, here = loss.bottom(w), loss.value(w)
    if here - loss.value(end) <= 1e-7 * abs(here) + 1e-8 * abs(first):
        return True
    step = newton_step(loss, w)
    return np.isfinite(loss.bends(w)).all() and np.abs(step).max() < 1e-5 * (1 + np.abs(w).max())


def named_in(note, w):
    """The point that its cure moves to."""
    named = dict(re.findall(rf"([abc])=({NUMBER})", " ".join((note.text, *note.cure))))
    return np.array([float(named.get(name, x)) for name, x in zip("abc", w, strict=False)])


def holds(note, loss, run):
    """None for a note that is not checked."""
    w, said = place(run), numbers(note.text)
    here, first = loss.value(w), loss.value(place(run, run.history.first))
    match note.kind:
        case "converged":
            nearby = w[:, None] + 1e-4 * np.random.default_rng(0).normal(size=(len(w), 200))
            lowest = not (loss.value(nearby) < here - 1e-7 * abs(here) - 1e-8 * abs(first)).any()
            if "just as well" in note.text:
                bends = loss.bends(w)
                lowest &= abs(bends[0]) < 1e-5 * bends[-1]
            return lowest and ("corner" not in note.text or "abs" in loss.family)
        case "overshoot":
            return about(said[1], here) and said[1] > said[0]
        case "zigzag":
            moves = np.diff([place(run, state) for state in run.history.latest(4)], axis=0)
            return moves[0] @ moves[1] < 0 and moves[1] @ moves[2] < 0
        case "crawling":
            return loss.value(loss.bottom(w)) < here - 10 * said[1] * 0.95
        case "plateau":
            return loss.lowest(w) < here - 1e-4 * min(1, abs(here))
        case "poor-fit":
            least = min(loss.lowest(w), loss.value(loss.bottom(named_in(note, w))))
            return np.isclose(said[0], here, 0.01, 5e-4 * (here > 1e-3)) and least < 0.99 * here
        case "saddle" | "maximum":
            for _ in range(30):
                w = w - newton_step(loss, w)
            bends = loss.bends(w)
            return bends[0] < 0 and (bends[-1] > 0) == (note.kind == "saddle")
        case "local-minimum":
            ends = [loss.value(loss.bottom(at)) for at in (w, named_in(note, w))]
            return ends[1] < ends[0] and loss.bends(w)[0] > -1e-6
        case "no-minimum":
            return not is_a_bowl(loss, loss.bottom(w))
        case "divergence":
            at = place(run, run.failure)
            return not (abs(loss.value(at)) < 1e6 and np.isfinite(loss.gradient(at)).all())
        case "not-finite":
            at = place(run, run.failure) if run.failure else w
            return not np.isfinite(loss.value(at) + loss.gradient(at).sum())
    return None


def is_a_bowl(loss, w):
    bends = loss.bends(w)
    return bends[0] > 1e-7 * max(1, bends[-1]) and np.abs(loss.gradient(w)).max() < 1e-6


def verdicts(loss, playground):
    run, w = playground.run, place(playground.run)
    case = loss.text, loss.start.tolist(), run.settings, run.state.step, w.tolist()
    if run.status == "converged":
        first = loss.value(place(run, run.history.first))
        yield "status converged", is_stationary(loss, w, first), case
    for note in notes_with_cure(playground):
        if (verdict := holds(note, loss, run)) is not None:
            yield note.kind, verdict, (case, note.text)
        if note.cure:
            cured, alone = playground.copy(), playground.copy()
            for line in note.cure:
                perform(cured, line)
            for each in (cured, alone):
                each.run.advance(40 if each.run.settings.name == "newton" else 2000)
            # A run that was left to jitter is judged by the worst of its last steps.
            worst = max(loss.value(place(alone.run, s)) for s in alone.run.history.latest(20))
            slack = 0.02 * abs(worst) + 1e-5 * abs(run.first_loss)
            ends = loss.value(place(cured.run)), np.inf if alone.run.failure else worst + slack
            yield "cure", not cured.run.failure and ends[0] <= ends[1], (case, note.text, ends)
    for text in score_in_words(run):
        errors, said = loss.predicted(w) - loss.y, numbers(text)
        rmse, plain, worst = np.sqrt(np.mean(errors**2)), loss.y.std(), np.abs(errors).argmax()
        right = np.allclose(said[:3], [len(errors), rmse, plain], 1e-3, 1e-9 * plain)
        yield "RMSE", right and ("no better" in text) == (rmse > 0.999999 * plain), (case, text)
        if "alone" in text:
            share = 100 * errors[worst] ** 2 / np.sum(errors**2)
            true = worst + 1, share.round(), loss.y[worst], loss.y[worst] + errors[worst]
            yield "worst row", np.allclose(said[3:], true, 1e-5), (case, text)


def diagnoses(random):
    loss = Loss(random)
    name = str(random.choice(["sgd", "sgd", "sgd", "momentum", "nesterov", "adam", "rmsprop"]))
    rate = float(f"{10 ** random.uniform(-3.5, 0.3):.2g}")
    playground = opened(loss, name=name, lr=rate)
    for steps in (random.integers(3, 40), random.integers(40, 800)):
        playground.run.advance(int(steps))
        yield from verdicts(loss, playground)
        if playground.run.failure:
            return


def arrivals(random):
    """As `run` does it, when it is left to choose everything."""
    loss = Loss(random)
    playground = opened(loss, start=random.random() < 0.6)
    experiment = playground.experiment
    lines = [*chain(settling.choose_start(playground), settling.choose_rate(experiment))]
    lines += settling.arrive(experiment)
    w = place(playground.run)
    for line in lines:
        case = loss.text, loss.start.tolist(), w.tolist(), line
        if "very edge" in line:
            beside = w[:, None] + 1e-5 * np.c_[np.eye(len(w)), -np.eye(len(w))]
            yield "edge", not np.isfinite(loss.value(beside)).all(), case
        elif "No minimum" in line or "at no minimum" in line:
            yield "run finds no minimum", not is_a_bowl(loss, loss.bottom(w)), case
        elif "more sharply" in line and "over" not in line.partition("because")[2][:22]:
            bends, said = loss.bends(w), numbers(line.partition("curves")[2])[0]
            yield "why newton", about(said, bends[-1] / bends[0], 0.06), case
        elif "has a corner" in line:
            yield "why newton", "abs" in loss.family, case
    yield from verdicts(loss, playground)


def coefficients(random):
    """A doubt must be true, and with none the coefficients must be those of least squares."""
    rows, inputs = int(random.choice([4, 6, 12, 40, 150])), int(random.integers(1, 6))
    x = random.normal(size=(rows, inputs))
    if (twist := random.random()) < 0.5 and inputs > 1:
        apart = 0 if twist < 0.3 else 10 ** random.uniform(-7, -2)
        x[:, -1] = x[:, :-1] @ random.normal(size=inputs - 1) + apart * x[:, -1]
    y = x @ random.normal(size=inputs) + random.normal(size=rows) / 3
    x = (x + random.choice([0, 0, 50], inputs)) * 10.0 ** random.integers(-2, 4, inputs)
    columns = {f"x{k}": column.tolist() for k, column in enumerate(x.T)} | {"y": y.tolist()}
    data = {"columns": columns, "target": "y", "held_out": 0}
    decay = {"weight_decay": 0.1} if random.random() < 0.2 else {}
    playground = played(from_tables({"model": {"hidden": []}, "data": data, "optimizer": decay}))
    run = playground.run
    if random.random() < 0.8 and settling.is_regression(playground.experiment):
        list(settling.arrive(playground.experiment))
    else:
        run.advance(20)
    scaled = (x - x.mean(0)) / x.std(0)
    singular = np.linalg.svd(scaled, compute_uv=False)
    rank = np.sum(singular > 1e-11 * singular[0])
    errors = scaled @ np.linalg.lstsq(scaled, y - y.mean(), 1e-11)[0] - y + y.mean()
    least = np.mean(errors**2) / run.problem.dataset.units[1] ** 2
    best = run.loss <= least * (1 + 1e-6) + 1e-9
    case = rows, inputs, singular[-1] / singular[0], run.loss, least
    doubts = list(doubts_of_coefficients(run))
    for text in doubts:
        if "determine" in text:
            level = singular[-1] < 1e-7 * singular[0]  # its square is lost in the loss's rounding
            yield "coefficients undetermined", rank < inputs or level, (case, text)
        elif "converged" in text:
            yield "coefficients not the best", not best, (case, text)
        else:
            yield "coefficients shrunk", run.settings.weight_decay > 0, (case, text)
    if not doubts:
        yield "coefficients undoubted", best and rank == inputs, case


CHECKS = {check.__name__: check for check in (marks, diagnoses, arrivals, coefficients)}


def checked(name, seed):
    try:
        with np.errstate(all="ignore"):
            yield from CHECKS[name](np.random.default_rng([seed, [*CHECKS].index(name)]))
    except InputError as error:
        yield "(refused)", True, error

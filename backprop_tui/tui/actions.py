"""The table of actions. Those that depend on the model are in `model_actions`."""

from collections.abc import Callable

from backprop_tui.explain.steps import ACTS
from backprop_tui.playground.locks import LOCKS
from backprop_tui.training.optimizers import OPTIMIZERS
from backprop_tui.tui import later, model_actions
from backprop_tui.tui.action import UNLISTED, Action, App
from backprop_tui.views.catalog import following, showing


def _arrow(way: str) -> Callable[[App], None]:
    def press(app: App) -> None:
        playground = app.playground
        if command := showing(playground, playground.focus).arrow(playground, way):
            app.send(command)

    return press


def _next_view(app: App) -> None:
    playground = app.playground
    covered = showing(playground, playground.focus).wide
    app.send("entries off" if covered else f"show {following(playground, playground.focus).name}")


def _cancel(app: App) -> None:
    playground = app.playground
    playing, background = playground.playing, playground.background
    if background.laboring:
        app.tell("Stopped. The panes' work goes on with your next command.")
    background.halted = background.halted or background.laboring
    playground.playing = False
    if not playing:
        playground.zoomed = False
        playground.deselect()


def _has_files(app: App) -> bool:
    return app.host.files


ACTIONS = (
    Action("s", "Descent", "Take one step downhill", "step", "step", shown="s/u"),
    Action("u", "Descent", "Step back; at step 0, undo a move or an edit", "back"),
    Action("space", "Descent", "Play or pause whichever was stepped last", "play", "play"),
    Action("n", "The walk", "Next step of the walk", "next", "walk", shown="n/p"),
    Action("p", "The walk", "Previous step of the walk", "previous"),
    Action("f", "The walk", "Forward view: values", "forward", "view", shown="f/b"),
    Action("b", "The walk", "Backward view: gradients", "backward"),
    *(Action(str(k), "The walk", f"Jump to the {act.capitalize()} act", f"act {act}")
      for k, act in enumerate(ACTS, 1)),
    Action("+ =", "Descent", "Raise the learning rate", "lr up", "lr", shown="+/-"),
    Action("- _", "Descent", "Lower the learning rate", "lr down"),
    Action("m", "Experiments", "Menu of scenarios and lessons",
           lambda app: later.menus.scenarios(app), "menu", also="examples models open"),
    Action("", "Experiments", "Train a network, on two spirals",
           lambda app: app.load(app.study.scenarios["spiral"]),
           when=lambda app: "spiral" in app.study.scenarios, also="neural"),
    Action("", "Descent", "Take a number of steps", lambda app: later.tuning.ask_steps(app),
           also="n many train run epochs iterations"),
    Action("", "Descent", "Go to a step", lambda app: later.tuning.ask_step(app),
           also="goto jump seek rewind number"),
    Action("l", "Descent", "Type a learning rate", lambda app: later.tuning.ask_rate(app),
           leads_to="lr", also="lr step size"),
    Action("]", "Descent", "Play faster", "faster"),
    Action("[", "Descent", "Play slower", "slower"),
    Action("tab", "Panes", "Next pane", "focus next", "pane"),
    Action("shift+tab", "Panes", "Previous pane", "focus previous"),
    Action("r", "Descent", "Back to the start", "reset", "reset"),
    Action("o", "Descent", "Optimizer and its settings",
           lambda app: later.tuning.optimizer(app), "optimizer", leads_to="optimizer",
           also=f"{' '.join(OPTIMIZERS)} line search schedule clip weight decay"),
    Action("", "Descent", "Write your own update rule", lambda app: later.tuning.edit_rule(app),
           also="custom type optimizer"),
    Action("X", "Descent", "Apply the cure that the diagnosis offers", "cure"),
    Action("R", "Descent", "Race other optimizers or rates", lambda app: later.tuning.ask_race(app),
           also="compare"),
    Action("P", "Descent", "Pin this run to compare with; at step 0, unpin", "pin"),
    Action("U", "Descent", "Undo the latest move or edit", "undo"),
    Action("z", "Panes", "Zoom this pane to the full screen, and back", "zoom", "zoom"),
    Action("v", "Panes", "Next view in this pane", _next_view),
    *(Action(way, UNLISTED, f"Move, select or adjust {way}", _arrow(way))
      for way in ("left", "right", "up", "down")),
    Action("y", "Panes", "Linear or log scale for the loss", "log"),
    Action("d", "Panes", "Read the narration and every diagnosis in full",
           lambda app: later.menus.details(app)),
    Action("escape", "Panes", "Stop play or long work; drop the selection and the zoom", _cancel,
           also="cancel pause interrupt"),
    Action("S", "Experiments", "Save this experiment",
           lambda app: later.files.save(app), when=_has_files),
    Action("O", "Experiments", "Open a scenario file",
           lambda app: later.files.open_(app), when=_has_files, also="load program homework"),
    Action("x", "Experiments", "Export or save a figure, a GIF or code; copy",
           lambda app: later.files.export(app),
           also="program image plot picture png svg pdf html slide pytorch numpy graphviz"),
    Action("", "Experiments", "Take a screenshot",
           lambda app: later.files.screenshot(app), when=_has_files),
    Action("t", "General", "Dark or light theme",
           lambda app: app.restyle(dark=not app.palette.dark)),
    Action("", "General", "Draw with or without braille",
           lambda app: app.restyle(braille=not app.palette.braille)),
    Action("ctrl+l", "General", "Draw the screen again", lambda app: app.redraw()),
    Action(": / ctrl+p", "General", "Search all commands",
           lambda app: later.menus.palette(app), "find"),
    Action("? f1", "General", "Help", lambda app: later.menus.help_(app), "help"),
    Action("q ctrl+c", "General", "Quit", lambda app: app.exit(), "quit"),
)  # fmt: skip


def available(app: App, more: tuple[Action, ...]) -> list[Action]:
    """The actions that apply now, in the footer's order. The model's and `more` follow the menu."""
    place = next(k for k, action in enumerate(ACTIONS) if action.keys == "m") + 1
    merged = (*ACTIONS[:place], *model_actions.ACTIONS, *more, *ACTIONS[place:])
    return [action for action in merged if action.when(app)]


def footer(app: App, actions: list[Action]) -> list[tuple[str, str]]:
    """Keys and their words. At 80 columns only those up to the menu fit, so they are chosen."""
    playground = app.playground
    locked = {name for lock in playground.locked for name in LOCKS[lock]}
    keys = {
        action.shown or action.keys.partition(" ")[0]: action.label
        for action in actions
        if action.label and action.command not in locked
    }
    order = list(keys)
    walking = playground.newcomer or playground.subject == "walk" or playground.focus == "graph"
    first, second = ("f/b", "+/-") if walking else ("+/-", "f/b")
    if "m" in keys and keys.get("e") == "edit":
        order.remove("e")
        order.insert(order.index("m"), "e")
    if {"m", first, second} <= keys.keys():
        order.remove(second)
        order.insert(order.index("m") + 1, second)
    shown = {"s/u": "s"} if walking else {}  # which makes room for the longer word of f/b
    return [(shown.get(key, key), keys[key]) for key in order]

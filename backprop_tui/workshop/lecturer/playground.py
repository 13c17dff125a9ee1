"""The lecturer's own playground: a process of its own, so that the room never waits for it."""

import asyncio
import hashlib
import sys
from pathlib import Path

from msgspec.structs import replace

from backprop_tui.errors import InputError
from backprop_tui.scenario.files import from_toml, to_toml
from backprop_tui.storage import write_atomically
from backprop_tui.tui.host import Host
from backprop_tui.workshop.autosave import AutosavingApp
from backprop_tui.workshop.catalog import study_in
from backprop_tui.workshop.messages import GoToExperiment
from backprop_tui.workshop.saved_work import Work, WorkFolder

_GREETING = "Press q to return to the room. You can then send everyone to this experiment."


async def demonstrate(state: Path, course: Path | None) -> GoToExperiment | None:
    """Lend it the terminal. Returns the experiment that it was left on. Raises InputError."""
    folder = state / "lecturer"
    folder.mkdir(mode=0o700, exist_ok=True)
    arguments = ["-P", "-m", __name__, str(folder), str(course or "")]
    process = await asyncio.create_subprocess_exec(sys.executable, *arguments)
    try:
        if await process.wait():
            raise InputError("it stopped unexpectedly.")
    except asyncio.CancelledError:
        process.terminate()
        await process.wait()
        raise
    place = WorkFolder(folder).read()[0]
    if not place:
        return None
    work = replace(place.lesson or place.own, page=None)
    return GoToExperiment(await asyncio.to_thread(_with_its_data, work, state), bytes(folder))


def _with_its_data(work: Work, state: Path) -> Work:
    """Learners' work will depend on the table, so it gets a copy that nobody edits or moves."""
    scenario = from_toml(work.scenario)
    if not (scenario.data and scenario.data.file):
        return work
    source = Path(scenario.data.file)
    table = source.read_bytes()
    copy = state / f"data-{hashlib.sha256(table).hexdigest()[:12]}" / source.name
    if not copy.exists():
        write_atomically(copy, table)
    scenario = replace(scenario, data=replace(scenario.data, file=str(copy)))
    return replace(work, scenario=to_toml(scenario))


def main(folder: str, course: str) -> int | None:
    study = study_in(Path(folder), Path(course) if course else None)
    app = AutosavingApp(study, Host(greeting=_GREETING), Path(folder))
    study.own.message = _GREETING
    return asyncio.run(app.run_and_save(app.run_async))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

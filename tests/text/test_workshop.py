from functools import partial

from backprop_tui.playground.text.commands import COMMANDS
from backprop_tui.scenario.library import load
from tests.text.making import file_of, words
from tests.tui.driving import synchronous
from tests.workshop.course import write_course
from tests.workshop.test_guest_app import seated


@synchronous
async def test_a_guest_learns_the_courses_text_and_reaches_no_other(tmp_path):
    secret = file_of(tmp_path, "\n".join(words(99, "XYZ")), "secret.txt")
    write_course(course := tmp_path / "course")
    text = file_of(course, "\n".join(words(99)))
    scenario = file_of(course, '[text]\nfile = "own.txt"\nwidth = 8\nblocks = 1\n', "own.toml")
    endings = (
        f"{secret}", f"text.file={secret}", f"'text.file ={secret}'", f"file {secret}",
        f"text='{{file=\"{secret}\"}}'", f"form list text.file={secret}", "text.kind=sums",
    )  # fmt: skip
    async with seated(tmp_path) as app:
        await app.do_now(lambda: app.load(load(str(scenario))))
        screens = []
        for line in (f"{name} {ending}" for name in (*COMMANDS, "set") for ending in endings):
            screens.append(await app.do_now(partial(app.send, line)))
            assert app.playground.scenario.file == str(text)
        assert "limit of 20,000" in await app.do_now(lambda: app.send("adjust width 128"))
        text.unlink()
        screens.append(await app.do_now(lambda: app.send("adjust context 4")))
        assert "Cannot read own.txt" in screens[-1] and str(course) not in " ".join(screens)

"""The editor on a page whose task is to write a backward pass."""

from textual.widgets.text_area import Edit, EditResult

from backprop_tui.course.tutor import Tutor
from backprop_tui.course.writing import BLANK, Judged
from backprop_tui.errors import InputError
from backprop_tui.tui.action import App
from backprop_tui.tui.editor import Editor, Review
from backprop_tui.tui.page import Page
from backprop_tui.views.palette import Palette

_FRAME_AND_ADVICE = 5


class _AfterProgram(Page):
    """Its first rows are given, and cannot be changed."""

    def __init__(self, program: str, lines: str, palette: Palette) -> None:
        super().__init__(program + lines, palette)
        self.given = program.count("\n")

    def edit(self, edit: Edit) -> EditResult:
        if edit.top[0] < self.given:
            assert isinstance(self.screen, Editor)
            self.screen.say(
                f"These lines are given. Yours begin at line {self.given + 1}: press ↓."
            )
            return EditResult(self.cursor_location, "")
        return super().edit(edit)


class LinesEditor(Editor):
    KEYS = "enter goes on · ctrl+u clears a line · ctrl+z undoes · esc keeps them"

    def __init__(self, app: App, tutor: Tutor, begun: str = "") -> None:
        """`begun` was typed or pasted before it opened, and goes on a new last line."""
        assert tutor.writing
        self._begun = begun
        self.tutor, self.writing, self.study = tutor, tutor.writing, app.study
        self.judged = Judged(None, ())
        self._repaint = app.repaint
        title = f"Write {', '.join(self.writing.wanted)}"
        super().__init__(title, "", app.palette, self._judge, app.study.write, self._keep)
        lines = f"{tutor.draft.rstrip()}\n{begun}".lstrip("\n") if begun else tutor.draft
        self.page = _AfterProgram(self.writing.program, lines, app.palette)
        self._given = self.writing.program.count("\n")

    @property
    def _lines(self) -> str:
        return "\n".join(self.page.document.lines[self._given :])

    @property
    def rows_wanted(self) -> int:
        """For the program and a whole answer, so that the page above holds still."""
        return self._given + self.tutor.page.lines.strip().count("\n") + 2 + _FRAME_AND_ADVICE

    def _keep(self, text: str) -> None:
        self.study.keep_draft(self.tutor, self._lines)

    def _judge(self, text: str) -> Review:
        self.judged = self.writing.judge(self._lines)
        self.tutor.mark(self.judged)
        self._repaint()
        return Review("", self.writing.rows, self.judged.checked)

    def _show(self, text: str, review: Review) -> None:
        super()._show(text, review)
        judged = self.judged
        if judged.done:
            whole = judged.checked and judged.checked.verdict
            said = judged.checked.words if judged.checked and whole else "The gradients are right."
            self._tell(f"✓ {said} Press enter.")
        elif not judged.wrong:
            so_far = "✓ Right so far. Still to write" if judged.checked else "To write"
            self._tell(f"{so_far}: {', '.join(judged.missing)}. {self.writing.shapes}")

    def _fit(self) -> None:
        self.spare = self.strip_height()
        super()._fit()

    def strip_height(self) -> int:
        from backprop_tui.views.course import draw_page

        return draw_page(self.study, self.tutor, *self.app.size, self.rows_wanted).height

    def on_mount(self) -> None:
        """After the editor's own, which leaves the cursor at the end."""
        if self._begun:
            self.call_next(lambda: self.page.move_cursor(self.page.document.end))
        else:
            self.call_next(lambda: self._to_wrong(self._given) or self._to_blank(self._given))

    def _to_wrong(self, start: int) -> bool:
        """To the end of the line that the message is about, if that is `start` or below."""
        if not self._wrong or (row := self._wrong[0]) < start:
            return False
        self.page.move_cursor((row, len(self.page.document.get_line(row))))
        return True

    def _to_blank(self, start: int) -> bool:
        lines = self.page.document.lines
        row = next((k for k in range(start, len(lines)) if BLANK.match(lines[k])), None)
        if row is not None:
            self.page.move_cursor((row, len(lines[row].partition("#")[0].rstrip(" ")) + 1))
        elif start == self._given:
            self.page.move_cursor(self.page.document.end)
        return row is not None

    def action_clear(self) -> None:
        """One line, since the others may be right."""
        row = self.page.cursor_location[0]
        self.page.delete((row, 0), (row, len(self.page.document.get_line(row))))

    def action_reveal(self) -> None:
        checked = self.judged.checked
        if checked and checked.verdict is not None and checked.verdict.first_wrong:
            self.tutor.note_reveal()
        super().action_reveal()

    def action_confirm(self) -> None:
        """Hands the lines in once they are right. Until then it goes on to the next."""
        if self._pause:
            self._pause.stop()
        try:
            self._show(self.page.text, self.check(self.page.text))
        except InputError as error:
            self._refuse(error)
            return
        if self.judged.done or self.judged.wrong:
            self.accept(self._lines)
        row = max(self.page.cursor_location[0], self._given)
        if self.judged.done:
            self.action_close()
        elif not (self._to_wrong(row + 1) or self._to_blank(row + 1)):
            self.page.move_cursor((row, len(self.page.document.get_line(row))))
            fault = self.page.fault[0] if self.page.fault else self._wrong
            mending = fault and fault[0] == row and "".join(self.page.document.lines[row + 1 :])
            if self.page.document.get_line(row).strip() and not mending:
                self.page.action_new_line()

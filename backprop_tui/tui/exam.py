"""The editor for a backward pass in a test. It judges nothing until the lines are handed in."""

from backprop_tui.errors import InputError
from backprop_tui.tui.editor import Editor, Review
from backprop_tui.tui.writing import LinesEditor


class ExamEditor(LinesEditor):
    KEYS = "enter: next line; on an empty one, hand in · esc keeps your lines"

    def _judge(self, text: str) -> Review:
        """Only a line that cannot be read is pointed out."""
        self.judged = judged = self.writing.judge(self._lines)
        if judged.checked and judged.checked.refusal:
            raise judged.checked.refusal
        if self.tutor.solved:
            return Review("This question is closed.", self.writing.rows)
        if judged.missing:
            advice = f"To write: {', '.join(judged.missing)}. {self.writing.shapes}"
        else:
            advice = "To hand it in, press enter on an empty last line. That takes one try."
        return Review(advice, self.writing.rows)

    def _show(self, text: str, review: Review) -> None:
        Editor._show(self, text, review)

    def action_reveal(self) -> None:
        self._tell("A test shows no solution.")

    def action_confirm(self) -> None:
        row, document = max(self.page.cursor_location[0], self._given), self.page.document
        try:
            self.check(self.page.text)
            ready = row == document.line_count - 1 and not document.get_line(row).strip()
            if ready and not self.judged.missing and not self.tutor.solved:
                self.accept(self._lines)
        except InputError as error:
            self._refuse(error)
            return
        if self.tutor.solved or (ready and not self.judged.missing):
            self.action_close()
        elif not self._to_blank(row + 1):
            self.page.move_cursor(document.end)
            if document.get_line(document.line_count - 1).strip():
                self.page.action_new_line()

"""What an event types, and the name by which a table of actions knows its key."""

from textual import events


def typed_text(event: events.Event) -> str | None:
    if isinstance(event, events.Paste):
        return event.text
    return event.character if isinstance(event, events.Key) and event.is_printable else None


def key_name(event: events.Key) -> str | None:
    return event.character if event.is_printable and event.key != "space" else event.key

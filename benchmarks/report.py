"""Markdown for the benchmarks' results."""


def table(caption, header, rows):
    """Print a table whose first column is words, and whose others are figures."""
    print(f"{caption}\n\n| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
    print()


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"


def beside(value, base):
    return f"{figure(value)} ({value / base:,.2f}×)"

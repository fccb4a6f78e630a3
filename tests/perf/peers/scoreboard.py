"""Prints tables of times and targets."""

import os

KIB = 1024
MIB = 1024 * KIB

missed = []


def size_text(size):
    for unit, name in (MIB, "MiB"), (KIB, "KiB"):
        if size >= unit:
            return f"{size // unit} {name}"
    return f"{size} B"


def target(what, figure, *, at_least=None, at_most=None, unit="x"):
    met = figure >= at_least if at_most is None else figure <= at_most
    goal = f"at least {at_least:g}" if at_most is None else f"at most {at_most:g}"
    print(f"{'met   ' if met else 'MISSED'}  {what}: {figure:.2f}{unit} ({goal}{unit})", flush=True)
    if not met:
        missed.append(what)
    if "CT_TALLY" in os.environ:
        with open(os.environ["CT_TALLY"], "a") as tally:
            print(int(met), int(not met), 0, file=tally)


def note(text):
    print(f"        {text}", flush=True)


def print_times(times, unit, columns=None):
    """`columns` maps more headings to functions of (operation, size)."""
    scale = {"us": 1e6, "ms": 1e3}[unit]
    columns = columns or {}
    widths = {name: max(len(name), 9) + 2 for name in [*times, *columns]}
    print(f"\n{f'time ({unit})':<24}" + "".join(name.rjust(widths[name]) for name in widths))
    for case in next(iter(times.values())):
        cells = {name: row[case] * scale for name, row in times.items() if case in row}
        cells |= {name: column(*case) for name, column in columns.items()}
        line = "".join(
            (f"{cells[name]:.2f}" if name in cells else "-").rjust(widths[name]) for name in widths
        )
        print(f"{case[0]:<16}{size_text(case[1]):>8}{line}")
    print()

"""Draws the plot for the docs, from the last runs of the fabric and memory parts."""

from contestants import FABRIC_PEERS, MEMORY_PEERS, OURS, WORK
from fabric import link_bound
from scoreboard import load, size_text

PEER_COLORS = ["#52606d", "#9aa5b1", "#e69f00", "#009e73", "#cc79a7"]
COLORS = {OURS.name: "#0055cc"} | {
    peer.name: color for peer, color in zip(FABRIC_PEERS, PEER_COLORS, strict=True)
}


def _draw_fabric(axes, times):
    cases = list(times[OURS.name])
    width = 0.84 / len(COLORS)
    for place, (name, color) in enumerate(COLORS.items()):
        lefts = [i - 0.42 + place * width for i in range(len(cases))]
        heights = [times[name][case] * 1e3 for case in cases]
        axes.bar(lefts, heights, width, align="edge", color=color, label=name)
    axes.hlines(
        [link_bound(*case) * 1e3 for case in cases],
        [i - 0.46 for i in range(len(cases))],
        [i + 0.46 for i in range(len(cases))],
        color="black",
        linewidth=1,
        label="link bound",
    )
    axes.set_xticks(range(len(cases)), [operation for operation, _ in cases])
    axes.set(title="Test fabric, 16 ranks, 4 MiB", ylabel="milliseconds (less is better)")
    axes.margins(y=0.25)
    axes.legend(ncols=3, frameon=False, fontsize=8)


def _draw_memory(axes, times):
    ours = times[OURS.name]
    for operation in dict.fromkeys(operation for operation, _ in ours):
        cases = [case for case in ours if case[0] == operation]
        leads = [
            min(times[peer.name][case] for peer in MEMORY_PEERS) / ours[case] for case in cases
        ]
        axes.plot([size for _, size in cases], leads, marker=".", label=operation)
    axes.axhline(1, color="black", linewidth=1)
    axes.set_xscale("log", base=2)
    ticks = [8 << 4 * i for i in range(7)]
    axes.set_xticks(ticks, map(size_text, ticks))
    axes.set(title="Shared memory, 2 ranks", ylabel="speed-up over the fastest peer")
    axes.margins(y=0.25)
    axes.set_ylim(bottom=0)
    axes.legend(ncols=3, frameon=False, fontsize=8)


def plot(_):
    """draw the last results of fabric and memory"""
    from matplotlib import rcParams
    from matplotlib.figure import Figure

    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9})
    rcParams.update({"axes.spines.top": False, "axes.spines.right": False})
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    _draw_fabric(left, load("fabric"))
    _draw_memory(right, load("memory"))
    figure.savefig(WORK / "peers.svg", metadata={"Date": None})
    print(f"Wrote {WORK / 'peers.svg'}")

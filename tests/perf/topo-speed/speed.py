"""Times `coll-topo show` on large fabrics, and prints each target with its figure."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from support.machines import Fabric


def measure(*paths: Path, repeats: int = 3) -> tuple[float, float]:
    """The best time in seconds, and the peak memory in MB."""
    timer = ["bash", "-c", 'TIMEFORMAT=%R; time command time -f %M coll-topo show "$@"', "-"]
    runs = [
        subprocess.run([*timer, *paths], capture_output=True, text=True, check=True).stderr.split()
        for _ in range(repeats)
    ]
    return min(float(run[-1]) for run in runs), int(runs[0][-2]) / 1000


def report(name: str, figure: str, target: str, met: bool) -> bool:
    print(f"{name:<36}{figure:<20}target {target}: {'met' if met else 'MISSED'}")
    return met


def measure_size(folder: Path, pods: int) -> list[tuple[float, float]]:
    dump, snapshot = folder / "dump.txt", folder / "snapshot.json"
    dump.write_text(Fabric(pods, groups=16, hosts=32, rails=8, spines=16).ibnetdiscover())
    snapshot.write_bytes(subprocess.check_output(["coll-topo", "show", "--json", dump]))
    return [measure(dump), measure(snapshot)]


def main() -> int:
    met = []
    print(f"{'Probing this node':<36}{measure(repeats=10)[0] * 1000:.0f} ms")
    selene = Path(os.environ.get("CT_CORPUS", ""), "ibnetdiscover/selene-compute-8rail.txt")
    if selene.exists():
        seconds = measure(selene, repeats=10)[0]
        met.append(report("Selene's dump", f"{seconds * 1000:.0f} ms", "50 ms", seconds < 0.05))
    with tempfile.TemporaryDirectory() as folder:
        sizes = zip(measure_size(Path(folder), 8), measure_size(Path(folder), 32), strict=True)
    for form, ((quarter, _), (seconds, memory)) in zip(("dump", "snapshot"), sizes, strict=True):
        figure, fits = f"{seconds:.2f} s, {memory:.0f} MB", seconds < 2 and memory < 500
        met.append(report(f"16,384 hosts x 8 rails, {form}", figure, "2 s, 500 MB", fits))
        growth = seconds / quarter
        met.append(report("  against 4,096 hosts", f"{growth:.1f}x", "about 4x", growth < 5.5))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())

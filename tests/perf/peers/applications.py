"""Debian's builds of three applications, end to end, with and without the flag."""

import math
import re
import tempfile
import time
from pathlib import Path

from contestants import OPEN_MPI_4, interleave, run_on_fabric
from flagged import flagged
from scoreboard import note, target
from support.cluster import Cluster
from wire import on_wire, unshaped_cluster

# A molten salt of 8,000 ions. The Ewald sum reduces its structure factors in every step.
LAMMPS = """
units lj
atom_style charge
lattice sc 0.7
region box block 0 20 0 20 0 20
create_box 2 box
create_atoms 1 box
set type 1 type/ratio 2 0.5 1
set type 1 charge 1
set type 2 charge -1
mass * 1
velocity all create 1 1 loop geom
pair_style lj/cut/coul/long 2.5
pair_coeff * * 1 1
kspace_style ewald 1e-2
fix 1 all nve
thermo_style custom step etotal
thermo 10
run 10
"""

# Two silicon atoms. The transforms of their plane waves are all-to-alls.
ESPRESSO = """
&control pseudo_dir='/usr/share/espresso/pseudo', disk_io='none' /
&system ibrav=2, celldm(1)=10.2, nat=2, ntyp=1, ecutwfc=80, nbnd=16 /
&electrons conv_thr=1e-8 /
ATOMIC_SPECIES
Si 28.086 Si.pz-vbc.UPF
ATOMIC_POSITIONS alat
Si 0 0 0
Si 0.25 0.25 0.25
K_POINTS automatic
2 2 2 1 1 1
"""


def lammps(folder, _ranks, run):
    (folder / "in").write_text(LAMMPS)
    return float(re.search(r"^ +10 +(\S+)", run(["lmp", "-in", "in", "-log", "none"]), re.M)[1])


def espresso(folder, _ranks, run):
    (folder / "in").write_text(ESPRESSO)
    return float(
        re.search(r"^! +total energy += +(\S+)", run(["pw.x", "-nd", "1", "-in", "in"]), re.M)[1]
    )


def hpcc(folder, ranks, run):
    """It checks its own results. HPL's solution must be the same, too."""
    lines = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text().splitlines()
    lines[10:12] = [f"{min(2, ranks // 2)} Ps", f"{ranks // min(2, ranks // 2)} Qs"]
    lines[5] = "500 Ns"
    (folder / "hpccinf.txt").write_text("\n".join(lines) + "\n")
    (folder / "hpccoutf.txt").unlink(missing_ok=True)
    run(["hpcc"])
    summary = (folder / "hpccoutf.txt").read_text()
    assert "Success=1" in summary
    return float(re.search(r"HPL_Xnorm1=(\S+)", summary)[1])


def _time(cluster, place, shape, adjust, rounds):
    results = {}

    def measure(contestant):
        times = {}
        for application in lammps, espresso, hpcc:
            with tempfile.TemporaryDirectory() as folder:
                started = time.monotonic()
                result = application(
                    Path(folder),
                    math.prod(shape),
                    lambda command, cwd=folder: run_on_fabric(
                        cluster, adjust(contestant), command, *shape, cwd=cwd
                    ),
                )
                times[application.__name__] = time.monotonic() - started
            assert math.isclose(result, results.setdefault(application, result), rel_tol=1e-7)
        return times

    plain = OPEN_MPI_4.variant("plain", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    ours, plain = interleave([flagged(plain), plain], rounds, measure).values()
    for name in ours:
        note(
            f"{name}, {place}: {plain[name]:.2f} s without the flag and {ours[name]:.2f} s with it"
        )
        target(f"{name}, {place}, time with over without", ours[name] / plain[name], at_most=1.05)


def applications(options):
    """LAMMPS, Quantum ESPRESSO and HPCC from srun's start to its end, with the flag and without"""
    with unshaped_cluster() as cluster:
        _time(cluster, "unshaped", (2, 1), lambda who: on_wire(who, 1), options.rounds or 3)
    with Cluster("--hosts", 4) as cluster:
        _time(cluster, "100 Mbit/s", (4, 1), lambda who: who, options.rounds or 3)

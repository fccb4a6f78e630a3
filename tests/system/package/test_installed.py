"""What `make install` leaves."""

import os
import re
import subprocess
from pathlib import Path

import pytest

PREFIX = Path(os.environ["CT_PREFIX"])
HEADER = (PREFIX / "include/colltopo.h").read_text()
FUNCTIONS = set(re.findall(r"^\w[\w ]* \*?(ct_\w+)\(", HEADER, re.MULTILINE))
COMMANDS = [
    "show",
    "discover",
    "check",
    "plan",
    "run",
    "bench",
    "bench --simulate",
    "report",
    "status",
]


def output_of(*words):
    result = subprocess.run(words, capture_output=True, text=True, timeout=30)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def exported(library):
    lines = output_of("nm", "-D", "--defined-only", PREFIX / "lib" / library).splitlines()
    return {line.split()[-1] for line in lines}


def flags_of(command):
    usage = output_of("coll-topo", *command.split(), "--help")
    return re.findall(r"^  (?:-.,|   ) (--[a-z-]+)", usage, re.MULTILINE)


def man_page(name):
    path = PREFIX / f"share/man/man{name[-1]}" / name
    return output_of("groff", "-ww", "-man", "-Tascii", "-P-cbou", "-rLL=300n", path)


def completions(*words):
    script = """. "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _coll_topo coll-topo; printf '%s\\n' "${COMPREPLY[@]}" """
    path = PREFIX / "share/bash-completion/completions/coll-topo"
    return output_of("bash", "-c", script, "-", path, "coll-topo", *words).split()


def test_the_library_exports_what_its_header_declares():
    assert exported("libcolltopo.so.0") == FUNCTIONS


def test_the_adapter_exports_only_mpi():
    names = exported("libcolltopo-mpi.so")
    assert {name for name in names if not re.match("P?MPI_", name)} == {"__asan_default_options"}
    assert "MPI_Allreduce" in names


def test_the_plugin_exports_only_what_slurm_looks_for():
    names = exported("slurm/spank_coll_topo.so")
    assert {name for name in names if not name.startswith("slurm_spank_")} <= {
        "plugin_name",
        "plugin_type",
        "plugin_version",
        "spank_plugin_version",
    }


@pytest.mark.parametrize("command", COMMANDS)
def test_help_man_page_and_completion_agree(command):
    usage = output_of("coll-topo", *command.split(), "--help")
    assert re.search(rf"^Example:\n(.*\n)*.*coll-topo {command.split()[0]}", usage, re.MULTILINE)
    assert max(map(len, usage.splitlines())) <= 80
    flags = flags_of(command)
    assert len(flags) > 1 and completions(*command.split(), "--") == flags
    section = man_page("coll-topo.1").split(usage.splitlines()[0].removeprefix("Usage: "))[1]
    assert re.findall(r"^ {7}(?:-., )?(--[a-z-]+)", section, re.MULTILINE)[: len(flags)] == flags


def test_commands_are_completed():
    assert completions("r") == ["run", "report"]
    assert completions("show", "") == []


def test_the_other_man_pages():
    assert FUNCTIONS <= set(re.findall(r"ct_\w+", man_page("colltopo.3")))
    page = man_page("spank_coll_topo.8")
    paths = re.findall(rf"{re.escape(str(PREFIX))}/[\w/.-]*\w", page)
    assert len(paths) > 3 and [path for path in paths if not Path(path).exists()] == []

"""Each of these edits breaks the protocol, and the simulation must notice."""

import os
import re
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(os.environ["CT_SOURCE"])
BUILD = Path(os.environ["CT_BUILD"])
SCHEDULES = 20000

# The file, its text, the replacement, and a property that must be found broken.
PLANTED = {
    "a rank that is out is believed": (
        "agreement",
        "if (is_out(agreement, from))\n        return;",
        "",
        "",
    ),
    "a vote counts for any view": (
        "agreement",
        " && a.count == b.count && a.digest == b.digest",
        "",
        "",
    ),
    "a vote counts for any round": ("agreement", "a.round == b.round && ", "a.round && ", ""),
    "orphans are not adopted": ("agreement", "watch_subtree(agreement, 0, true);", ";", ""),
    "lost facts are not sent again": (
        "agreement",
        "contact->told = contact->confirmed;",
        ";",
        "",
    ),
    "a deaf host is believed": ("agreement", "seceded |= alone &&", "seceded |= false &&", ""),
    "a mute host counts as heard": (
        "agreement",
        "contact, message->echo);",
        "contact, now);",
        "",
    ),
    "silent ranks are found one by one": (
        "agreement",
        "return is_quiet(agreement, contact);",
        "return false;",
        "",
    ),
    "a refusal is dropped": ("agreement", "agreement->refused = refused;", "", ""),
    "nobody is ever late": ("agreement", "!agreement->entered &&", "false &&", ""),
    "there is no closing round": ("recovery", "? RECOVERY_CLOSE :", "? RECOVERY_DONE :", ""),
    "a death in the build is overlooked": ("recovery", " || recovery->size < before", "", ""),
    "a failed build is kept": ("recovery", "= recovery->failed_rank < 0;", "= true;", ""),
    "hosts count alike": ("connectivity", "weight += node->weight;", "weight++;", ""),
    "the choice is greedy": ("connectivity", "> with.weight ? without : with", "< 0 ? without : with", ""),
    "one end's word takes a link down": (
        "connectivity",
        "unanswered[i] & nodes",
        "unanswered[i] | nodes",
        "",
    ),
}


def compile_c(*arguments):
    subprocess.run(["cc", "-O1", "-w", "-D_GNU_SOURCE", f"-I{SOURCE}", *arguments], check=True)


@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_fault_is_found_and_its_seed_replays_it(name, tmp_path):
    file, text, replacement, broken = PLANTED[name]
    code = (SOURCE / f"runtime/membership/agreement/{file}.c").read_text()
    assert code.count(text) == 1
    (tmp_path / "planted.c").write_text(code.replace(text, replacement))
    program = tmp_path / "simulate"
    objects = sorted(BUILD.glob("tests/integration/agreement/*.o"))
    compile_c(tmp_path / "planted.c", *objects, BUILD / ".libs/libruntime.a", "-o", program)

    def run(first, count):
        command = [program, str(first), str(count)]
        return subprocess.run(command, capture_output=True, text=True, timeout=120).stdout

    found = re.search(r"^seed (\d+) breaks .*", run(0, SCHEDULES), re.M)
    print(name, "=>", found and found[0])
    assert found and broken in found[0]
    assert found[0] in run(found[1], 1)

import re
import subprocess

import pytest
from pages import PAGES, SOURCE, blocks

MANUAL = "".join(page.read_text() for page in PAGES)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_paths_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (name, anchor)
    paths = re.findall(
        r"`((?:topo|launcher|spank|runtime|tests|examples)/[a-z_/.-]*)[` ]", page.read_text()
    )
    assert [path for path in paths if not (SOURCE / path).exists()] == []


def test_the_readme_lists_every_page():
    assert [
        page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()
    ] == []


def test_the_manual_is_short():
    assert sum(page.read_text().count("\n") for page in PAGES[1:]) <= 2200


def test_the_variables_are_those_that_the_code_reads():
    folders = ["topo", "launcher", "spank", "runtime"]
    code = "".join(
        path.read_text() for name in folders for path in SOURCE.glob(f"{name}/**/*.[ch]")
    )
    used = set(re.findall(r'"(COLL_TOPO_\w+)', code))
    assert set(re.findall(r"\bCOLL_TOPO_\w+", MANUAL)) == used


def test_the_policy_keys_are_those_that_the_reader_knows(tmp_path):
    reader = (SOURCE / "launcher/spec/policy.c").read_text()
    known = re.findall(r'\[KEY_\w+\] = "(\w+)"', reader)
    keys = (SOURCE / "docs/policy.md").read_text().split("## Keys")[1].split("## ")[0]
    assert sorted(re.findall(r"^\| `(\w+)`", keys, re.MULTILINE)) == sorted(known)


def test_the_c_fragments_compile():
    fragments = blocks(SOURCE / "docs/c-api.md", "c")
    program = """#include <colltopo.h>
        #include <stdio.h>
        extern ct_group *group; extern float *data, *bucket; extern size_t count;
        void compute_the_next_bucket(void);"""
    program += "".join(f"void f{i}(void) {{ {text} }}" for i, text in enumerate(fragments))
    flags = ["-xc", "-fsyntax-only", "-Wall", "-Werror", f"-I{SOURCE}/runtime/include"]
    assert fragments
    subprocess.run(["cc", *flags, "-"], input=program, text=True, check=True)

import json
import os
import subprocess

import pytest


class Command:
    """Runs coll-topo in a scratch folder."""

    def __init__(self, folder):
        self.folder = folder
        self.count = 0

    def save(self, content, name=None):
        """Takes text, bytes or a machines.Fabric; passes a path through."""
        if isinstance(content, os.PathLike):
            return content
        if hasattr(content, "ibnetdiscover"):
            content = content.ibnetdiscover()
        self.count += 1
        path = self.folder / (name or f"input{self.count}")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def run(self, *words, status=0, env=None, prefix=()):
        clean = {k: v for k, v in os.environ.items() if "_VISIBLE_" not in k and "NCCL" not in k}
        result = subprocess.run(
            [*prefix, "coll-topo", *map(str, words)],
            cwd=self.folder,
            env=clean | {key: str(value) for key, value in (env or {}).items()},
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert status is None or result.returncode == status, result.stdout + result.stderr
        return result

    def show(self, *contents):
        return json.loads(self.run("show", "--json", *map(self.save, contents)).stdout)

    def refusal(self, content):
        result = self.run("show", self.save(content, "bad"), status=1)
        assert result.stdout == ""
        return result.stderr

    def order(self, *contents, nodes=None):
        """The hosts, in the order in which `plan` puts one ring."""
        words = [f"--fabric={self.save(content)}" for content in contents]
        plan = self.run("plan", "--json", *words, *(["--nodes", nodes] if nodes else [])).stdout
        return " ".join(host["host"] for host in json.loads(plan)["hosts"])

    def check(self, *contents):
        """The findings, as {(kind, subject): text}."""
        result = self.run("check", "--json", *map(self.save, contents), status=None)
        findings = json.loads(result.stdout)["findings"]
        assert result.returncode == bool(findings)
        found = {}
        for finding in findings:
            key = (finding["kind"], finding["subject"])
            found[key] = found.get(key, "") + finding["text"]
        return found


@pytest.fixture
def topo(tmp_path):
    return Command(tmp_path)

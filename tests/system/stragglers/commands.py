import json
import os
import subprocess


def run(*words, env=None, status=0):
    """Runs a command on this machine, and checks its exit status unless that is None."""
    variables = os.environ | {name: str(value) for name, value in (env or {}).items()}
    result = subprocess.run(
        list(map(str, words)), env=variables, capture_output=True, text=True, timeout=120
    )
    assert status in (None, result.returncode), result.stdout + result.stderr
    return result


def launch(ranks, *words, **options):
    return run("coll-topo", "run", "-n", ranks, "--", *words, **options)


def diagnosis_of(path):
    return json.loads(run("coll-topo", "report", path, "--json").stdout)

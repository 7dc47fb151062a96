"""Runs the null GPU's scenarios with the agent on the card, where DJL's CUDA libraries are at hand."""

import itertools
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

VERSION = "2.7.1"

# Each with the agent's options, and the warnings that it should get.
SCENARIOS = [
    ("Gpus.withoutTrainer", "", []),
    ("Gpus.harmlessCache", "", []),
    ("Graphs.workerThread", "", ["grad-in-validation"]),
    ("Gpus.pinnedSegment", "", ["fragmentation", "out-of-memory"]),
    ("Gpus.pinnedSegment", "cure=fragmentation", []),
    ("Gpus.leakUntilFull", "", ["leak", "out-of-memory"]),
]


def find_libraries():
    cache = Path(os.environ.get("DJL_CACHE_DIR", Path.home() / ".djl.ai"))
    folders = [Path(os.environ.get("PYTORCH_LIBRARY_PATH", cache)), *cache.glob(f"pytorch/{VERSION}-*cu*")]
    return next((folder for folder in folders if (folder / "libtorch_cuda.so").exists()), None)


def run(jar, target, trace, libraries, scenario, options, scale, *flags):
    child = subprocess.run(
        [
            "java",
            f"-javaagent:{jar}=trace={trace},{options}",
            f"-Dscale={scale}",
            *flags,
            "-cp",
            f"{target}/test-classes:{target}/djl/*",
            "dev.headroom.programs.Scenario",
            scenario,
        ],
        env={
            "PYTORCH_VERSION": VERSION,
            "PYTORCH_FLAVOR": "cu128",
            **os.environ,
            "PYTORCH_LIBRARY_PATH": str(libraries),
            "DJL_OFFLINE": "true",
            "OPT_OUT_TRACKING": "true",
        },
        cwd=trace.parent,
        capture_output=True,
        text=True,
    )
    return child, [json.loads(line) for line in trace.read_text().splitlines()] if trace.exists() else []


def standing_warnings(records):
    latest = {record["id"]: record for record in records if record["type"] in ("finding", "cleared")}
    return sorted({record["rule"] for record in latest.values() if record.get("level") == "warn"})


def largest_batch(jar: Path, trace: Path) -> int:
    fit = subprocess.run(["java", "-jar", jar, "fit", trace, "--json"], capture_output=True, text=True)
    return json.loads(fit.stdout)["largest"] if fit.returncode == 0 else 0


def cnn_rows(jar: Path, target: Path, folder: Path, libraries: Path) -> Iterator[tuple[str, bool, str]]:
    """Only a card has cuDNN, whose searches and refused workspaces must not pass for trouble."""
    plain = None
    for number, (benchmark, options) in enumerate(itertools.product([False, True], ["", "cure=all"])):
        trace = folder / f"cnn-{number}.jsonl"
        flag = f"-Dai.djl.pytorch.cudnn_benchmark={str(benchmark).lower()}"
        child, records = run(jar, target, trace, libraries, "Cnn.varyingShapes", options, 1, flag)
        settings = " and ".join(filter(None, [benchmark and "cuDNN's benchmark", options and f"`{options}`"]))
        check = "Under DJL: `Cnn.varyingShapes`" + (f" with {settings}" if settings else "")
        if child.returncode != 0:
            sys.stderr.write(child.stderr)
            yield check, False, f"ended with status {child.returncode}"
            return
        warnings, batch = standing_warnings(records), largest_batch(jar, trace)
        outputs = [line for line in child.stdout.splitlines() if line.startswith("RESULT outputs")]
        plain = plain or {"batch": batch, "outputs": outputs}
        steps = [record for record in records if record["type"] == "step"]
        refusals = max(step["devices"].get("cuda:0", {}).get("failures", 0) for step in steps)
        # The benchmark picks engines by their speed, which changes the low bits and the workspaces that stay.
        same = benchmark or outputs == plain["outputs"]
        yield (
            check,
            not warnings and same and 2 * batch > plain["batch"] > 0,
            f"{', '.join(warnings) or 'no warning'}; {refusals} refusals; `fit` finds {batch:,}"
            + (f"; outputs {'equal' if same else 'differ from'} the plain run's" if options and not benchmark else ""),
        )


def large_step_rows(jar: Path, target: Path, folder: Path, libraries: Path) -> Iterator[tuple[str, bool, str]]:
    """An array fills most of the card, so that the same batch can run with the cures and with room to spare."""

    def outcome(name: str, scenario: str, options: str, *flags: str) -> tuple[int, list[str], dict[str, str]]:
        child, records = run(jar, target, folder / f"{name}.jsonl", libraries, scenario, options, 1, *flags)
        results = [line for line in child.stdout.splitlines() if line.startswith("RESULT")]
        return child.returncode, results, {record["cure"]: record["message"] for record in records if record["type"] == "cured"}

    for model, batch in [("transformer", 30), ("script", 30_000)]:
        flags = [f"-Dmodel={model}", f"-Dbatch={batch}"]
        _, wanted, _ = outcome(f"{model}-roomy", "LargeSteps.train", "", *flags)
        status, results, cured = outcome(f"{model}-tight", "LargeSteps.train", "cure=all", *flags, "-Dfree=512")
        yield (
            f"Under DJL: a {model} that is too large, with `cure=all`",
            status == 0 and "offload" in cured and (results == wanted or model == "script"),
            f"losses {'equal' if results == wanted else 'differ from'} the plain run's; {cured.get('offload', 'nothing moved')}",
        )
    status, results, cured = outcome("state", "LargeSteps.stateOfKnownBytes", "cure=all", "-Dbatch=160", "-Dfree=256")
    yield (
        "Under DJL: an optimizer's state that is too large, with `cure=all`",
        status == 0 and "offload" in cured and "RESULT 128 equal, 0 different" in results,
        "; ".join(results[:1] + [cured.get("offload", "nothing moved")]),
    )


def rows(jar, target, folder):
    libraries = find_libraries()
    if not libraries or not shutil.which("java") or not (target / "test-classes").exists():
        yield "Under DJL", None, f"it needs Java, the built tests, and DJL's CUDA libraries of libtorch {VERSION}"
        return
    scale = 1
    for number, (scenario, options, wanted) in enumerate(SCENARIOS):
        check = f"Under DJL: `{scenario}`" + (f" with `{options}`" if options else "")
        child, records = run(jar, target, folder / f"{number}.jsonl", libraries, scenario, options, scale)
        steps = [record for record in records if record["type"] == "step" and record["kind"] == "train"]
        figures = [step["devices"]["cuda:0"] for step in steps if "cuda:0" in step["devices"]]
        if not figures:
            yield check, False, "it took no step on the GPU: " + child.stderr.strip().partition("\n")[0]
            return
        # The scenarios are written for 1 GiB.
        scale = (figures[-1]["capacity"] - figures[-1].get("outside", 0)) / (1 << 30) if number == 0 else scale
        truths = [line.split()[3:5] for line in child.stdout.splitlines() if line.startswith("TRUTH")]
        equal = all(truth == [str(seen["allocated"]), str(seen["reserved"])] for truth, seen in zip(truths, figures))
        warnings = standing_warnings(records)
        yield (
            check,
            equal and warnings == wanted and (child.returncode == 0) != ("out-of-memory" in wanted),
            (", ".join(warnings) or "no warning")
            + (f"; {len(truths)} steps {'equal' if equal else 'differ from'} the allocator's counters" if truths else ""),
        )
    yield from cnn_rows(jar, target, folder, libraries)
    yield from large_step_rows(jar, target, folder, libraries)

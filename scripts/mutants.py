#!/usr/bin/env python3
"""Removes one safeguard at a time from a copy of the checkout, and checks that a test notices."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Mutant:
    """Replaces the one `old` in `file` with `new`. Then `cargo test <test>` must fail."""

    name: str
    file: str
    old: str
    new: str
    test: str
    # A pattern for the output, so that a failure for another reason does not count.
    evidence: str = r"test \S+ \.\.\. FAILED"


def read_mutants() -> dict[str, Mutant]:
    """Each table in `mutants/*.toml` is one mutant, under its name."""
    tables: dict[str, dict[str, str]] = {}
    for path in sorted((ROOT / "scripts" / "mutants").glob("*.toml")):
        tables |= tomllib.loads(path.read_text(encoding="utf-8"))
    return {name: Mutant(name, **fields) for name, fields in tables.items()}


@dataclass(frozen=True)
class Checkout:
    """A copy of the repository that is safe to change."""

    root: Path
    target_dir: Path

    def cargo_test(self, arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            ["cargo", "test", *arguments.split()],
            cwd=self.root,
            env=os.environ | {"CARGO_TARGET_DIR": str(self.target_dir), "RUST_BACKTRACE": "0"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )

    def try_mutant(self, mutant: Mutant) -> tuple[bool, str]:
        """Whether its test caught the mutant, and how or why not."""
        path = self.root / mutant.file
        original = path.read_text(encoding="utf-8")
        if (count := original.count(mutant.old)) != 1:
            return False, f"its text occurs {count} times in {mutant.file}"
        path.write_text(original.replace(mutant.old, mutant.new), encoding="utf-8")
        try:
            build = self.cargo_test(f"--no-run {mutant.test}")
            if build.returncode != 0:
                return False, f"it does not build\n{build.stdout}"
            run = self.cargo_test(mutant.test)
        finally:
            path.write_text(original, encoding="utf-8")
        if run.returncode == 0:
            return False, "the test passed"
        if found := re.search(mutant.evidence, run.stdout):
            return True, found.group()
        return False, f"the test failed for another reason\n{run.stdout}"


def check(checkout: Checkout, mutants: Sequence[Mutant]) -> bool:
    """Whether every test passes as it is, and fails with its mutant."""
    for test in dict.fromkeys(mutant.test for mutant in mutants):
        run = checkout.cargo_test(test)
        if run.returncode != 0:
            print(f"{run.stdout}\n`cargo test {test}` fails with no mutant", file=sys.stderr)
            return False
    missed = 0
    for mutant in mutants:
        caught, detail = checkout.try_mutant(mutant)
        print(f"{'caught' if caught else 'MISSED'}  {mutant.name}: {detail}", flush=True)
        missed += not caught
    print(f"{len(mutants) - missed} of {len(mutants)} caught")
    return missed == 0


def main() -> int:
    by_name = read_mutants()
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"mutants: {', '.join(by_name)}")
    parser.add_argument("names", nargs="*", metavar="NAME", help="the mutants to try (default: all)")
    parser.add_argument(
        "--target-dir",
        type=Path,
        default=ROOT / "target" / "mutants",
        help="where to build; use it for nothing else (default: target/mutants)",
    )
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in by_name]:
        parser.error(f"no such mutant: {', '.join(unknown)}")

    with tempfile.TemporaryDirectory(prefix="mutants-") as folder:
        checkout = Checkout(Path(folder) / "checkout", arguments.target_dir.resolve())
        # New file times, or cargo would take the last run's mutant for a current build.
        skipped = shutil.ignore_patterns(".git", "target")
        shutil.copytree(ROOT, checkout.root, ignore=skipped, copy_function=shutil.copy)
        return 0 if check(checkout, [by_name[name] for name in arguments.names or by_name]) else 1


if __name__ == "__main__":
    sys.exit(main())

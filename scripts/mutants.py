#!/usr/bin/env python3
"""Removes one safeguard at a time from a copy of the checkout, and checks that a test notices."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CORE = "crates/id-core/src"

LEASES = "-p id-core --test main simulation::snowflake_leases_never_overlap"
LOSSES = "-p id-core --test main simulation::a_store_that_forgets_causes_no_duplicate"
LOOM = "-p id-core --test loom"
SERVERS = "-p integration-tests --test main"

DUPLICATE = r"duplicate at SIM_SEED=\d+"
WRONG_VALUE = r"duplicate in .*|a value was never granted"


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


MUTANTS = [
    Mutant(
        "lease-check",
        f"{CORE}/snowflake/cursor.rs",
        "if tick.max(now) >= lease.to {",
        "if false {",
        LEASES,
        DUPLICATE,
    ),
    Mutant(
        "hand-back-compares-mark",
        f"{CORE}/snowflake/lease.rs",
        "Mark::SetIfUnchanged(mark)",
        "Mark::Set(mark)",
        LEASES,
        DUPLICATE,
    ),
    Mutant(
        "stamp",
        f"{CORE}/recovery/mod.rs",
        "self.stamp != seen.incarnation",
        "self.stamp.is_none()",
        LOSSES,
        DUPLICATE,
    ),
    Mutant(
        "stamp-on-grant",
        f"{CORE}/recovery/mod.rs",
        "grant.filter(|grant| !snapshot.definition.in_doubt(&grant.seen))",
        "grant",
        LOSSES,
        DUPLICATE,
    ),
    Mutant(
        "margin",
        f"{CORE}/recovery/bounds.rs",
        "const MARGIN_US: i64 = SECOND_US;",
        "const MARGIN_US: i64 = 0;",
        LOSSES,
        DUPLICATE,
    ),
    Mutant(
        "ceiling",
        f"{CORE}/hilo/supply.rs",
        "let room = formula.room(snapshot.mark);",
        "let formula = Formula { paced: false, ..formula }; let room = formula.room(snapshot.mark);",
        LOSSES,
        DUPLICATE,
    ),
    # Creates the record already recovered, from an incarnation and a time read just before.
    Mutant(
        "create-in-doubt",
        f"{CORE}/recovery/mod.rs",
        "    let Some(revision) = counter.create(&new, mark).await? else {",
        """
    let get = crate::store::Get::new(counter.name()).witness(true);
    let seen = counter.store().get(get).await?.witness.unwrap();
    let now_us = crate::clock::unix_us(seen.time);
    let mark = match new.kind {
        Kind::HiLo(it) if it.paced => it.hi_of(bounds::past_every_block(now_us)),
        Kind::Snowflake(it) => bounds::past_every_lease(&it, now_us),
        _ => mark,
    };
    let new = match new.kind {
        Kind::HiLo(_) | Kind::Snowflake(_) if new.recovers_alone() => {
            Definition { doubt: None, stamp: Some(seen.incarnation), ..new }
        }
        _ => new,
    };
    let Some(revision) = counter.create(&new, mark).await? else {""",
        LOSSES,
        DUPLICATE,
    ),
    Mutant(
        "forgotten-leases",
        f"{CORE}/recovery/bounds.rs",
        "now_us + MAX_LEASE_US + MARGIN_US",
        "now_us + MARGIN_US",
        LOSSES,
        DUPLICATE,
    ),
    Mutant(
        "own-lease-may-have-lapsed",
        f"{CORE}/recovery/slot.rs",
        "Some(end) if cannot_have_lapsed(layout, end, now_us) => end,",
        "Some(end) => end,",
        LOSSES,
        DUPLICATE,
    ),
    Mutant(
        "mark-went-back",
        f"{CORE}/recovery/mod.rs",
        "before.furthest.is_some_and(|highest| found_id < highest)",
        "false",
        "-p id-core --test main a_mark_that_went_back_stops_everyone",
    ),
    Mutant(
        "switch-ordering",
        f"{CORE}/refill/window.rs",
        "self.end.store(end, Release);",
        "self.end.store(end, Relaxed);",
        LOOM,
        WRONG_VALUE,
    ),
    Mutant(
        "switch-start-check",
        f"{CORE}/refill/window.rs",
        "self.start <= ticket && ticket < self.end",
        "ticket < self.end",
        LOOM,
        WRONG_VALUE,
    ),
    Mutant(
        "switch-burns-tickets",
        f"{CORE}/refill/window.rs",
        "self.tickets.0.fetch_max(loan.end, AcqRel)",
        "self.tickets.0.load(Acquire)",
        LOOM,
        WRONG_VALUE,
    ),
    Mutant(
        "sqlite-checked-commit",
        "crates/id-store-sqlite/src/database.rs",
        "transaction.commit()?;\n        self.check_files()?;",
        "let _ = transaction.commit();",
        f"{SERVERS} sqlite::a_failed_commit_gives_no_id",
    ),
    Mutant(
        "sqlite-lost-write",
        "crates/id-store-sqlite/src/schema.rs",
        "SET mark = ?2 WHERE",
        "SET mark = ?2 * (random() % 50 != 0) WHERE",
        f"{SERVERS} crashes::sqlite_clients_killed",
    ),
    Mutant(
        "sqlite-file-check",
        "crates/id-store-sqlite/src/watched.rs",
        "Err(Failure::Replaced)",
        "Ok(())",
        f"{SERVERS} sqlite::a_deleted_or_replaced_file",
    ),
    Mutant(
        "redis-incarnation",
        "crates/id-store-redis/src/script.lua",
        "string.match(info, 'master_replid:(%x+)')",
        "'constant'",
        f"{SERVERS} forgetting::sentinel_promotes",
    ),
    Mutant(
        "redis-replaced-primary",
        "crates/id-store-redis/src/sentinel.rs",
        "if now < *lock(&self.confirmed) + HOLDS_FOR {",
        "if true {",
        f"{SERVERS} forgetting::a_planned_sentinel_failover",
    ),
    Mutant(
        "redis-exact-comparison",
        "crates/id-store-redis/src/script.lua",
        "#a > #b or (#a == #b and a > b)",
        "(tonumber(a) or -1) > (tonumber(b) or -1)",
        f"{SERVERS} shared::redis::conformance::reserves_by_the_rule",
    ),
    Mutant(
        "redis-eviction",
        "crates/id-store-redis/src/server.rs",
        "it.starts_with(\"allkeys-\")",
        "it.is_empty()",
        f"{SERVERS} redis::eviction_is_refused",
    ),
    Mutant(
        "postgres-durable-commit",
        "crates/id-store-postgres/src/sql.rs",
        "WHEN 'off' THEN",
        "WHEN 'never' THEN",
        f"{SERVERS} crashes::postgres_killed",
    ),
    Mutant(
        "postgres-timeline",
        "crates/id-store-postgres/src/sql.rs",
        "pg_current_wal_lsn()), 8)",
        "pg_current_wal_lsn()), 0)",
        f"{SERVERS} forgetting::postgres_promotes",
    ),
    Mutant(
        "postgres-isolation",
        "crates/id-store-postgres/src/sql.rs",
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; ",
        "",
        f"{SERVERS} postgres::a_serializable_default",
    ),
    Mutant(
        "postgres-host-name",
        "crates/id-store-postgres/src/tls.rs",
        "if self.check_host {",
        "if false {",
        f"{SERVERS} tls::postgres_honours_sslmode",
    ),
    Mutant(
        "silent-connection",
        "crates/id-core/src/link.rs",
        "if Arc::ptr_eq(&current, suspect) {",
        "if false {",
        f"{SERVERS} crashes::redis_cut_off",
    ),
    Mutant(
        "blocking-second-poll",
        "crates/id-sync/src/runtime.rs",
        "let mut may_park = false;",
        "let mut may_park = true;",
        f"{SERVERS} blocking::inside_a_current_thread_runtime",
    ),
]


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
    by_name = {mutant.name: mutant for mutant in MUTANTS}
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

//! Which files and which versions of SQLite can lose a commit, and so repeat IDs.
//!
//! Commits go to a log beside the file, named after the file's path. They are safe only while
//! everyone who opens the file finds that same log, and shares the memory that indexes it.

use std::path::Path;

use id_core::Result;
use id_core::store::Finding;

use crate::placement::Placement;
use crate::url::Settings;

/// File systems that several machines mount at once, by their numbers in Linux's `statfs`.
const NETWORK_FILE_SYSTEMS: &[(u32, &str)] = &[
    (0x0000_6969, "NFS"),
    (0x0000_517B, "SMB"),
    (0xFE53_4D42, "SMB"),
    (0xFF53_4D42, "CIFS"),
    (0x00C3_6400, "CephFS"),
    (0x5346_414F, "AFS"),
    (0x6B41_4653, "AFS"),
    (0x7375_7245, "Coda"),
    (0x0BD0_0BD0, "Lustre"),
    (0x4750_4653, "GPFS"),
    (0x1983_0326, "BeeGFS"),
    (0x0116_1970, "GFS2"),
    (0x7461_636F, "OCFS2"),
];

/// File systems that can stand for a local disk as well as for a share.
const OPAQUE_FILE_SYSTEMS: &[(u32, &str)] = &[
    (0x6573_5546, "FUSE"),
    (0x0102_1997, "9p"),
    (0x786F_4256, "vboxsf"),
];

/// The outcome of one check.
enum Verdict {
    Safe,
    /// IDs can repeat, so the file is refused.
    Unsafe(Finding),
    /// The check could not be made, so the file is used and the audit says so.
    Unknown(Finding),
}

/// Fails if the file is known to be unsafe, unless the user has accepted the risk. It blocks.
pub(crate) fn refuse_unsafe_file(settings: &Settings) -> Result<()> {
    for verdict in judge_file(&settings.path) {
        if let Verdict::Unsafe(risk) = verdict {
            let risk = name_the_file(risk, &settings.path);
            settings.options.refuse_unless_accepted(&risk)?;
        }
    }
    Ok(())
}

/// Every risk, and every check that could not be made. It blocks.
pub(crate) fn findings(path: &Path) -> Vec<Finding> {
    let mut findings = Vec::new();
    for verdict in judge_file(path) {
        if let Verdict::Unsafe(finding) | Verdict::Unknown(finding) = verdict {
            findings.push(name_the_file(finding, path));
        }
    }
    findings.extend(judge_version(rusqlite::version_number()));
    findings
}

fn name_the_file(finding: Finding, path: &Path) -> Finding {
    let problem = format!("SQLite file {path:?}: {}", finding.problem);
    Finding::new(problem, finding.fix)
}

fn judge_file(path: &Path) -> [Verdict; 3] {
    let placement = Placement::of(path);
    let unknown = |question: &str, reason: String| {
        let problem = format!("it was not checked whether it {question}, because {reason}");
        Verdict::Unknown(Finding::new(
            problem,
            "make sure by hand that this is not so",
        ))
    };
    [
        (placement.mounted_alone)
            .map_or_else(|why| unknown("is mounted on its own", why), judge_mount),
        (placement.hard_links)
            .map_or_else(|why| unknown("has a second hard link", why), judge_links),
        placement.file_system.map_or_else(
            |why| unknown("is on a network file system", why),
            judge_file_system,
        ),
    ]
}

fn judge_mount(mounted_alone: bool) -> Verdict {
    if !mounted_alone {
        return Verdict::Safe;
    }
    Verdict::Unsafe(Finding::new(
        "it is mounted on its own, so its latest commits, which are in the -wal file beside it, \
         are unseen outside this container and are lost with it",
        "mount the folder that holds it, and advance each counter past any IDs in use",
    ))
}

fn judge_links(hard_links: u64) -> Verdict {
    if hard_links <= 1 {
        return Verdict::Safe;
    }
    Verdict::Unsafe(Finding::new(
        format!(
            "it has {hard_links} hard links, and each name gets a -wal file of its own, whose \
             commits the other names do not see"
        ),
        "remove the other names or make them symbolic links, and if one of them was ever opened, \
         advance each counter past the IDs in use",
    ))
}

fn judge_file_system(number: u32) -> Verdict {
    let name_in =
        |list: &[(u32, &'static str)]| list.iter().find(|(known, _)| *known == number).copied();
    if let Some((_, name)) = name_in(NETWORK_FILE_SYSTEMS) {
        return Verdict::Unsafe(Finding::new(
            format!(
                "it is on {name}, a network file system, where one machine can overwrite \
                 another's commits"
            ),
            "keep it on a local disk, or use PostgreSQL or Redis",
        ));
    }
    if let Some((_, name)) = name_in(OPAQUE_FILE_SYSTEMS) {
        return Verdict::Unknown(Finding::new(
            format!("it is on {name}, which does not tell whether other machines share it"),
            "make sure that only one machine or virtual machine opens it, or keep it on a local disk",
        ));
    }
    Verdict::Safe
}

/// `number` is 3_051_002 for 3.51.2. See <https://sqlite.org/wal.html#walresetbug>.
fn judge_version(number: i32) -> Option<Finding> {
    if matches!(number, 3_044_006..3_045_000 | 3_050_007..3_051_000 | 3_051_003..) {
        return None;
    }
    let major = number / 1_000_000;
    let minor = number / 1000 % 1000;
    let patch = number % 1000;
    Some(Finding::new(
        format!(
            "SQLite {major}.{minor}.{patch} has the WAL-reset bug, which in rare cases loses a \
             commit when several connections write to one file"
        ),
        "use SQLite 3.51.3 or later, which rusqlite bundles from 0.39",
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_with_the_wal_reset_bug_is_a_finding() {
        for affected in [3_040_001, 3_044_005, 3_045_000, 3_050_006, 3_051_000] {
            assert!(judge_version(affected).is_some(), "{affected}");
        }
        for mended in [3_044_006, 3_050_007, 3_051_003, 3_053_000] {
            assert_eq!(judge_version(mended), None, "{mended}");
        }
        let problem = judge_version(3_051_002).unwrap().problem;
        assert!(problem.starts_with("SQLite 3.51.2 has the WAL-reset bug"));
    }
}

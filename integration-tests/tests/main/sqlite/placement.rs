//! Where the file is: mounts, links and file systems.
//!
//! The mounts are real, in a private mount namespace. For a network file system or a sandbox,
//! `strace` changes the kernel's answer to the test's own process.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use id_core::ErrorKind::{InvalidInput, Refused};
use id_core::HiSource;
use id_core::store::Get;
use id_store_sqlite::SqliteStore;

use super::rerun::runs_under;
use super::{open, scratch};
use crate::support::{fails, first_id, warnings};

/// Anyone but root needs a user namespace in which to mount. Ubuntu allows that only after
/// `sysctl kernel.apparmor_restrict_unprivileged_userns=0`.
fn private_mounts() -> &'static str {
    if rustix::process::geteuid().is_root() {
        "unshare --mount"
    } else {
        "unshare --mount --map-root-user"
    }
}

fn strace(call: &str, change: &str) -> String {
    format!("strace -f -o /dev/null -e trace={call} -e inject={call}:{change}")
}

/// Makes `statfs` report this kind of file system, which is the first field of its answer.
fn on_file_system(number: u32) -> String {
    let bytes = usize::try_from(number).unwrap().to_ne_bytes();
    let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    strace("statfs", &format!("poke_exit=@arg2={hex}"))
}

fn bind_mount(source: &Path, target: &Path) {
    let mut mount = Command::new("mount");
    let status = mount.arg("--bind").args([source, target]).status();
    assert!(status.unwrap().success());
}

fn url(path: &Path, options: &str) -> String {
    format!("sqlite:{}?mode=rwc&{options}", path.display())
}

/// Asserts that the store opens and works, and that it logs and reports one finding with `words`.
async fn works_with_a_finding(url: &str, words: &str) {
    let log = warnings(async { first_id(url).await.unwrap() }).await;
    assert!(log.contains(words), "{log}");
    let store = SqliteStore::connect(url).await.unwrap();
    let findings = store.audit().await.unwrap();
    assert_eq!(findings.len(), 1, "{findings:?}");
    assert!(findings[0].problem.contains(words), "{findings:?}");
}

/// Asserts that every way of opening is refused and changes nothing, until the risk is accepted.
async fn is_refused_unless_accepted(path: &Path, reason: &str, remedy: &str) {
    let before = fs::read(path).ok();
    let words = [reason, remedy, "accept_risk=true"];
    fails(SqliteStore::open(path).await, Refused, &words);
    fails(first_id(&url(path, "")).await, Refused, &words);
    let error = fails(SqliteStore::open_or_create(path).await, Refused, &words);
    assert!(error.remedy().unwrap().contains(remedy));
    assert_eq!(fs::read(path).ok(), before);
    works_with_a_finding(&url(path, "Accept_Risk=True"), reason).await;
}

async fn has_no_finding(path: &Path) {
    let store = SqliteStore::open(path).await.unwrap();
    assert_eq!(store.audit().await.unwrap(), []);
}

#[tokio::test]
async fn a_file_mounted_on_its_own_is_refused() {
    if runs_under(
        private_mounts(),
        "placement::a_file_mounted_on_its_own_is_refused",
    ) {
        let ((_host, outside), (container, inside)) = (scratch(), scratch());
        File::create(&outside).and(File::create(&inside)).unwrap();
        bind_mount(&outside, &inside);
        is_refused_unless_accepted(&inside, "mounted on its own", "mount the folder").await;

        let link = container.path().join("link.db");
        symlink(&inside, &link).unwrap();
        fails(SqliteStore::open(link).await, Refused, &["on its own"]);
        unmount(&inside);
    }
}

#[tokio::test]
async fn a_mounted_folder_shares_its_counters() {
    if runs_under(
        private_mounts(),
        "placement::a_mounted_folder_shares_its_counters",
    ) {
        let ((host, outside), (container, inside)) = (scratch(), scratch());
        bind_mount(host.path(), container.path());
        both_names_share_counters(&outside, &inside).await;
        unmount(container.path());
    }
}

/// Lets the temporary folder be removed.
fn unmount(target: &Path) {
    let status = Command::new("umount").arg("--lazy").arg(target).status();
    assert!(status.unwrap().success());
}

async fn both_names_share_counters(first: &Path, second: &Path) {
    let handles = [open(first).await, open(second).await];
    for (id, handle) in (1..=4).zip(handles.iter().cycle()) {
        assert_eq!(handle.next_id().await.unwrap(), id);
    }
    has_no_finding(first).await;
    has_no_finding(second).await;
}

#[tokio::test]
async fn a_symbolic_link_shares_its_counters() {
    let ((_first, path), (_second, link)) = (scratch(), scratch());
    symlink(&path, &link).unwrap();
    both_names_share_counters(&path, &link).await;
}

#[tokio::test]
async fn a_second_hard_link_is_refused() {
    let (folder, path) = scratch();
    File::create(&path).unwrap();
    let link = folder.path().join("link.db");
    fs::hard_link(&path, &link).unwrap();
    fails(SqliteStore::open(&link).await, Refused, &["2 hard links"]);
    is_refused_unless_accepted(&path, "2 hard links", "remove the other names").await;

    fs::remove_file(link).unwrap();
    has_no_finding(&path).await;
}

#[tokio::test]
async fn a_network_file_system_is_refused() {
    let (nfs, cifs) = (0x6969, 0xFF53_4D42);
    for number in [nfs, cifs] {
        if runs_under(
            &on_file_system(number),
            "placement::a_network_file_system_is_refused",
        ) {
            let (_folder, path) = scratch();
            // The first time the file is missing, and the second time it exists.
            for _ in 0..2 {
                is_refused_unless_accepted(&path, "a network file system", "local disk").await;
            }
            return;
        }
    }
}

#[tokio::test]
async fn a_fuse_file_system_is_a_finding() {
    let fuse = on_file_system(0x6573_5546);
    if runs_under(&fuse, "placement::a_fuse_file_system_is_a_finding") {
        let (_folder, path) = scratch();
        works_with_a_finding(&url(&path, ""), "it is on FUSE").await;
    }
}

#[tokio::test]
async fn a_blocked_statfs_is_a_finding() {
    let sandbox = strace("statfs", "error=EPERM");
    if runs_under(&sandbox, "placement::a_blocked_statfs_is_a_finding") {
        let (_folder, path) = scratch();
        let words = "not checked whether it is on a network file system";
        works_with_a_finding(&url(&path, ""), words).await;
    }
}

#[tokio::test]
async fn a_blocked_statx_is_a_finding() {
    let sandbox = strace("statx", "error=EPERM");
    if runs_under(&sandbox, "placement::a_blocked_statx_is_a_finding") {
        let (_folder, path) = scratch();
        works_with_a_finding(&url(&path, ""), "statx is missing or blocked").await;

        let hilo = open(&path).await;
        fs::remove_file(&path).unwrap();
        fails(hilo.next_id().await, Refused, &["deleted or replaced"]);
    }
}

#[tokio::test]
async fn the_risk_is_accepted_only_in_so_many_words() {
    let (_folder, path) = scratch();
    let opened = SqliteStore::connect(&url(&path, "accept_risk=maybe")).await;
    fails(opened, InvalidInput, &["accept_risk", "true, false"]);
}

/// Its permissions allow writing, so only a write shows the fault.
#[tokio::test]
async fn a_read_only_mount_fails_the_check_of_creation() {
    let name = "placement::a_read_only_mount_fails_the_check_of_creation";
    if runs_under(private_mounts(), name) {
        let (folder, path) = scratch();
        // A reader needs the log, which exists only while someone has the file open.
        let _writer = open(&path).await;
        let (view, path_in_view) = scratch();
        let mut mount = Command::new("mount");
        mount.args(["-o", "bind,ro"]);
        let status = mount.args([folder.path(), view.path()]).status();
        assert!(status.unwrap().success());

        let store = SqliteStore::open(path_in_view).await.unwrap();
        store.get(Get::new("orders")).await.unwrap();
        fails(store.check_creation().await, Refused, &["writable"]);
    }
}

//! The sessions in the docs, run as written.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

#[test]
fn every_session_prints_what_the_page_shows() {
    let programs = Path::new(env!("CARGO_BIN_EXE_idctl")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    for page in [
        include_str!("../../README.md"),
        include_str!("../../../../docs/adopting.md"),
        include_str!("../../../../docs/idctl.md"),
    ] {
        let folder = TempDir::new().unwrap();
        let sessions = page
            .split("```")
            .filter_map(|it| it.strip_prefix("console\n"));
        let steps: Vec<&str> = sessions.flat_map(|it| it.split("$ ").skip(1)).collect();
        assert!(!steps.is_empty());
        for (command, shown) in steps.iter().map(|step| step.split_once('\n').unwrap()) {
            let mut shell = Command::new("sh");
            shell.args(["-c", command]).current_dir(&folder);
            let output = shell
                .env("PATH", &path)
                .env_remove("ID_STORE")
                .output()
                .unwrap();
            assert!(output.status.success(), "{command}: {output:?}");
            assert_eq!(String::from_utf8_lossy(&output.stdout), shown, "{command}");
        }
    }
}

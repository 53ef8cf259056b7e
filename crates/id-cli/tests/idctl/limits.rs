//! Input that has no end.

use std::io::Write;
use std::process::{Command, Stdio};

use crate::Shell;

/// Feeds `start` and then `repeated` to a command that may take 1 GiB, until it stops reading.
fn refusal_of_endless(line: &str, start: &str, repeated: &str) -> String {
    let shell = Shell::new(None);
    shell.ok("create hilo other");
    let mut command = Command::new("sh");
    let script = format!("ulimit -v 1048576 && exec \"$0\" {line}");
    command.args(["-c", &script, env!("CARGO_BIN_EXE_idctl")]);
    command.current_dir(&shell.folder).env_remove("ID_STORE");
    command.env("ID_SECRET", "a secret that is long enough");
    command.stdin(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    input.write_all(start.as_bytes()).unwrap();
    let chunk = repeated.repeat((1 << 16) / repeated.len());
    // Twice the highest limit in bytes, or twice the limit in lines.
    let chunks = (20_000_000 * repeated.len()).min(512 << 20) / chunk.len();
    let has_read_all = (0..chunks).all(|_| input.write_all(chunk.as_bytes()).is_ok());
    drop(input);
    let output = child.wait_with_output().unwrap();
    assert!(
        !has_read_all && output.status.code() == Some(1),
        "{line}: {output:?}"
    );
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn endless_rows_are_refused_by_their_number_or_their_size() {
    let told = refusal_of_endless("advance --from - --create sequence --yes", "", "a,1\n");
    assert!(told.contains("over 10000000 lines"), "{told}");
    let told = refusal_of_endless("recover --from -", "", &format!("{},1\n", "n".repeat(250)));
    assert!(told.contains("over 256 MiB"), "{told}");
}

#[test]
fn a_stream_has_the_same_limit() {
    let told = refusal_of_endless("reveal", "", "\n");
    assert!(told.contains("over 10000000 lines"), "{told}");
}

#[test]
fn a_quote_that_is_never_closed_is_refused() {
    let told = refusal_of_endless("decode --column id", "id,text\n1,\"", "more text\n");
    assert!(told.contains("line 2: its row is over"), "{told}");
}

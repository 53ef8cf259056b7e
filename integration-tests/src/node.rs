//! The tools that `node/package.json` lists.

use std::path::Path;
use std::process::Command;

use crate::output;

fn node(script: &str) -> Command {
    let mut command = Command::new("node");
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/node");
    command.current_dir(folder).arg(script);
    command
}

/// What a validator finds wrong with an OpenAPI document in JSON. It is empty for a valid one.
pub fn openapi_errors(document: &str) -> String {
    output(node("validate_openapi.js").arg(document))
}

/// Checks TypeScript files strictly, and writes them into `folder` as JavaScript.
pub fn compile_typescript(files: &[&Path], folder: &Path) {
    // With only erasable syntax, a newer Node runs the files as they are.
    let options = "--strict --noUncheckedIndexedAccess --erasableSyntaxOnly --skipLibCheck \
                   --target es2020 --lib es2020 --module commonjs --outDir";
    let mut tsc = node("node_modules/typescript/bin/tsc");
    output(tsc.args(options.split(' ')).arg(folder).args(files));
}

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

/// Checks a TypeScript file and its imports strictly, and writes JavaScript beside each.
pub fn compile_typescript(file: &Path) {
    // With only erasable syntax, a newer Node runs the files as they are.
    let options = "--strict --noUncheckedIndexedAccess --erasableSyntaxOnly --skipLibCheck \
                   --target es2020 --lib es2020 --module commonjs";
    let mut tsc = node("node_modules/typescript/bin/tsc");
    output(tsc.args(options.split(' ')).arg(file));
}

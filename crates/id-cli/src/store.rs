//! Opening the store that a URL names.

use std::sync::Arc;

use id_core::{ErrorKind, HiSource};

pub type Store = Arc<dyn HiSource>;

pub fn is_sqlite(url: &str) -> bool {
    url.trim().to_lowercase().starts_with("sqlite:")
}

/// Of two `mode` options the later counts. So `create` and `--create` make a file unless the URL
/// forbids it, and nothing else does, even with an application's URL.
pub async fn connect(url: &str, create_file: bool) -> id_core::Result<Store> {
    let (path, options) = url.trim().split_once('?').unwrap_or((url.trim(), ""));
    let url = if !is_sqlite(url) {
        url.into()
    } else if create_file {
        format!("{path}?mode=rwc&{options}")
    } else {
        format!("{path}?{options}&mode=rw")
    };
    id_store_any::connect(&url).await.map_err(|error| {
        // The store's own advice is to add `mode=rwc`.
        if is_sqlite(&url) && !create_file && error.kind() == ErrorKind::NotFound {
            return error.with_remedy("check the path, or make the file with `idctl create`");
        }
        error
    })
}

//! Reading a store's URL, with errors that cannot hold its password. Pure.

use percent_encoding::percent_decode_str;

use crate::{Error, Result};

/// Splits what follows a URL's `://` into the authority (the login and the hosts) and the rest.
///
/// # Errors
/// `InvalidInput` if a password seems to have strayed into a host, a path or another option, where
/// an error would print it.
pub fn split_authority(text: &str) -> Result<(&str, &str)> {
    let (authority, rest) = text.split_at(text.find(['/', '?', '#']).unwrap_or(text.len()));
    // libpq takes a bare `@` in an option's value, as in `user=app@server`. After a password that
    // has a bare `?`, a key or a path would hold it.
    let (path, options) = rest.split_once('?').unwrap_or((rest, ""));
    let may_hold_at_sign = |pair: &&str| {
        let key = pair
            .split_once('=')
            .unwrap_or_default()
            .0
            .trim()
            .to_lowercase();
        ["user", "password", "application_name"].contains(&&*key)
    };
    let others = options.split('&').filter(|pair| !may_hold_at_sign(pair));
    if rest.contains('#') || others.chain([path]).any(|part| part.contains('@')) {
        return Err(Error::invalid(
            "percent-encode each @ / ? # in a password or an option (%40 %2F %3F %23)",
        ));
    }
    let (place, query) = text.split_once('?').unwrap_or((text, ""));
    let place = place.rsplit_once('@').map_or(place, |(_, place)| place);
    let values = query.split('&').filter_map(|pair| pair.split_once('='));
    let mut parts = values.map(|(_, value)| value).chain([place]);
    if parts.any(|part| part.to_lowercase().contains("password=")) {
        return Err(Error::invalid(
            "put ? before the first option, and & before each of the others",
        ));
    }
    Ok((authority, rest))
}

/// What `+` means in an option. Each store follows its server's own client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlusSign {
    /// A space, as in an HTML form.
    Space,
    /// Itself, as in libpq.
    Literal,
}

/// Gives each option in `query`, the text after a URL's `?`, to `read`: the key, trimmed and in
/// lower case, and the decoded value. `read` returns false for a key that it does not know.
///
/// ```
/// use id_core::Durability;
/// use id_core::store::kit::{PlusSign, StoreOptions, read_options};
///
/// let mut options = StoreOptions::new(Durability::Trusted);
/// let accepted = "durability, timeout_ms, accept_risk";
/// read_options("Timeout_ms=500", PlusSign::Space, accepted, |key, value| options.read(key, value))?;
/// assert_eq!(options.timeout.as_millis(), 500);
/// # Ok::<(), id_core::Error>(())
/// ```
///
/// # Errors
/// Those of `read`. `InvalidInput` for text that is not UTF-8, and for an unknown key, with the
/// list `accepted`.
pub fn read_options(
    query: &str,
    plus_sign: PlusSign,
    accepted: &str,
    mut read: impl FnMut(&str, &str) -> Result<bool>,
) -> Result<()> {
    let query = match plus_sign {
        PlusSign::Space => query.into(),
        PlusSign::Literal if percent_decode_str(query).decode_utf8().is_err() => {
            return Err(Error::invalid("an option is not UTF-8"));
        }
        PlusSign::Literal => query.replace('+', "%2B"),
    };
    let mut after_password = false;
    for (key, value) in form_urlencoded::parse(query.as_bytes()) {
        let key = key.trim().to_lowercase();
        if !read(&key, &value)? {
            // After a password, the key may be the rest of a password that has a bare `&`.
            let problem = if after_password {
                "it has an unknown option after the password".into()
            } else {
                format!("it has no option {key:?}")
            };
            return Err(Error::invalid(problem).with_remedy(format!("it accepts: {accepted}")));
        }
        after_password |= key.ends_with("password");
    }
    Ok(())
}

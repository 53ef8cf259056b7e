//! The public text: a prefix, `_`, and 8 hidden bytes in base 32.

use std::fmt;
use std::sync::LazyLock;

use data_encoding::{Encoding, Specification};

const MAX_PREFIX_LEN: usize = 16;
/// 64 bits take 13 digits of base 32.
const DIGITS: usize = 13;

/// Reading takes capitals too, and the letters that look like 1 and 0. It refuses a set last bit.
static BASE_32: LazyLock<Encoding> = LazyLock::new(|| {
    let mut base_32 = Specification::new();
    base_32.symbols = "0123456789abcdefghjkmnpqrstvwxyz".into();
    base_32.translate.from = "ABCDEFGHJKMNPQRSTVWXYZilILoO".into();
    base_32.translate.to = "abcdefghjkmnpqrstvwxyz111100".into();
    base_32.encoding().expect("the alphabet is valid")
});

/// Whether `text` is 1 to 16 of `a-z` and `0-9`.
#[inline]
pub const fn is_prefix(text: &str) -> bool {
    let mut rest = text.as_bytes();
    while let [b'a'..=b'z' | b'0'..=b'9', tail @ ..] = rest {
        rest = tail;
    }
    rest.is_empty() && !text.is_empty() && text.len() <= MAX_PREFIX_LEN
}

/// The parts of a public text. Only one whose prefix was checked may be displayed.
pub(crate) struct Text<'a> {
    pub prefix: &'a str,
    pub bytes: [u8; 8],
}

impl<'a> Text<'a> {
    /// Reads the digits, and leaves the prefix as it was typed.
    pub fn split(text: &'a str) -> Option<Self> {
        let text = text.trim();
        if text.len() > MAX_PREFIX_LEN + 1 + DIGITS {
            return None;
        }
        let (prefix, digits) = text.split_once('_')?;
        if digits.len() != DIGITS {
            return None;
        }
        let mut bytes = [0; 8];
        BASE_32.decode_mut(digits.as_bytes(), &mut bytes).ok()?;
        Some(Self { prefix, bytes })
    }

    /// The prefix in small letters, if it is a valid one.
    pub fn clean_prefix(&self) -> Option<String> {
        Some(self.prefix.to_ascii_lowercase()).filter(|prefix| is_prefix(prefix))
    }
}

impl fmt::Display for Text<'_> {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // In one piece, so that padding works and a `String` grows only once.
        let prefix = self.prefix.as_bytes();
        let mut buffer = [b'_'; MAX_PREFIX_LEN + 1 + DIGITS];
        let text = &mut buffer[..prefix.len() + 1 + DIGITS];
        text[..prefix.len()].copy_from_slice(prefix);
        BASE_32.encode_mut(&self.bytes, &mut text[prefix.len() + 1..]);
        f.pad(str::from_utf8(text).map_err(|_| fmt::Error)?)
    }
}

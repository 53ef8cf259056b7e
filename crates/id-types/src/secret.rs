//! The process's one secret, under which every `HiddenId` is written and read.

use std::fmt;
use std::sync::OnceLock;

use zeroize::Zeroizing;

use crate::Error;
use crate::cipher::{Cipher, check_secret};
use crate::text::{Text, is_prefix};

const CHAINS: usize = 128;

static INSTALLED: OnceLock<Installed> = OnceLock::new();

/// What a [`HiddenId`](crate::HiddenId) does with plain numbers. A service that shows numbers today
/// deploys these in order, and each can run beside the one before.
///
/// A binary serde format always has the public text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Numbers {
    /// Writes the number, in JSON as a number, and reads both forms.
    Write,
    /// Writes the public text, and reads both forms.
    Read,
    /// Writes and reads only the public text.
    #[default]
    Refuse,
}

/// The secret behind every [`HiddenId`](crate::HiddenId). It is never printed.
///
/// **It cannot change later** without changing every public ID.
///
/// ```
/// use id_types::{Numbers, Secret};
///
/// let secret = Secret::new("0123456789abcdef")?; // use a random one
/// assert_eq!(secret.hide("ord", 1)?, "ord_ecj6thj3tt3ea");
/// secret.numbers(Numbers::Read).install()?;
/// # Ok::<(), id_types::Error>(())
/// ```
#[must_use = "a secret has no effect until it is installed"]
pub struct Secret {
    bytes: Zeroizing<Vec<u8>>,
    numbers: Numbers,
}

impl Secret {
    /// Takes the bytes as they are, with any spaces, as [`Key::new`](crate::Key::new) does.
    ///
    /// # Errors
    /// If there are fewer than 16.
    pub fn new(secret: impl AsRef<[u8]>) -> Result<Self, Error> {
        check_secret(secret.as_ref())?;
        Ok(Self {
            bytes: Zeroizing::new(secret.as_ref().to_vec()),
            numbers: Numbers::default(),
        })
    }

    /// Whether plain numbers are written or read. By default they are refused.
    pub fn numbers(mut self, numbers: Numbers) -> Self {
        self.numbers = numbers;
        self
    }

    /// Makes this the secret of the process, until it ends. Installing the same again succeeds.
    ///
    /// # Errors
    /// If another secret is installed, or this one with other [`Numbers`].
    pub fn install(self) -> Result<(), Error> {
        let installed = INSTALLED.get_or_init(|| Installed {
            bytes: self.bytes.clone(),
            numbers: self.numbers,
            chains: [const { OnceLock::new() }; CHAINS],
        });
        if installed.bytes != self.bytes || installed.numbers != self.numbers {
            return Err(Error::AlreadyInstalled);
        }
        Ok(())
    }

    /// The public text of a number, for a tool that learns the prefix only when it runs. It derives
    /// the key at each call, and needs nothing installed.
    ///
    /// # Errors
    /// If the prefix is not 1 to 16 of `a-z` and `0-9`.
    pub fn hide(&self, prefix: &str, number: i64) -> Result<String, Error> {
        if !is_prefix(prefix) {
            return Err(Error::NotAPrefix);
        }
        let bytes = Cipher::derive(&self.bytes, prefix).hide(number);
        Ok(Text { prefix, bytes }.to_string())
    }

    /// The number behind a public text with any prefix: the reverse of [`hide`](Self::hide).
    ///
    /// # Errors
    /// If the text is no public ID.
    pub fn reveal(&self, text: &str) -> Result<i64, Error> {
        let text = Text::split(text).ok_or(Error::Malformed)?;
        let prefix = text.clean_prefix().ok_or(Error::Malformed)?;
        Ok(Cipher::derive(&self.bytes, &prefix).reveal(text.bytes))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secret")
            .field("numbers", &self.numbers)
            .finish_non_exhaustive()
    }
}

#[inline]
pub(crate) fn installed() -> Result<&'static Installed, Error> {
    INSTALLED.get().ok_or(Error::NoSecret)
}

pub(crate) struct Installed {
    bytes: Zeroizing<Vec<u8>>,
    numbers: Numbers,
    /// A hash table of the ciphers derived so far. Deriving costs far more than hiding, and Rust has
    /// no static for each type. Links are only ever added, so a look-up takes no lock.
    chains: [OnceLock<Box<Link>>; CHAINS],
}

struct Link {
    prefix: &'static str,
    cipher: Cipher,
    next: OnceLock<Box<Link>>,
}

impl Installed {
    #[inline]
    pub fn numbers(&self) -> Numbers {
        self.numbers
    }

    /// It is inlined so that the hash of a type's prefix is a constant.
    #[inline(always)]
    pub fn cipher(&self, prefix: &'static str) -> &Cipher {
        let mix = |hash: usize, byte: u8| (hash * 31 + usize::from(byte)) % CHAINS;
        let mut slot = &self.chains[prefix.bytes().fold(0, mix)];
        loop {
            let link = slot.get_or_init(|| {
                Box::new(Link {
                    prefix,
                    cipher: Cipher::derive(&self.bytes, prefix),
                    next: OnceLock::new(),
                })
            });
            if link.prefix == prefix {
                return &link.cipher;
            }
            slot = &link.next;
        }
    }
}

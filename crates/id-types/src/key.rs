//! Hiding an ID, and revealing it.

use std::fmt;
use std::marker::PhantomData;

use crate::cipher::{Cipher, check_secret};
use crate::entity::checked_prefix;
use crate::{Error, Id, Prefix, PublicId};

/// Turns the IDs of a `T` into [public IDs](PublicId), and back.
///
/// A program with one secret can use [`HiddenId`](crate::HiddenId), which needs no key.
///
/// One secret can serve all your types, since each prefix gets a cipher key of its own. **Neither
/// the secret nor the prefix can change later** without changing every public ID. The key is never
/// printed, and is wiped when it is dropped.
pub struct Key<T> {
    cipher: Cipher,
    entity: PhantomData<fn() -> T>,
}

impl<T: Prefix> Key<T> {
    /// Derives the key from `secret`, which should be random.
    ///
    /// # Errors
    /// If the secret has fewer than 16 bytes, or the type's prefix is not valid.
    pub fn new(secret: &[u8]) -> Result<Self, Error> {
        check_secret(secret)?;
        Ok(Self {
            cipher: Cipher::derive(secret, checked_prefix::<T>()?),
            entity: PhantomData,
        })
    }

    /// The public form of `id`. Different IDs always have different ones.
    #[inline]
    pub fn hide(&self, id: Id<T>) -> PublicId<T> {
        PublicId::from_bytes(self.cipher.hide(id.get()))
    }

    /// The ID that `public` stands for. **Every public ID reveals some ID**, also one that was made
    /// up or hidden with another secret, so the row may not exist or may be someone else's.
    #[inline]
    pub fn reveal(&self, public: PublicId<T>) -> Id<T> {
        Id::new(self.cipher.reveal(public.bytes))
    }
}

impl<T> Clone for Key<T> {
    fn clone(&self) -> Self {
        Self {
            cipher: self.cipher.clone(),
            entity: PhantomData,
        }
    }
}

impl<T> fmt::Debug for Key<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Key").finish_non_exhaustive()
    }
}

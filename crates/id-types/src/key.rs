//! Hiding an ID, and revealing it.

use std::fmt;
use std::marker::PhantomData;

use hkdf::Hkdf;
use sha2::Sha256;
use speck_cipher::Speck64_128;
use speck_cipher::cipher::{BlockCipherDecrypt, BlockCipherEncrypt, KeyInit};
use zeroize::Zeroizing;

use crate::public_id::checked_prefix;
use crate::{Error, Id, Prefix, PublicId};

const MIN_SECRET_BYTES: usize = 16;

/// Turns the IDs of a `T` into [public IDs](PublicId), and back.
///
/// One secret can serve all your types, since each prefix gets a cipher key of its own. **Neither
/// the secret nor the prefix can change later** without changing every public ID. The key is never
/// printed, and is wiped when it is dropped.
pub struct Key<T> {
    cipher: Speck64_128,
    entity: PhantomData<fn() -> T>,
}

impl<T: Prefix> Key<T> {
    /// Derives the key from `secret`, which should be random.
    ///
    /// # Errors
    /// If the secret has fewer than 16 bytes, or the type's prefix is not valid.
    pub fn new(secret: &[u8]) -> Result<Self, Error> {
        if secret.len() < MIN_SECRET_BYTES {
            return Err(Error::ShortSecret);
        }
        let info = [b"public id v1 ", checked_prefix::<T>()?.as_bytes()];
        let mut key = Zeroizing::new([0; 16]);
        (Hkdf::<Sha256>::new(None, secret).expand_multi_info(&info, &mut *key))
            .expect("HKDF can give 16 bytes");
        Ok(Self {
            cipher: Speck64_128::new((&*key).into()),
            entity: PhantomData,
        })
    }

    /// The public form of `id`. Different IDs always have different ones.
    #[inline]
    pub fn hide(&self, id: Id<T>) -> PublicId<T> {
        let mut block = id.get().to_be_bytes().into();
        self.cipher.encrypt_block(&mut block);
        PublicId::from_bytes(block.into())
    }

    /// The ID that `public` stands for. **Every public ID reveals some ID**, also one that was made
    /// up or hidden with another secret, so the row may not exist or may be someone else's.
    #[inline]
    pub fn reveal(&self, public: PublicId<T>) -> Id<T> {
        let mut block = public.bytes.into();
        self.cipher.decrypt_block(&mut block);
        Id::new(i64::from_be_bytes(block.into()))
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

#[cfg(test)]
mod tests {
    use zeroize::ZeroizeOnDrop;

    use super::*;

    /// The vector for Speck64/128 in "The SIMON and SPECK Families of Lightweight Block Ciphers".
    #[test]
    fn the_cipher_is_the_papers_with_its_byte_order_and_wipes_its_key() {
        fn wiped_on_drop(
            cipher: impl ZeroizeOnDrop + BlockCipherEncrypt,
        ) -> impl BlockCipherEncrypt {
            cipher
        }
        let key = 0x1b1a1918_13121110_0b0a0908_03020100_u128.to_be_bytes();
        let cipher = Speck64_128::new(&key.into());
        let mut block = 0x3b726574_7475432d_u64.to_be_bytes().into();
        cipher.encrypt_block(&mut block);
        assert_eq!(u64::from_be_bytes(block.into()), 0x8c6fa548_454e028b);
        wiped_on_drop(cipher);
    }
}

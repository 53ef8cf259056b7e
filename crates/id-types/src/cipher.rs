//! The encryption of one prefix's numbers.

use hkdf::Hkdf;
use sha2::Sha256;
use speck_cipher::Speck64_128;
use speck_cipher::cipher::{BlockCipherDecrypt, BlockCipherEncrypt, KeyInit};
use zeroize::Zeroizing;

use crate::Error;

const MIN_SECRET_BYTES: usize = 16;

pub(crate) fn check_secret(secret: &[u8]) -> Result<(), Error> {
    if secret.len() < MIN_SECRET_BYTES {
        return Err(Error::ShortSecret);
    }
    Ok(())
}

#[derive(Clone)]
pub(crate) struct Cipher(Speck64_128);

impl Cipher {
    pub fn derive(secret: &[u8], prefix: &str) -> Self {
        let info = [b"public id v1 ", prefix.as_bytes()];
        let mut key = Zeroizing::new([0; 16]);
        (Hkdf::<Sha256>::new(None, secret).expand_multi_info(&info, &mut *key))
            .expect("HKDF can give 16 bytes");
        Self(Speck64_128::new((&*key).into()))
    }

    #[inline]
    pub fn hide(&self, number: i64) -> [u8; 8] {
        let mut block = number.to_be_bytes().into();
        self.0.encrypt_block(&mut block);
        block.into()
    }

    #[inline]
    pub fn reveal(&self, bytes: [u8; 8]) -> i64 {
        let mut block = bytes.into();
        self.0.decrypt_block(&mut block);
        i64::from_be_bytes(block.into())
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

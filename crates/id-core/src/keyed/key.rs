//! What picks one of a `Keyed`'s counters.

use std::borrow::Cow;

/// The key of a counter in a [`Keyed`](crate::Keyed): an integer, an `Id` or a `HiddenId`, borrowed
/// text, or a tuple of two to four of those.
///
/// An ID counts as its number, whatever it displays as. A tuple's parts are joined by `/`, so
/// `(2026, 7)` and `"2026/7"` are the same key.
#[diagnostic::on_unimplemented(
    note = "pass an integer or an ID by value, text by reference, or a tuple of those",
    note = "for an `Id` or a `HiddenId`, turn on the feature `typed` of id-core or id-sync"
)]
pub trait CounterKey {
    /// The end of the counter's name.
    #[doc(hidden)]
    fn key_text(&self) -> Cow<'_, str>;
}

impl<T: AsRef<str> + ?Sized> CounterKey for &T {
    #[inline]
    fn key_text(&self) -> Cow<'_, str> {
        Cow::Borrowed(self.as_ref())
    }
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl CounterKey for $integer {
            fn key_text(&self) -> Cow<'_, str> {
                self.to_string().into()
            }
        }
    )*};
}
integers!(i8, i16, i32, i64, u8, u16, u32, u64, usize);

macro_rules! tuple {
    ($($part:ident $place:tt),*) => {
        impl<$($part: CounterKey),*> CounterKey for ($($part),*) {
            fn key_text(&self) -> Cow<'_, str> {
                [$(self.$place.key_text()),*].join("/").into()
            }
        }
    };
}
tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);
tuple!(A 0, B 1, C 2, D 3);

#[cfg(feature = "typed")]
impl<T> CounterKey for id_types::Id<T> {
    fn key_text(&self) -> Cow<'_, str> {
        self.get().to_string().into()
    }
}

/// Not its `Display`, which changes with the secret and with the setting for numbers. The counter
/// would then start again.
#[cfg(feature = "typed")]
impl<T> CounterKey for id_types::HiddenId<T> {
    fn key_text(&self) -> Cow<'_, str> {
        self.get().to_string().into()
    }
}

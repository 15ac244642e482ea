//! Values as users write them.

use std::{ffi::OsStr, fmt::Display, path::PathBuf, str::FromStr};

/// Gives types that have `FromStr` and `Display` the conversions for `#[serde(try_from = "String", into = "String")]`.
#[macro_export]
macro_rules! stored_as_text {
    ($($type:ty),+) => {$(
        impl TryFrom<String> for $type {
            type Error = <Self as std::str::FromStr>::Err;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }

        impl From<$type> for String {
            fn from(value: $type) -> Self {
                value.to_string()
            }
        }
    )+};
}

/// Declares an enum whose variants have the same words in flags, TOML, headers and messages.
#[macro_export]
macro_rules! choice {
    ($(#[$doc:meta])* $name:ident { $(#[doc = $help:literal] $variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $(#[doc = $help] #[serde(rename = $word)] $variant),*
        }

        impl $name {
            /// Every variant, in order.
            pub const ALL: &[Self] = &[$(Self::$variant),*];
        }

        impl $crate::FromText for $name {
            const WORDS: &[(&str, &str)] = &[$(($word, $help.trim_ascii())),*];
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                $crate::find_word::<Self>(text).map(|index| Self::ALL[index])
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(<Self as $crate::FromText>::WORDS[*self as usize].0)
            }
        }
    };
}

/// A value that users type.
pub trait FromText: FromStr<Err: Display> {
    /// The only words that it takes, each with its help. Empty if it is not a [`choice!`].
    const WORDS: &[(&str, &str)] = &[];

    /// Reads one argument of a command.
    fn from_text(text: &OsStr) -> Result<Self, String> {
        text.to_string_lossy().parse().map_err(|error: Self::Err| error.to_string())
    }
}

macro_rules! from_text {
    ($($type:ty),*) => { $(impl FromText for $type {})* };
}

from_text!(bool, u8, u32, u64, usize, i64, f64, String, crate::Oversampling);

impl FromText for PathBuf {
    fn from_text(text: &OsStr) -> Result<Self, String> {
        Ok(text.into())
    }
}

/// The place of `text` among a choice's words, in any case.
pub fn find_word<T: FromText>(text: &str) -> Result<usize, String> {
    let words = || T::WORDS.iter().map(|(word, _)| *word);
    let place = words().position(|word| word.eq_ignore_ascii_case(text.trim()));
    place.ok_or_else(|| format!("use one of {}", Vec::from_iter(words()).join(", ")))
}

//! Declares optional settings once, for flags, TOML and Python.

use std::ffi::OsStr;

use ipfb_plan::SettingsError;

/// One setting of a [`Table`].
pub struct Field<T: Table> {
    /// The setting's name in Rust, TOML and Python.
    pub key: &'static str,
    /// The heading that it stands under in the help.
    pub section: &'static str,
    /// What it means.
    pub help: &'static str,
    /// What the help calls its value. A flag that takes none has `true` or `false`, which is what it sets.
    pub value_name: &'static str,
    /// The only words that it takes, with their help, if it is a choice.
    pub words: &'static [(&'static str, &'static str)],
    /// The uses that it can have an effect on, in groups.
    pub uses: &'static [&'static [T::Use]],
    /// What else it needs to have an effect, if anything.
    pub condition: &'static [&'static str],
    /// Sets it from a flag's argument, or with none clears it.
    pub set: fn(&mut T, Option<&OsStr>) -> Result<(), String>,
    /// Whether it has a value.
    pub is_given: fn(&T) -> bool,
}

impl<T: Table> Field<T> {
    /// The setting's flag, without the dashes.
    pub fn flag(&self) -> String {
        format!("{}{}", if self.value_name == "false" { "no-" } else { "" }, self.key.replace('_', "-"))
    }

    /// Whether it can have an effect on this use.
    pub fn serves(&self, purpose: T::Use) -> bool {
        self.uses.iter().any(|group| group.contains(&purpose))
    }

    /// The error for giving it where it has no effect.
    pub fn refusal(&self, cause: impl std::fmt::Display, other_remedy: &str) -> SettingsError {
        let flag = self.flag();
        SettingsError::new(self.key, format!("--{flag} has no effect {cause}: drop it{other_remedy}"))
    }
}

/// A struct of optional settings that [`table!`](crate::table!) has declared.
pub trait Table: Clone + Default + 'static {
    /// What its settings can be given for.
    type Use: Copy + PartialEq + std::fmt::Display;

    /// The table's settings, in the order of the help.
    const FIELDS: &[Field<Self>];

    /// The settings that have a value.
    fn given(&self) -> impl Iterator<Item = &'static Field<Self>> {
        Self::FIELDS.iter().filter(|field| (field.is_given)(self))
    }

    /// Refuses any setting that can have no effect on this use.
    fn check_use(&self, purpose: Self::Use) -> Result<(), SettingsError> {
        let foreign = self.given().find(|field| !field.serves(purpose));
        foreign.map_or(Ok(()), |field| Err(field.refusal(format_args!("on {purpose}"), "")))
    }

    /// These settings, with each gap filled from `other`.
    #[must_use]
    fn or(self, other: Self) -> Self;
}

/// Declares a [`Table`]. Each line gives a setting's type, the name of its value, its uses, and any further condition.
#[macro_export]
macro_rules! table {
    (
        $(#[$doc:meta])* $name:ident for $use:ty;
        $($section:ident {
            $(#[doc = $help:literal] $key:ident: $type:ty = $value:literal for $($uses:ident)|+ $(, only $condition:expr)?;)*
        })*
        $(; $(#[$hidden_doc:meta] $hidden:ident: $hidden_type:ty,)*)?
    ) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        pub struct $name {
            $($(#[doc = $help] #[serde(skip_serializing_if = "Option::is_none")] pub $key: Option<$type>,)*)*
            $($(#[$hidden_doc] #[serde(skip)] pub $hidden: Option<$hidden_type>,)*)?
        }

        impl $crate::Table for $name {
            type Use = $use;

            const FIELDS: &[$crate::Field<Self>] = &[$($($crate::Field {
                key: stringify!($key),
                section: $section,
                help: $help.trim_ascii(),
                value_name: $value,
                words: <$type as ipfb_signal::FromText>::WORDS,
                uses: &[$($uses),+],
                condition: &[$($condition)?],
                set: |all, text| text.map(ipfb_signal::FromText::from_text).transpose().map(|value| all.$key = value),
                is_given: |all| all.$key.is_some(),
            },)*)*];

            fn or(self, other: Self) -> Self {
                Self { $($($key: self.$key.or(other.$key),)*)* $($($hidden: self.$hidden.or(other.$hidden),)*)? }
            }
        }
    };
}

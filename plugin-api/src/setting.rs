//! The types that a setting can have. The host does all parsing.

use std::path::PathBuf;
use std::time::Duration;

/// A number of bytes, which a user writes as `4096` or `"64 MiB"`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Size(pub u64);

/// A type that [`Setup::setting`](crate::Setup::setting) can read.
///
/// | Type | In a profile |
/// | --- | --- |
/// | `bool` | `true` |
/// | `i64` | `10` |
/// | `f64` | `0.5` |
/// | [`Duration`] | `"500ms"` |
/// | [`Size`] | `"64 MiB"` |
/// | [`String`] | `"text"` |
/// | `Vec<String>` | `["a", "b"]` |
/// | [`PathBuf`] | `"leaks-{pid}.txt"`, whose templates the host fills in |
/// | An [`Option`] of these | The same, for a setting with no default |
pub trait Setting: Convert {}

/// Out of other crates' reach, so that types can be added.
pub trait Convert: Sized {
    const KIND: Kind;
    fn from_value(value: Value) -> Option<Self>;
    fn into_value(self) -> Option<Value>;
}

macro_rules! settings {
    ($($number:literal $kind:ident $ty:ty;)*) => {
        /// `roctap_setting_type_t`.
        #[repr(u32)]
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Kind {
            $($kind = $number,)*
        }

        #[derive(Clone, Debug)]
        pub enum Value {
            $($kind($ty),)*
        }

        $(
            impl Setting for $ty {}

            impl Convert for $ty {
                const KIND: Kind = Kind::$kind;

                fn from_value(value: Value) -> Option<Self> {
                    if let Value::$kind(value) = value { Some(value) } else { None }
                }

                fn into_value(self) -> Option<Value> {
                    Some(Value::$kind(self))
                }
            }
        )*

        impl Value {
            pub fn kind(&self) -> Kind {
                match self {
                    $(Self::$kind(_) => Kind::$kind,)*
                }
            }
        }
    };
}

settings! {
    1 Switch bool;
    2 Integer i64;
    3 Number f64;
    4 Duration Duration;
    5 Size Size;
    6 Text String;
    7 List Vec<String>;
    8 Path PathBuf;
}

impl<T: Setting> Setting for Option<T> {}

impl<T: Setting> Convert for Option<T> {
    const KIND: Kind = T::KIND;

    fn from_value(value: Value) -> Option<Self> {
        T::from_value(value).map(Some)
    }

    fn into_value(self) -> Option<Value> {
        self?.into_value()
    }
}

//! Declares a C struct together with proof of its layout.

/// Each line is a field's offset, name and type. Every type must be valid when all zero.
macro_rules! structure {
    ($name:ident, size $size:literal, align $align:literal;
     $($offset:literal $field:ident: $ty:ty;)*) => {
        #[repr(C)]
        #[derive(Clone, Copy, Debug)]
        pub struct $name {
            $(pub $field: $ty,)*
        }

        impl Default for $name {
            fn default() -> Self {
                // SAFETY: the fields are numbers, raw pointers, optional function pointers, and
                // arrays and structs of those, so zero is a valid value.
                unsafe { core::mem::zeroed() }
            }
        }

        const _: () = {
            assert!(size_of::<$name>() == $size && align_of::<$name>() == $align);
            $(assert!(core::mem::offset_of!($name, $field) == $offset);)*
        };
    };
}

pub(crate) use structure;

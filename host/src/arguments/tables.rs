//! What is known of each operation's arguments and of their types.
//!
//! The generated rows hold indices, never pointers, so loading the host does not touch them.

use std::ffi::CStr;

use roctap_plugin_api::operations::COUNT;

/// Its name, its offset in the argument union, its type, and that type's mangled name.
pub struct Argument(u16, u16, u16, u16);

/// Its name, offset and type.
pub struct Field(u16, u16, u16);

/// Its name and value.
pub struct Constant(u16, u32);

/// A range of fields or of constants.
#[derive(Clone, Copy)]
pub struct Rows(u16, u16);

/// Numbers have their size in bytes.
#[derive(Clone, Copy)]
pub enum Type {
    Void,
    /// A function, or a struct that its runtime keeps to itself.
    Opaque,
    Bool,
    Signed(u8),
    Unsigned(u8),
    Float,
    Enum(Rows),
    /// `const char *`.
    String,
    /// `char *`, which may not have been written yet, and need not be text at all.
    Buffer,
    Pointer(u16),
    /// `char[N]`.
    Characters(u16),
    Array {
        element: u16,
        length: u16,
    },
    /// A bare one is shown without braces.
    Struct {
        fields: Rows,
        size: u16,
        bare: bool,
    },
}

include!("generated.rs");

fn name(offset: u16) -> &'static CStr {
    CStr::from_bytes_until_nul(&NAMES[offset.into()..]).unwrap_or_default()
}

impl Argument {
    /// The arguments of the operation with this index.
    pub fn of(operation: usize) -> &'static [Self] {
        &ARGUMENTS[STARTS[operation].into()..STARTS[operation + 1].into()]
    }

    pub fn name(&self) -> &'static CStr {
        name(self.0)
    }

    pub fn offset(&self) -> usize {
        self.1.into()
    }

    pub fn ty(&self) -> Type {
        Type::at(self.2)
    }

    /// What `typeid(T).name()` gives in C++.
    pub fn type_name(&self) -> &'static CStr {
        name(self.3)
    }
}

impl Rows {
    /// Each field's name, offset and type.
    pub fn fields(self) -> impl DoubleEndedIterator<Item = (&'static CStr, usize, Type)> {
        let fields = FIELDS[self.0.into()..self.1.into()].iter();
        fields.map(|field| (name(field.0), field.1.into(), Type::at(field.2)))
    }

    /// The first constant with this value.
    pub fn constant(self, value: u32) -> Option<&'static CStr> {
        let mut constants = CONSTANTS[self.0.into()..self.1.into()].iter();
        constants.find(|constant| constant.1 == value).map(|constant| name(constant.0))
    }
}

impl Type {
    pub fn at(index: u16) -> Self {
        TYPES[usize::from(index)]
    }

    pub fn size(self) -> usize {
        match self {
            Self::Void | Self::Opaque => 0,
            Self::Bool => 1,
            Self::Signed(size) | Self::Unsigned(size) => size.into(),
            Self::Float | Self::Enum(_) => 4,
            Self::String | Self::Buffer | Self::Pointer(_) => 8,
            Self::Characters(size) | Self::Struct { size, .. } => size.into(),
            Self::Array { element, length } => Self::at(element).size() * usize::from(length),
        }
    }

    /// How many stars its C spelling has.
    pub fn indirection(self) -> i32 {
        match self {
            Self::String | Self::Buffer => 1,
            Self::Pointer(to) => 1 + Self::at(to).indirection(),
            _ => 0,
        }
    }
}

//! The files in `plugin-api/abi/`, as types. Their README describes the format.

use anyhow::{Context, Result, ensure};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use std::collections::BTreeMap;
use std::path::Path;

/// Everything the generators know.
pub struct Abi {
    pub tool: ToolApi,
    /// In the order of `operations::TABLES`.
    pub tables: Vec<Table>,
    /// The runtimes' structs that some operation passes or returns by value.
    pub by_value: BTreeMap<String, Struct>,
    pub runtime: RuntimeTypes,
}

/// What the runtimes' own headers say of the types of arguments.
#[derive(Deserialize)]
pub struct RuntimeTypes {
    /// By the spelling that the operations use.
    pub arguments: BTreeMap<String, ArgumentType>,
    pub enums: BTreeMap<String, Enum>,
    pub structs: BTreeMap<String, Contents>,
}

#[derive(Deserialize)]
pub struct ArgumentType {
    pub plain: String,
    pub typeid: String,
    #[serde(flatten)]
    pub real: Option<RealType>,
}

/// A spelling that works only with a runtime's headers.
#[derive(Deserialize)]
pub struct RealType {
    pub c: String,
    pub needs: String,
}

/// The part of a struct that is worth showing.
#[derive(Deserialize)]
pub struct Contents {
    pub size: usize,
    #[serde(default)]
    pub bare: bool,
    /// Each one's name, plain type and offset.
    pub fields: Vec<(String, String, usize)>,
}

#[derive(Deserialize)]
pub struct ToolApi {
    pub functions: BTreeMap<String, Function>,
    pub aliases: BTreeMap<String, String>,
    pub enums: BTreeMap<String, Enum>,
    pub structs: BTreeMap<String, Struct>,
    /// Names that belong to other libraries' headers, and a type of the same layout for each.
    pub foreign: BTreeMap<String, String>,
}

#[derive(Deserialize)]
pub struct Function {
    pub returns: String,
    pub args: Vec<Parameter>,
}

#[derive(Deserialize)]
pub struct Parameter {
    pub name: String,
    pub r#type: String,
}

#[derive(Deserialize)]
pub struct Enum(#[serde(deserialize_with = "in_order")] pub Vec<(String, i64)>);

#[derive(Deserialize)]
pub struct Struct {
    pub size: usize,
    pub align: usize,
    /// Empty for an argument union, whose members are the operations.
    #[serde(default)]
    pub fields: Vec<Field>,
}

#[derive(Deserialize)]
pub struct Field {
    pub name: String,
    pub r#type: String,
    pub offset: usize,
    pub size: usize,
    pub bits: Option<usize>,
    #[serde(default)]
    pub bit_offset: usize,
    /// The members of an unnamed struct type.
    #[serde(default)]
    pub fields: Vec<Field>,
}

#[derive(Deserialize)]
pub struct Table {
    #[serde(skip)]
    pub name: String,
    /// Where operation 0 falls when all tables' operations are counted together.
    #[serde(skip)]
    pub first: usize,
    pub r#struct: String,
    pub size: usize,
    pub payload_union: String,
    pub operations: Vec<Operation>,
}

#[derive(Deserialize)]
pub struct Operation {
    pub id: usize,
    pub name: String,
    symbol: Option<String>,
    /// The name under which marker range tracing reports the range that this call opens.
    pub range: Option<String>,
    pub table_offset: usize,
    pub returns: Value,
    pub args: Vec<Argument>,
}

#[derive(Deserialize)]
pub struct Argument {
    pub name: String,
    pub payload_offset: usize,
    #[serde(flatten)]
    pub value: Value,
}

/// An argument's or a result's type.
#[derive(Deserialize)]
pub struct Value {
    pub r#type: String,
    pub class: Class,
    pub size: usize,
}

#[derive(Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Class {
    Void,
    Pointer,
    Enum,
    Signed,
    Unsigned,
    Float,
    Struct,
}

#[derive(Deserialize)]
struct ApiTables {
    #[serde(deserialize_with = "in_order")]
    tables: Vec<(String, Table)>,
    structs_by_value: BTreeMap<String, Struct>,
}

impl Abi {
    pub fn load(folder: &Path) -> Result<Self> {
        let file: ApiTables = read(&folder.join("api-tables.json"))?;
        let mut tables = Vec::new();
        let mut first = 0;
        for (name, table) in file.tables {
            for (position, Operation { id, name, .. }) in table.operations.iter().enumerate() {
                ensure!(
                    *id == position,
                    "{name} has id {id} but is number {position} in its table; \
                     list operations in id order, with no gaps"
                );
            }
            let count = table.operations.len();
            tables.push(Table { name, first, ..table });
            first += count;
        }
        let tool = read(&folder.join("tool-api.json"))?;
        let runtime = read(&folder.join("runtime-types.json"))?;
        Ok(Self { tool, tables, by_value: file.structs_by_value, runtime })
    }

    pub fn argument_type(&self, Value { r#type, .. }: &Value) -> Result<&ArgumentType> {
        (self.runtime.arguments.get(r#type))
            .with_context(|| format!("unknown type `{type}`; list it in runtime-types.json"))
    }

    pub fn operations(&self) -> impl Iterator<Item = &Operation> {
        self.tables.iter().flat_map(|table| &table.operations)
    }
}

impl Table {
    /// `HIP_RUNTIME`: the table's name inside constants.
    pub fn upper(&self) -> String {
        self.name.to_uppercase()
    }

    /// `hip`, `hsa`, `marker` or `rccl`. Tables of one family share a payload type.
    pub fn family(&self) -> &str {
        self.payload_union.trim_start_matches("rocprofiler_").trim_end_matches("_api_args_t")
    }

    /// The struct that a callback's `payload` points to.
    pub fn payload(&self) -> String {
        format!("rocprofiler_callback_tracing_{}_api_data_t", self.family())
    }
}

impl Operation {
    /// The name that the runtime exports it under.
    pub fn symbol(&self) -> &str {
        self.symbol.as_deref().unwrap_or(&self.name)
    }
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let text =
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    serde_json::from_str(&text).with_context(|| format!("cannot parse {}", path.display()))
}

/// Reads an object whose order matters.
fn in_order<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    deserializer: D,
) -> Result<Vec<(String, T)>, D::Error> {
    serde_json::Map::deserialize(deserializer)?
        .into_iter()
        .map(|(key, value)| match serde_json::from_value(value) {
            Ok(value) => Ok((key, value)),
            Err(error) => Err(D::Error::custom(format!("{key}: {error}"))),
        })
        .collect()
}

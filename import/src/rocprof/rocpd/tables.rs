//! Reads the columns of one table, wherever a version of the schema keeps them.
//!
//! Each process has its own tables, whose names end alike. Views join them, but are never run.

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row};

use super::database::Fault;
use crate::rocprof::Rejects;

/// The ends of the names of each process's tables.
pub fn suffixes(connection: &Connection) -> Result<Vec<String>, Fault> {
    let sql = "SELECT substr(name, 13) FROM sqlite_schema \
        WHERE type = 'table' AND name GLOB 'rocpd_string*' ORDER BY rowid";
    let mut statement = connection.prepare(sql)?;
    Ok(statement.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

/// The tables of one process.
pub struct Tables<'a> {
    connection: &'a Connection,
    suffix: &'a str,
    pub rejects: Rejects,
    /// Where each table that is damaged stopped, and why.
    pub stops: Vec<String>,
}

impl<'a> Tables<'a> {
    pub fn new(connection: &'a Connection, suffix: &'a str) -> Self {
        Self { connection, suffix, rejects: Rejects::default(), stops: Vec::new() }
    }

    pub fn has(&self, table: &str) -> bool {
        self.columns(table).is_ok_and(|columns| !columns.is_empty())
    }

    /// Calls `add` with these columns of each row. A table that is not there has no rows.
    ///
    /// `event.x` is the column `x` of the row's event. A column that is not there is null.
    pub fn each(
        &mut self,
        table: &str,
        columns: &[&str],
        mut add: impl FnMut(&Cells) -> Result<(), String>,
    ) {
        let mut number = 0u64;
        let mut read = || -> Result<(), Fault> {
            let Some(sql) = self.query(table, columns)? else { return Ok(()) };
            let mut statement = self.connection.prepare(&sql)?;
            let mut rows = statement.query([])?;
            while let Some(row) = rows.next()? {
                number += 1;
                if let Err(fault) = add(&Cells { row, columns }) {
                    self.rejects.add(|| format!("row {number} of rocpd_{table}: {fault}"));
                }
            }
            Ok(())
        };
        if let Err(fault) = read() {
            self.stops.push(format!("row {} of rocpd_{table}: {fault}", number + 1));
        }
    }

    fn name(&self, table: &str) -> String {
        format!("\"rocpd_{table}{}\"", self.suffix.replace('"', "\"\""))
    }

    /// Only those that are stored: not a view's, a virtual table's or a generated one.
    fn columns(&self, table: &str) -> Result<Vec<String>, Fault> {
        let sql = "SELECT c.name FROM sqlite_schema s, pragma_table_info(s.name) c \
            WHERE s.name = ?1 AND s.type = 'table' AND s.rootpage > 0";
        let mut statement = self.connection.prepare(sql)?;
        let names =
            statement.query_map([format!("rocpd_{table}{}", self.suffix)], |row| row.get(0))?;
        Ok(names.collect::<Result<_, _>>()?)
    }

    /// Schema 4 moved times to a table of their own, and threads, agents and queues to tracks.
    fn query(&self, table: &str, wanted: &[&str]) -> Result<Option<String>, Fault> {
        let own = self.columns(table)?;
        if own.is_empty() {
            let sql = "SELECT 1 FROM sqlite_schema WHERE name = ?1 AND type = 'view'";
            let name = format!("rocpd_{table}{}", self.suffix);
            return match self.connection.prepare(sql)?.exists([name])? {
                true => Err(Fault(
                    "it is a view, which is never run; copy its rows into a table".into(),
                )),
                false => Ok(None),
            };
        }
        let has = |column: &str| own.iter().any(|it| it == column);
        let (mut selected, mut joins) = (Vec::new(), Vec::new());
        for &name in wanted {
            let (other, key, column) = match (name, name.strip_prefix("event.")) {
                (_, Some(column)) => ("event", "event_id".into(), column),
                ("start" | "end" | "timestamp", _) => ("timestamp", format!("{name}_id"), "value"),
                _ => ("track", "track_id".into(), name),
            };
            let is_there = |columns: Vec<String>| {
                ["id", column].iter().all(|&it| columns.contains(&it.into()))
            };
            selected.push(if has(name) {
                format!("own.\"{name}\"")
            } else if has(&key) && is_there(self.columns(other)?) {
                let join = format!("LEFT JOIN {} {key} ON {key}.id = own.{key}", self.name(other));
                joins.extend((!joins.contains(&join)).then_some(join));
                format!("{key}.\"{column}\"")
            } else {
                "NULL".into()
            });
        }
        let (selected, table, joins) = (selected.join(", "), self.name(table), joins.join(" "));
        Ok(Some(format!("SELECT {selected} FROM {table} own NOT INDEXED {joins}")))
    }
}

/// One row, by the names that were asked for.
pub struct Cells<'a> {
    row: &'a Row<'a>,
    columns: &'a [&'a str],
}

impl Cells<'_> {
    /// SQLite's integers are signed, and an id may use all 64 bits.
    pub fn optional(&self, column: &str) -> Option<u64> {
        match self.value(column) {
            ValueRef::Integer(number) => Some(number as u64),
            _ => None,
        }
    }

    /// 0 for anything but a number that fits.
    pub fn number<T: TryFrom<u64> + Default>(&self, column: &str) -> T {
        self.optional(column).and_then(|it| it.try_into().ok()).unwrap_or_default()
    }

    pub fn time(&self, column: &str) -> Result<u64, String> {
        let time_ns = self.optional(column).filter(|&it| it <= i64::MAX as u64);
        time_ns.ok_or_else(|| format!("its `{column}` is missing, or not a whole number"))
    }

    /// Empty for anything but text.
    pub fn text(&self, column: &str) -> &[u8] {
        self.value(column).as_bytes().unwrap_or_default()
    }

    fn value(&self, column: &str) -> ValueRef<'_> {
        let index = self.columns.iter().position(|it| *it == column);
        let index = index.expect("only a column that was asked for is read");
        self.row.get_ref(index).unwrap_or(ValueRef::Null)
    }
}

//! What `roctap ctl` prints of each running process.

use std::io::{self, Write};

use serde::Serialize;

use super::roll::{Member, Roll, Standing};
use crate::report::grid::{Page, optional};
use crate::terminal::Json;

#[derive(Serialize)]
struct Status<'a> {
    order: Option<&'static str>,
    processes: Vec<Row<'a>>,
}

#[derive(Serialize)]
struct Row<'a> {
    pid: u32,
    rank: Option<u32>,
    host: &'a str,
    program: &'a str,
    state: &'static str,
    paused_by: Vec<&'static str>,
    /// Whether it has carried out the standing order, or will before it records anything.
    follows_order: bool,
    takes_orders: bool,
    windows: u64,
}

fn status(roll: &Roll) -> Status<'_> {
    let order = roll.starts().map(|starts| if starts { "start" } else { "stop" });
    Status { order, processes: roll.running().map(row).collect() }
}

fn row(member: &Member) -> Row<'_> {
    let (process, windows) = (&member.header.process, &member.header.windows);
    let paused_by = windows.reasons.names();
    Row {
        pid: process.pid,
        rank: process.rank,
        host: &process.host,
        program: &process.program,
        state: match member.standing {
            Standing::Dormant => "idle",
            _ if paused_by.is_empty() => "recording",
            _ => "paused",
        },
        paused_by,
        follows_order: matches!(member.standing, Standing::Current | Standing::Dormant),
        takes_orders: member.standing != Standing::Deaf,
        windows: windows.count(),
    }
}

pub fn write_json(out: &mut impl Write, roll: &Roll) -> io::Result<()> {
    serde_json::to_writer_pretty(Json(&mut *out), &status(roll))?;
    writeln!(out)
}

pub fn write_text(out: &mut impl Write, roll: &Roll) -> io::Result<()> {
    let Status { order, processes } = status(roll);
    writeln!(out, "Standing order: {}\n", order.unwrap_or("none"))?;
    if processes.is_empty() {
        return writeln!(out, "No process is writing to this recording.");
    }
    let rows = processes.into_iter().map(|row| {
        let why = if row.state == "paused" {
            format!(" ({})", row.paused_by.join(", "))
        } else {
            String::new()
        };
        let remark = match (row.takes_orders, row.follows_order) {
            (false, _) => ", takes no orders",
            (_, false) => ", has not answered",
            _ => "",
        };
        [
            row.pid.to_string(),
            optional(row.rank),
            row.host.into(),
            format!("{}{why}{remark}", row.state),
            row.program.into(),
        ]
    });
    let headings = ["Pid", "Rank", "Host", "State", "Program"];
    Page::new(out, false).table_of(usize::MAX, "Running processes", &headings, rows)
}

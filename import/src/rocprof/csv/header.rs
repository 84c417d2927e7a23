//! Tells from a header which table follows, and where its columns are.

use super::cells::Cells;

/// In the order in which a process's tables are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Table {
    Agents,
    /// Calls, ranges and marks.
    Regions,
    Kernels,
    /// A row for each counter of each kernel.
    Counters,
    Copies,
    /// One of rocprofv3's that has nothing for us, such as statistics.
    Other,
}

macro_rules! columns {
    ($($column:ident $($name:literal)|+,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Column { $($column,)* }

        /// The names of each column. The first is the newest.
        const NAMES: &[&[&str]] = &[$(&[$($name),+],)*];
    };
}

columns! {
    Guid "Guid",
    Domain "Domain",
    Function "Function",
    ProcessId "Process_Id",
    Thread "Thread_Id",
    Correlation "Correlation_Id",
    Start "Start_Timestamp",
    End "End_Timestamp",
    AgentId "Agent_Id",
    Queue "Queue_Id",
    Stream "Stream_Id",
    DispatchId "Dispatch_Id",
    KernelId "Kernel_Id",
    KernelName "Kernel_Name",
    Lds "LDS_Block_Size" | "Group_Segment_Size",
    Scratch "Scratch_Size" | "Private_Segment_Size",
    Vgprs "VGPR_Count",
    AccumVgprs "Accum_VGPR_Count",
    Sgprs "SGPR_Count",
    WorkgroupX "Workgroup_Size_X" | "Workgroup_Size",
    WorkgroupY "Workgroup_Size_Y",
    WorkgroupZ "Workgroup_Size_Z",
    GridX "Grid_Size_X" | "Grid_Size",
    GridY "Grid_Size_Y",
    GridZ "Grid_Size_Z",
    Counter "Counter_Name",
    Direction "Direction",
    SourceAgent "Source_Agent_Id",
    DestinationAgent "Destination_Agent_Id",
    Bytes "Bytes",
    Node "Node_Id",
    LogicalNode "Logical_Node_Id",
    AgentType "Agent_Type",
    AgentName "Name",
    Total "TotalDurationNs",
}

impl Column {
    pub fn name(self) -> &'static str {
        NAMES[self as usize][0]
    }
}

#[derive(Clone, PartialEq, Eq)]
pub struct Header {
    pub table: Table,
    /// How many cells a row has.
    pub width: usize,
    positions: [Option<usize>; NAMES.len()],
}

impl Header {
    /// `None` if the cells are not a header of rocprofv3's.
    pub fn parse(cells: &Cells) -> Option<Self> {
        use Column::*;
        let position = |name: &&str| cells.iter().position(|cell| is_spelling(cell, name));
        let positions = std::array::from_fn(|column| NAMES[column].iter().find_map(position));
        let has = |column: Column| Option::is_some(&positions[column as usize]);
        let has_times = has(Start) && has(End);
        let is_event = has_times || has(Correlation);
        let table = match () {
            () if is_event && (has(Function) || has(Domain)) => Table::Regions,
            () if has_times && has(KernelName) && has(Counter) => Table::Counters,
            () if is_event && has(Counter) => Table::Other,
            () if is_event && has(KernelName) || has_times && has(KernelId) => Table::Kernels,
            () if is_event && (has(Direction) || has(SourceAgent)) => Table::Copies,
            () if has(Node) && has(AgentType) => Table::Agents,
            () if is_event && has(AgentId) || has(Total) => Table::Other,
            () => return None,
        };
        Some(Self { table, width: cells.len(), positions })
    }

    pub fn position(&self, column: Column) -> Option<usize> {
        self.positions[column as usize]
    }

    /// A column that the table cannot do without, if it is not there.
    pub fn missing(&self) -> Option<Column> {
        let needed = [self.name_column()?, Column::Start, Column::End];
        needed.into_iter().find(|&column| self.position(column).is_none())
    }

    /// The one that says what an event is, if the rows are events.
    pub fn name_column(&self) -> Option<Column> {
        match self.table {
            Table::Regions => Some(Column::Function),
            Table::Kernels | Table::Counters => Some(Column::KernelName),
            Table::Copies => Some(Column::Direction),
            Table::Agents | Table::Other => None,
        }
    }

    /// The one that may hold any text.
    pub fn free_column(&self) -> Option<usize> {
        self.position(Column::Function).or(self.position(Column::KernelName))
    }
}

/// Case, spaces and punctuation do not count.
fn is_spelling(cell: &[u8], name: &str) -> bool {
    fn letters(text: &[u8]) -> impl Iterator<Item = u8> {
        text.iter().filter(|it| it.is_ascii_alphanumeric()).map(u8::to_ascii_lowercase)
    }
    letters(cell).eq(letters(name.as_bytes()))
}

//! Tables as other versions, scripts and spreadsheets write them.

use std::fs;
use std::path::Path;

use crate::program::{ORIGIN_NS, Program, example};
use crate::seen::{Seen, import, refusal, scratch, written};
use crate::write::{self, API_HEADER};

/// Imports a directory of these files. In their text, `@` is the first 13 digits of [`ORIGIN_NS`].
fn import_tables(tables: &[(&str, &str)]) -> Seen {
    let directory = scratch();
    for (name, text) in tables {
        fs::write(directory.path().join(name), text.replace('@', &(ORIGIN_NS / 1000).to_string()))
            .unwrap();
    }
    import(directory.path())
}

fn resave(directory: &Path, change: impl Fn(&str) -> Vec<u8>) {
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        fs::write(&path, change(&fs::read_to_string(&path).unwrap())).unwrap();
    }
}

#[test]
fn any_table_brings_in_those_with_its_prefix() {
    let directory = scratch();
    write::csv(&example(1700), directory.path());
    write::csv(&example(700), directory.path());
    let statistics = "\"Name\",\"Calls\",\"TotalDurationNs\"\n\"k\",1,2\n";
    fs::write(directory.path().join("700_kernel_stats.csv"), statistics).unwrap();
    for name in ["700_agent_info.csv", "700_kernel_stats.csv", "700_memory_copy_trace.csv"] {
        assert_eq!(
            import(&directory.path().join(name)),
            written(&example(700), write::csv),
            "{name}"
        );
    }
}

#[test]
fn a_renamed_table_is_read_alone() {
    let directory = scratch();
    let renamed = directory.path().join("kernels (copy).txt");
    fs::rename(write::csv(&example(700), directory.path()), &renamed).unwrap();
    let seen = import(&renamed);
    assert_eq!((seen.totals.map(|it| it.0), seen.processes), ([0, 0, 3, 0], vec![(700, true)]));
}

#[test]
fn a_table_that_was_saved_again_gives_the_same() {
    let program =
        Program::new(5).launch("0", [0, 9]).kernel("k<1>()", 0, [10, 20]).marker("é", [1, 2]);
    fn each_line(text: &str, change: impl Fn(&str) -> String) -> Vec<u8> {
        text.lines().map(|line| change(line) + "\n").collect::<String>().into()
    }
    type Change = fn(&str) -> Vec<u8>;
    let changes: [Change; 12] = [
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| text.replace('\n', "\r").into(),
        |text| text.trim_end().into(),
        |text| format!("sep=;\n{}", text.replace(',', ";").replace('"', "")).into(),
        |text| {
            format!("\u{feff}{}", text.replace(',', "\t"))
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect()
        },
        |text| format!("Run 7,,\n\n{}\n,,,\n# end\n", text.replace('\n', "\n\n")).into(),
        |text| each_line(text, |line| line.rsplit(',').collect::<Vec<_>>().join(",")),
        |text| each_line(text, |line| format!("\"a, b\",{line},,")),
        |text| {
            each_line(text, |line| format!("\"{}\"", line.replace('"', "").replace(',', "\",\"")))
        },
        |text| text.replace(',', ", ").into(),
        |text| text.replace("_Id", " id").replace("_Timestamp", "TIMESTAMP").into(),
        |text| format!("{}\n{text}", text.lines().next().unwrap()).into(),
    ];
    let expected = written(&program, write::csv);
    assert_eq!(expected.events.len(), 3);
    for (index, change) in changes.into_iter().enumerate() {
        let directory = scratch();
        write::csv(&program, directory.path());
        resave(directory.path(), change);
        assert_eq!(import(directory.path()), expected, "change {index}");
    }
}

#[test]
fn times_that_a_spreadsheet_has_rounded_are_refused() {
    let directory = scratch();
    let path = directory.path().join("saved.csv");
    fs::write(
        &path,
        format!("{API_HEADER}\nHIP_RUNTIME_API,hipInit,1,1,1,1.55015E+15,1.55015E+15\n"),
    )
    .unwrap();
    let expected = "saved.csv has a row that is left out, at line 2: its Start_Timestamp `1.55015E+15` \
        has lost digits, as it does in a spreadsheet. Use the file that rocprofv3 wrote";
    assert!(refusal(&path).contains(expected), "{}", refusal(&path));
}

#[test]
fn messages_keep_their_quotes_and_lines() {
    let rows = [
        r#""{"a":1,"b":"x"}""#,
        r#""5"""#,
        r#""say ""hi"", twice""#,
        "\"two\nlines\"",
        r#""'=SUM(1)""#,
    ];
    let row = |(id, text)| format!("\"MARKER_CORE_API\",{text},1,0,{id},@00{id},@00{id}\n");
    let text = format!("{API_HEADER}\n{}", (1..).zip(rows).map(row).collect::<String>());
    let seen = import_tables(&[("marker_api_trace.csv", &text)]);
    let names: Vec<_> =
        seen.events.iter().map(|line| line.split_once(" t1 Mark ").unwrap().1).collect();
    assert_eq!(names, [r#"{"a":1,"b":"x"}"#, "5\"", "say \"hi\", twice", "two\nlines", "=SUM(1)"]);
}

#[test]
fn early_tables_have_no_threads_or_dispatch_ids() {
    let kernels = "Kind,Agent_Id,Queue_Id,Kernel_Id,Kernel_Name,Correlation_Id,Start_Timestamp,\
        End_Timestamp,Private_Segment_Size,Group_Segment_Size\n\
        KERNEL_DISPATCH,5,1,2,f() [clone .kd],1,@001,@002,8,64\n\
        KERNEL_DISPATCH,3,2,2,renamed,2,@003,@004,0,0\n";
    let seen = import_tables(&[("42_kernel_trace.csv", kernels)]);
    let expected = [
        "0..1 #1 t42 f() gpu1 q1 [1, 1, 1] [1, 1, 1] [64, 8, 0, 0, 0]",
        "2..3 #2 t42 renamed gpu0 q2 [1, 1, 1] [1, 1, 1] [0, 0, 0, 0, 0]",
    ];
    assert_eq!(seen.events, expected);
}

#[test]
fn converted_tables_hold_many_processes() {
    let regions = "Guid,Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n\
        aa,HIP_RUNTIME_API_EXT,hipMemcpy,7,8,1,@001,@009\n\
        bb,HIP_RUNTIME_API_EXT,hipMemcpy,7,9,1,@011,@019\n\
        bb,MARKER_CONTROL_API,roctxProfilerPause,7,9,2,@021,@022\n";
    let copies = "Guid,Direction,Source_Agent_Id,Destination_Agent_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n\
        bb,MEMORY_COPY_DEVICE_TO_HOST,GPU 1,CPU 0,1,@012,@018\n";
    let agents = "Guid,Node_Id,Agent_Type\nbb,0,CPU\nbb,1,GPU\nbb,2,GPU\n";
    let tables = [
        ("out_regions_trace.csv", regions),
        ("out_memory_copy_trace.csv", copies),
        ("out_agent_info.csv", agents),
    ];
    let seen = import_tables(&tables);
    let expected = [
        "0..8 #1 t8 HIP_RUNTIME_API:hipMemcpy",
        "10..18 #1 t9 HIP_RUNTIME_API:hipMemcpy",
        "11..17 #1 t9 DeviceToHost gpu1 cpu0",
        "20..21 #2 t9 MARKER_CONTROL_API:roctxProfilerPause",
    ];
    assert_eq!(
        (seen.events, seen.processes),
        (expected.map(String::from).into(), vec![(7, true); 2])
    );
}

#[test]
fn a_kernel_with_several_counters_counts_once() {
    let counters = "Dispatch_Id,Process_Id,Kernel_Name,Counter_Name,Start_Timestamp,End_Timestamp\n\
        1,3,k,SQ_WAVES,@001,@003\n1,3,k,GRBM_COUNT,@001,@003\n2,3,k,SQ_WAVES,@004,@009\n";
    assert_eq!(import_tables(&[("counter_collection.csv", counters)]).totals[2], (2, 7));
}

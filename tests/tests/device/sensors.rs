//! The virtual GPU's sensors follow its work, and the sampler reads what the real rocm_smi reads.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use roctap_recording::Record;
use roctap_recording::read::{Event, ProcessFile, process_files};
use roctap_recording::samples::{Quantity, SamplerRecord};
use roctap_tests::{Place, Running, program, release, run};

const BLOCK: u64 = 3 << 30;

/// For each of two GPUs: busy percentage, bytes in use, power and temperature.
type State = [u64; 8];

/// Only GPU 1 is given work.
fn state(busy: u64, bytes: u64) -> State {
    [0, 0, 215_000_000, 61_000, busy, bytes, 215_000_000, 61_000]
}

fn on_device<'a>(place: &Place, command: &'a mut Command) -> &'a mut Command {
    command.env("LD_PRELOAD", release().join("libroctap_virtual_gpu.so"));
    command.env("VKFD_ROOT", place.path("device"))
}

/// A program that answers each line with one that starts the same.
struct Dialogue(Running, usize);

impl Dialogue {
    fn start(place: &Place, mut command: Command) -> Self {
        Self(Running::start(on_device(place, &mut command).stdin(Stdio::piped())), 0)
    }

    fn ask(&mut self, line: &str) -> String {
        writeln!(self.0.child().stdin.as_ref().unwrap(), "{line}").unwrap();
        let stdout = self.0.wait_for_stdout(line);
        stdout.rsplit_once(line).unwrap().1.trim().into()
    }

    fn smi(place: &Place) -> Self {
        let prefix = xtask::setup::rocm_smi().unwrap().display().to_string();
        let flags = [
            format!("-isystem{prefix}/include"),
            format!("{prefix}/lib/librocm_smi64.so"),
            format!("-Wl,-rpath,{prefix}/lib"),
        ];
        let smi = program("sensors/smi.c").flags(flags).compile().unwrap();
        let mut command = place.command(smi, &[]);
        // Otherwise it shares locks with the machine's other users of rocm_smi.
        command.env("RSMI_MUTEX_THREAD_ONLY", "1");
        Self::start(place, command)
    }

    fn state(&mut self) -> State {
        self.1 += 1;
        let answer = self.ask(&format!("<{}>", self.1));
        let numbers: Vec<_> = answer.split(' ').map(|number| number.parse().unwrap()).collect();
        numbers.try_into().unwrap()
    }
}

fn load(place: &Place, is_sampled: bool) -> Dialogue {
    let load = program("sensors/load.hip").compile().unwrap();
    let options = ["--profile", "sampling", "--set", "sampler.series_hz=50"];
    let command =
        if is_sampled { place.record(&options, &load, &[]) } else { place.command(load, &[]) };
    let mut load = Dialogue::start(place, command);
    load.ask("ready");
    load
}

/// Gives the first state that `is_wanted`. The limit only catches a state that never comes.
#[track_caller]
fn eventually(mut read: impl FnMut() -> State, is_wanted: impl Fn(State) -> bool) -> State {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        let seen = read();
        if is_wanted(seen) {
            return seen;
        }
        assert!(Instant::now() < deadline, "it stays at {seen:?}");
        thread::sleep(Duration::from_millis(10));
    }
}

/// Each series of the recording, which may be growing, by GPU and quantity.
fn series(place: &Place) -> BTreeMap<(u32, Quantity), Vec<u64>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for file in process_files(&place.path("run")).unwrap() {
        let file = ProcessFile::open(&file).unwrap();
        let mut add = |event: Event| {
            if let Event::Record(Record::Sampler(SamplerRecord::Reading(it))) = event {
                all.entry((it.gpu, it.quantity)).or_default().push(it.value);
            }
        };
        file.streams.iter().for_each(|stream| _ = file.read(stream, &mut add).unwrap());
    }
    all
}

fn last_recorded(place: &Place) -> State {
    use Quantity::*;
    let series = series(place);
    std::array::from_fn(|at| {
        let key = (at as u32 / 4, [GpuBusy, GpuMemory, GpuPower, GpuTemperature][at % 4]);
        series.get(&key).map_or(u64::MAX, |values| values[values.len() - 1])
    })
}

#[test]
fn processes_add_up_and_a_killed_one_stops_counting() {
    let place = Place::new();
    let mut smi = Dialogue::smi(&place);
    assert_eq!(smi.state(), state(0, 0));
    let mut first = load(&place, false);
    let own = smi.state()[5];
    let mut second = load(&place, false);
    first.ask("allocate");
    second.ask("allocate");
    assert_eq!(smi.state()[5], 2 * (own + BLOCK));
    second.ask("endless");
    eventually(|| smi.state(), |seen| seen == state(100, 2 * (own + BLOCK)));

    second.0.child().kill().unwrap();
    second.0.wait();
    assert_eq!(smi.state(), state(0, own + BLOCK));
    first.0.wait().success();
    assert_eq!(smi.state(), state(0, 0));
    assert_eq!(fs::read_dir(place.path("device/usage")).unwrap().count(), 0);
}

#[test]
fn the_series_has_what_rocm_smi_reads() {
    let place = Place::new();
    let (mut smi, mut load) = (Dialogue::smi(&place), load(&place, true));
    let own = smi.state()[5];
    for (step, expected) in [
        ("allocate", state(0, own + BLOCK)),
        ("brief", state(0, own + BLOCK)),
        ("free", state(0, own)),
        ("endless", state(100, own)),
    ] {
        load.ask(step);
        eventually(|| smi.state(), |seen| seen == expected);
        eventually(|| last_recorded(&place), |seen| seen == expected);
    }

    // Newer GPUs have this file, which both prefer.
    let monitor = place.path("device/sys/class/drm/card0/device/hwmon/hwmon0");
    fs::write(monitor.join("power1_input"), "123000000\n").unwrap();
    fs::write(monitor.join("power1_label"), "PPT\n").unwrap();
    load.0.wait().success();
    fs::remove_dir_all(place.path("run")).unwrap();
    let (expected, _load) = (Dialogue::smi(&place).state()[2], self::load(&place, true));
    assert_eq!(expected, 123_000_000);
    eventually(|| last_recorded(&place), |seen| seen[2] == expected);
}

#[test]
fn a_missing_sensor_has_no_series() {
    use Quantity::*;
    let place = Place::new();
    run(on_device(&place, &mut place.command("ls", &["/sys/class/drm"]))).success();
    let drm = place.path("device/sys/class/drm");
    fs::remove_file(drm.join("card0/device/gpu_busy_percent")).unwrap();
    fs::remove_dir_all(drm.join("card1/device/hwmon")).unwrap();
    let load = load(&place, true);
    eventually(|| last_recorded(&place), |seen| seen[5] != u64::MAX);
    load.0.wait().success();
    assert_eq!(
        series(&place).into_keys().filter(|key| key.1 >= GpuBusy).collect::<Vec<_>>(),
        [(0, GpuMemory), (0, GpuPower), (0, GpuTemperature), (1, GpuBusy), (1, GpuMemory)]
    );
}

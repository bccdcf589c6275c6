//! What a command costs, as a row of a Markdown table.

use std::process::{Command, Stdio};
use std::time::Instant;
use wait4::Wait4;

const NOWHERE: &str = "http://127.0.0.1:1";

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct Cost {
    pub wall: f64,
    pub cpu: f64,
    mebibytes: u64,
}

/// Set for a copy of this program that only runs its arguments, and prints what they cost.
/// A child's peak memory counts from that of its parent, which would be the whole fleet's.
const METER: &str = "QUADRAT_BENCH_METER";

/// Does the meter's work and ends the process, if this is that copy.
pub fn be_meter_if_asked() {
    if std::env::var_os(METER).is_none() {
        return;
    }
    let mut arguments = std::env::args_os().skip(1);
    let mut command = Command::new(arguments.next().unwrap());
    let started = Instant::now();
    let used = command.args(arguments).stdout(Stdio::null()).spawn().unwrap().wait4().unwrap();
    let cost = Cost {
        wall: started.elapsed().as_secs_f64(),
        cpu: (used.rusage.utime + used.rusage.stime).as_secs_f64(),
        mebibytes: used.rusage.maxrss >> 20,
    };
    println!("{}", serde_json::json!(cost));
    std::process::exit(used.status.code().unwrap_or(-1));
}

/// Runs `command`, which has to end with one of `statuses`. Rules may name real hosts, so all but
/// loopback goes to a proxy that is not there.
pub fn cost(command: &Command, statuses: &[i32]) -> Cost {
    let mut meter = Command::new(std::env::current_exe().unwrap());
    meter.arg(command.get_program()).args(command.get_args()).env(METER, "1");
    meter.current_dir(command.get_current_dir().unwrap_or(".".as_ref()));
    meter.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    for (name, value) in
        [("http", NOWHERE), ("https", NOWHERE), ("all", NOWHERE), ("no", "127.0.0.0/8")]
    {
        meter
            .env(format!("{name}_proxy"), value)
            .env(format!("{name}_proxy").to_uppercase(), value);
    }
    let output = meter.output().unwrap();
    let is_expected = output.status.code().is_some_and(|code| statuses.contains(&code));
    assert!(is_expected, "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

pub fn print_header() {
    println!("| Work | Wall s | CPU s | Peak MiB | Ratios |\n| --- | --- | --- | --- | --- |");
}

impl Cost {
    pub fn print(self, work: &str, ratios: &str) -> Self {
        let Self { wall, cpu, mebibytes } = self;
        println!("| {work} | {wall:.2} | {cpu:.2} | {mebibytes} | {ratios} |");
        self
    }

    /// Of both, one after the other.
    pub fn and(self, other: Self) -> Self {
        let mebibytes = self.mebibytes.max(other.mebibytes);
        Self { wall: self.wall + other.wall, cpu: self.cpu + other.cpu, mebibytes }
    }

    /// How it compares with the cost of a tenth of the work, if that is known.
    pub fn growth(self, tenth: Option<Self>) -> String {
        let ratio = |tenth: Self| format!("{:.1}x the CPU of a tenth", self.cpu / tenth.cpu);
        tenth.map(ratio).unwrap_or_default()
    }
}

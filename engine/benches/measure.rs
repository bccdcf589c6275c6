//! Measures a command's time and peak memory for the benchmark, and prints them as a row of a
//! Markdown table.

use std::process::{Command, Stdio};
use std::time::Instant;
use wait4::Wait4;

const CLOSED_PROXY: &str = "http://127.0.0.1:1";

/// The resources that a command used. `wall` and `cpu` are in seconds.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct Cost {
    pub wall: f64,
    pub cpu: f64,
    peak_mebibytes: u64,
}

/// The environment variable that makes this program a *meter*: a process that only runs the command
/// in its arguments, and prints the [`Cost`]. A meter is needed because a child's peak memory
/// starts at its parent's, and the benchmark's main process holds all the mock hosts.
const METER_VARIABLE: &str = "QUADRAT_BENCH_METER";

/// If this process is a meter, runs the command, prints its cost and exits. Otherwise does nothing.
pub fn run_as_meter_if_requested() {
    if std::env::var_os(METER_VARIABLE).is_none() {
        return;
    }
    let mut arguments = std::env::args_os().skip(1);
    let mut command = Command::new(arguments.next().unwrap());
    let started = Instant::now();
    let finished = command.args(arguments).stdout(Stdio::null()).spawn().unwrap().wait4().unwrap();
    let cost = Cost {
        wall: started.elapsed().as_secs_f64(),
        cpu: (finished.rusage.utime + finished.rusage.stime).as_secs_f64(),
        peak_mebibytes: finished.rusage.maxrss >> 20,
    };
    println!("{}", serde_json::json!(cost));
    std::process::exit(finished.status.code().unwrap_or(-1));
}

/// Runs `command`, which must exit with one of `statuses`, and returns its cost. Rules may name
/// real hosts, so all requests except those to loopback go to a proxy that does not exist.
pub fn measure(command: &Command, statuses: &[i32]) -> Cost {
    let mut meter = Command::new(std::env::current_exe().unwrap());
    meter.arg(command.get_program()).args(command.get_args()).env(METER_VARIABLE, "1");
    meter.current_dir(command.get_current_dir().unwrap_or(".".as_ref()));
    meter.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    for (name, value) in [
        ("http", CLOSED_PROXY),
        ("https", CLOSED_PROXY),
        ("all", CLOSED_PROXY),
        ("no", "127.0.0.0/8"),
    ] {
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
    /// Prints the table row for `work`, and returns the cost unchanged.
    pub fn print_row(self, work: &str, ratios: &str) -> Self {
        let Self { wall, cpu, peak_mebibytes } = self;
        println!("| {work} | {wall:.2} | {cpu:.2} | {peak_mebibytes} | {ratios} |");
        self
    }

    /// Returns the cost of running both commands, one after the other.
    pub fn plus(self, other: Self) -> Self {
        let peak_mebibytes = self.peak_mebibytes.max(other.peak_mebibytes);
        Self { wall: self.wall + other.wall, cpu: self.cpu + other.cpu, peak_mebibytes }
    }

    /// Compares the CPU time and the memory with `baseline`, the cost of a tenth of the work. Returns an empty
    /// string if there is no baseline.
    pub fn growth(self, baseline: Option<Self>) -> String {
        let ratio = |baseline: Self| {
            let memory = self.peak_mebibytes as f64 / baseline.peak_mebibytes as f64;
            format!(
                "{:.1}x the CPU and {memory:.1}x the memory of a tenth",
                self.cpu / baseline.cpu
            )
        };
        baseline.map(ratio).unwrap_or_default()
    }
}

/// The median cost of each of `commands`, which take turns for five rounds.
pub fn medians(commands: &[Command]) -> Vec<Cost> {
    let rounds =
        [(); 5].map(|()| commands.iter().map(|command| measure(command, &[0])).collect::<Vec<_>>());
    let median = |command: usize| {
        let mut costs = rounds.each_ref().map(|round| round[command]);
        costs.sort_by(|a, b| a.wall.total_cmp(&b.wall));
        costs[costs.len() / 2]
    };
    (0..commands.len()).map(median).collect()
}

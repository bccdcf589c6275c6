//! What a command costs, as a row of a Markdown table.

use std::process::{Command, Stdio};
use std::time::Instant;
use wait4::Wait4;

#[derive(Clone, Copy)]
pub struct Cost {
    pub wall: f64,
    pub cpu: f64,
    mebibytes: u64,
}

/// Runs `command`, which has to end with one of `statuses`. Rules may name real hosts, so all but
/// loopback goes to a proxy that is not there.
pub fn cost(command: &mut Command, statuses: &[i32]) -> Cost {
    command.env("all_proxy", "http://127.0.0.1:1").env("no_proxy", "127.0.0.0/8");
    let started = Instant::now();
    let used = command.stdout(Stdio::null()).spawn().unwrap().wait4().unwrap();
    assert!(
        used.status.code().is_some_and(|code| statuses.contains(&code)),
        "{command:?}: {}",
        used.status
    );
    Cost {
        wall: started.elapsed().as_secs_f64(),
        cpu: (used.rusage.utime + used.rusage.stime).as_secs_f64(),
        mebibytes: used.rusage.maxrss >> 20,
    }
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

    /// How it compares with the cost of a tenth of the work, if that is known.
    pub fn growth(self, tenth: Option<Self>) -> String {
        let ratio = |tenth: Self| format!("{:.1}x the CPU of a tenth", self.cpu / tenth.cpu);
        tenth.map(ratio).unwrap_or_default()
    }
}

//! Starts real servers.

use super::Project;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

const NOBODY: u32 = 65_534;

pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// They lie below those that other tests' connections are given, which might take them meanwhile.
pub fn free_ports() -> [u16; 2] {
    let ports = std::iter::repeat_with(|| fastrand::u16(10_000..30_000));
    let mut free = ports.filter(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok());
    [(); 2].map(|()| free.next().unwrap())
}

pub fn command(project: &Project, line: &str) -> Command {
    let mut words = line.split(' ');
    let mut command = Command::new(words.next().unwrap());
    command.args(words).current_dir(project.path("")).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// Virtuoso now and then crashes as it starts, so a server that dies is started again.
pub fn start(project: &Project, line: &str, ports: &[u16]) -> Running {
    start_by(project, &mut command(project, line), ports)
}

fn start_by(project: &Project, command: &mut Command, ports: &[u16]) -> Running {
    let line = format!("{command:?}");
    let mut spawn = || Running(command.spawn().unwrap_or_else(|error| panic!("{line}: {error}")));
    let (mut server, mut deaths) = (spawn(), 0);
    for _ in 0..1200 {
        std::thread::sleep(std::time::Duration::from_millis(100));
        if let Some(status) = server.0.try_wait().unwrap() {
            deaths += 1;
            assert!(deaths < 3, "{line} ended with {status}");
            for file in ["v.db", "v.lck", "v.trx", "t.db"] {
                let _ = std::fs::remove_file(project.path(file));
            }
            server = spawn();
        } else if ports.iter().all(|&port| TcpStream::connect(("127.0.0.1", port)).is_ok()) {
            return server;
        }
    }
    panic!("{line} did not start")
}

/// The OpenSearch in the conda prefix `$QUADRAT_TEST_OPENSEARCH`, and its URL.
pub fn opensearch(project: &Project) -> (Running, String) {
    let prefix =
        PathBuf::from(std::env::var_os("QUADRAT_TEST_OPENSEARCH").expect("where OpenSearch is"));
    let (home, own, [http, transport]) =
        (prefix.join("libexec/opensearch"), project.path("os"), free_ports());
    std::fs::create_dir_all(home.join("plugins")).unwrap();
    let read = |name: &str| std::fs::read_to_string(home.join("config").join(name)).unwrap();
    let options: String =
        read("jvm.options").split_inclusive('\n').filter(|own| !own.contains("logs/")).collect();
    project
        .write("os/jvm.options", options)
        .write("os/log4j2.properties", read("log4j2.properties"));
    project.write("os/opensearch.yml", format!(
        "discovery.type: single-node\nnetwork.host: 127.0.0.1\nhttp.port: {http}\ntransport.port: {transport}\n\
        path.data: {0}/data\npath.logs: {0}/logs\ncluster.routing.allocation.disk.threshold_enabled: false\n",
        own.display()
    ));
    let mut command = Command::new(home.join("bin/opensearch"));
    command.env("OPENSEARCH_JAVA_HOME", prefix.join("lib/jvm")).env("OPENSEARCH_PATH_CONF", &own);
    command
        .env("OPENSEARCH_TMPDIR", &own)
        .current_dir(&own)
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    if own.metadata().unwrap().uid() == 0 {
        std::fs::set_permissions(project.path(""), PermissionsExt::from_mode(0o755)).unwrap();
        std::os::unix::fs::chown(&own, Some(NOBODY), Some(NOBODY)).unwrap();
        command.uid(NOBODY).gid(NOBODY);
    }
    let (server, url) =
        (start_by(project, &mut command, &[http]), format!("http://127.0.0.1:{http}"));
    let health =
        format!("curl -fs --noproxy * --retry 30 {url}/_cluster/health?wait_for_status=yellow");
    assert!(self::command(project, &health).status().unwrap().success());
    (server, url)
}

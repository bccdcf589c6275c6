//! Starts real servers, such as Virtuoso, Oxigraph and OpenSearch, as child processes on loopback.

use super::Project;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

/// The id of the user `nobody` and of its group.
const NOBODY: u32 = 65_534;

/// A child process that is killed when this is dropped.
pub struct ChildGuard(pub Child);

impl Drop for ChildGuard {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Two ports that are free now. They lie below the ephemeral range, so that another test's
/// connection cannot take them before the server binds them.
pub fn free_ports() -> [u16; 2] {
    let ports = std::iter::repeat_with(|| fastrand::u16(10_000..30_000));
    let mut free = ports.filter(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok());
    [(); 2].map(|()| free.next().unwrap())
}

/// A command that runs `line`, split at spaces, in the project's folder, and discards its output.
pub fn command(project: &Project, line: &str) -> Command {
    let mut words = line.split(' ');
    let mut command = Command::new(words.next().unwrap());
    command.args(words).current_dir(project.path("")).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// Starts the server that the command `line` runs, and waits until it listens on all `ports`.
pub fn start(project: &Project, line: &str, ports: &[u16]) -> ChildGuard {
    start_command(project, &mut command(project, line), ports)
}

/// Spawns `command`, and waits up to two minutes until it listens on all `ports`. Virtuoso
/// sometimes crashes as it starts, so a server that exits is started again, at most twice, after
/// Virtuoso's database files are deleted.
fn start_command(project: &Project, command: &mut Command, ports: &[u16]) -> ChildGuard {
    let line = format!("{command:?}");
    let mut spawn =
        || ChildGuard(command.spawn().unwrap_or_else(|error| panic!("{line}: {error}")));
    let mut server = spawn();
    let mut crashes = 0;
    for _ in 0..1200 {
        std::thread::sleep(std::time::Duration::from_millis(100));
        if let Some(status) = server.0.try_wait().unwrap() {
            crashes += 1;
            assert!(crashes < 3, "{line} ended with {status}");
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

/// Starts the OpenSearch that is installed in the conda prefix `$QUADRAT_TEST_OPENSEARCH`, with its
/// config and data in the project's folder. Returns the process and its URL.
pub fn opensearch(project: &Project) -> (ChildGuard, String) {
    let prefix =
        PathBuf::from(std::env::var_os("QUADRAT_TEST_OPENSEARCH").expect("where OpenSearch is"));
    let home = prefix.join("libexec/opensearch");
    let folder = project.path("os");
    let [http, transport] = free_ports();
    std::fs::create_dir_all(home.join("plugins")).unwrap();
    let read = |name: &str| std::fs::read_to_string(home.join("config").join(name)).unwrap();
    let options: String =
        read("jvm.options").split_inclusive('\n').filter(|line| !line.contains("logs/")).collect();
    project
        .write("os/jvm.options", options)
        .write("os/log4j2.properties", read("log4j2.properties"));
    project.write("os/opensearch.yml", format!(
        "discovery.type: single-node\nnetwork.host: 127.0.0.1\nhttp.port: {http}\ntransport.port: {transport}\n\
        path.data: {0}/data\npath.logs: {0}/logs\ncluster.routing.allocation.disk.threshold_enabled: false\n",
        folder.display()
    ));
    let mut command = Command::new(home.join("bin/opensearch"));
    command
        .env("OPENSEARCH_JAVA_HOME", prefix.join("lib/jvm"))
        .env("OPENSEARCH_PATH_CONF", &folder);
    command
        .env("OPENSEARCH_TMPDIR", &folder)
        .current_dir(&folder)
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    // OpenSearch refuses to run as root.
    if folder.metadata().unwrap().uid() == 0 {
        std::fs::set_permissions(project.path(""), PermissionsExt::from_mode(0o755)).unwrap();
        std::os::unix::fs::chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        command.uid(NOBODY).gid(NOBODY);
    }
    let server = start_command(project, &mut command, &[http]);
    let url = format!("http://127.0.0.1:{http}");
    let health =
        format!("curl -fs --noproxy * --retry 30 {url}/_cluster/health?wait_for_status=yellow");
    assert!(self::command(project, &health).status().unwrap().success());
    (server, url)
}

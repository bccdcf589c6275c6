//! Tests `deploy/jobs.sh`, whose hourly and daily jobs keep a registry of endpoints and its web
//! site up to date.

use crate::support::{MockServer, Project};
use serde_json::json;
use std::process::Command;

#[test]
fn the_scheduled_jobs_build_a_site_from_the_configured_sources() {
    let project = Project::new();
    let one = MockServer::new(":a a :C .");
    let two = MockServer::new(":a :p 1 .");
    let sources = json!([{"kind": "list", "url": "list.txt"}]);
    project.write_config(json!({"sources": sources, "hosts": {"127.0.0.1": {}}, "rate": 2000}));
    let job = |name: &str| {
        let mut script = Command::new("sh");
        script.args([concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/jobs.sh"), name]);
        script
            .env("QUADRAT", env!("CARGO_BIN_EXE_quadrat"))
            .env("QUADRAT_CONFIG", "config/default.json");
        project.run_command(script.current_dir(project.path(""))).succeeded();
    };
    let site = |file: &str| project.read(&format!("output/registry/site/{file}"));
    project.write("list.txt", &one.url);
    job("hourly");
    assert!(site("index.html").contains(&one.url) && site("status.prom").contains(&one.url));
    job("daily");
    project.write("list.txt", &two.url);
    job("daily");
    assert!(site("changes.md").contains(&format!("## New endpoints\n\n- `{}`", two.url)));
    std::fs::remove_file(project.path("list.txt")).unwrap();
    job("daily");
    assert_eq!(site("changes.md"), "Endpoints: 2 unchanged.\n");
    assert!(
        site("status.ttl").contains(r#"qd:history "4o""#)
            && site("index.html").contains("complete")
    );
}

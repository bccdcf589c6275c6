//! Chromium, driven through `chromedriver`.

use super::Project;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

pub struct Browser {
    driver: Child,
    session: String,
    runtime: tokio::runtime::Runtime,
}

impl Browser {
    /// With a screen `width` pixels wide.
    pub fn new(width: u32) -> Self {
        let mut driver = Command::new("chromedriver");
        let mut driver = driver
            .arg(format!("--port={}", super::real::free_ports()[0]))
            .stdout(Stdio::piped())
            .spawn()
            .expect("chromedriver");
        let mut lines = BufReader::new(driver.stdout.take().unwrap()).lines().map_while(Result::ok);
        let started = lines.find(|line| line.contains("successfully on port")).unwrap();
        std::thread::spawn(|| lines.count());
        let port = started.trim_end_matches('.').rsplit(' ').next().unwrap();
        let mut browser = Self {
            driver,
            session: format!("http://127.0.0.1:{port}/session"),
            runtime: tokio::runtime::Runtime::new().unwrap(),
        };
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-dev-shm-usage \
            --disable-background-networking --disable-component-update --disable-sync";
        let is_root = Command::new("id").arg("-u").output().unwrap().stdout == b"0\n";
        let flags: Vec<_> =
            flags.split_whitespace().chain(is_root.then_some("--no-sandbox")).collect();
        let screen = json!({"deviceMetrics": {"width": width, "height": 800, "touch": false}});
        let wanted = json!({
            "goog:chromeOptions": {"args": flags, "mobileEmulation": screen},
            "goog:loggingPrefs": {"browser": "ALL", "performance": "ALL"},
        });
        let session = browser.post("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    fn send(&self, method: reqwest::Method, path: &str, body: Value) -> reqwest::Result<String> {
        self.runtime.block_on(async {
            let client = reqwest::Client::builder().no_proxy().build()?;
            let request = client.request(method, format!("{}{path}", self.session));
            request.body(body.to_string()).send().await?.text().await
        })
    }

    /// An open `alert` fails any command.
    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        let reply = self.send(reqwest::Method::POST, path, body).unwrap();
        let value = serde_json::from_str::<Value>(&reply).unwrap()["value"].take();
        assert!(value.get("error").is_none(), "{path}: {value}");
        value
    }

    pub fn open(&self, project: &Project, page: &str) {
        self.visit(&format!("file://{}", project.path(page).display()));
    }

    /// Waits until an element that `selector` finds shows `words`.
    #[track_caller]
    pub fn wait_for(&self, selector: &str, words: &str) {
        let is_there = |_| {
            std::thread::sleep(std::time::Duration::from_millis(100));
            self.texts(selector).iter().any(|text| text.contains(words))
        };
        assert!((0..300).any(is_there), "{:?}", self.texts("main"));
    }

    pub fn visit(&self, url: &str) {
        self.post("/url", json!({"url": url}));
        // Autofocus comes with the first frame, which may be later than the load.
        self.evaluate("new Promise(drawn => requestAnimationFrame(drawn))");
    }

    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// The text of each visible element that `selector` finds.
    #[track_caller]
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let texts =
            format!("{all}.filter(e => e.checkVisibility()).map(e => e.textContent.trim())");
        serde_json::from_value(self.evaluate(&texts)).unwrap()
    }

    /// Presses keys. `\t` is Tab, `\n` Enter and `\x08` Backspace.
    pub fn press(&self, keys: &str) {
        let keys =
            keys.replace('\t', "\u{e004}").replace('\n', "\u{e007}").replace('\x08', "\u{e003}");
        let strokes = keys
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        let keyboard =
            json!({"type": "key", "id": "keyboard", "actions": strokes.collect::<Vec<_>>()});
        self.post("/actions", json!({"actions": [keyboard]}));
    }

    /// Presses Tab until the element with the focus has `text` or that id.
    #[track_caller]
    pub fn tab_to(&self, text: &str) {
        let has_focus = format!(
            "(e => [e.id, e.textContent.trim()].includes({}))(document.activeElement)",
            json!(text)
        );
        let is_there = |_| {
            self.press("\t");
            self.evaluate(&has_focus) == true
        };
        assert!((0..60).any(is_there), "the keyboard does not reach {text}");
    }

    pub fn prefer(&self, scheme: &str) {
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        self.post(
            "/goog/cdp/execute",
            json!({"cmd": "Emulation.setEmulatedMedia", "params": features}),
        );
    }

    /// Expects that no page so far had an error, or asked for anything but a file.
    #[track_caller]
    pub fn assert_quiet(&self) {
        self.assert_quiet_but_for("file:");
    }

    /// The same for pages whose addresses have this `start`.
    #[track_caller]
    pub fn assert_quiet_but_for(&self, start: &str) {
        assert_eq!(self.post("/se/log", json!({"type": "browser"})), json!([]));
        let events = self.post("/se/log", json!({"type": "performance"}));
        let events =
            events.as_array().unwrap().iter().map(|event| event["message"].as_str().unwrap());
        let urls: Vec<_> = (events.map(|event| serde_json::from_str::<Value>(event).unwrap()))
            .filter_map(|event| {
                Some(event.pointer("/message/params/request/url")?.as_str()?.to_owned())
            })
            .collect();
        assert!(urls.iter().any(|url| url.ends_with("report.css")), "{urls:?}");
        assert!(
            urls.iter().all(|url| url.starts_with(start) || url.starts_with("data:")),
            "{urls:?}"
        );
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.send(reqwest::Method::DELETE, "", json!({}));
        let _ = self.driver.kill().and_then(|()| self.driver.wait());
    }
}

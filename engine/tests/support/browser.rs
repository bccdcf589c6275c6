//! A minimal WebDriver client, which drives headless Chromium through `chromedriver`. The tests of
//! the HTML report and of the pages of `quadrat serve` use it.

use super::Project;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

/// A Chromium session. Dropping it closes the browser and stops the driver.
pub struct Browser {
    driver: Child,
    session_url: String,
    runtime: tokio::runtime::Runtime,
}

impl Browser {
    /// Starts the browser with a screen that is `width` pixels wide.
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
            session_url: format!("http://127.0.0.1:{port}/session"),
            runtime: tokio::runtime::Runtime::new().unwrap(),
        };
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-dev-shm-usage \
            --disable-background-networking --disable-component-update --disable-sync";
        let is_root = Command::new("id").arg("-u").output().unwrap().stdout == b"0\n";
        let flags: Vec<_> =
            flags.split_whitespace().chain(is_root.then_some("--no-sandbox")).collect();
        let screen = json!({"deviceMetrics": {"width": width, "height": 800, "touch": false}});
        let capabilities = json!({
            "goog:chromeOptions": {"args": flags, "mobileEmulation": screen},
            "goog:loggingPrefs": {"browser": "ALL", "performance": "ALL"},
        });
        let session = browser.post("", json!({"capabilities": {"alwaysMatch": capabilities}}));
        browser.session_url += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    /// Sends a request to `path` under the session's URL, and returns the response body.
    fn send(&self, method: reqwest::Method, path: &str, body: Value) -> reqwest::Result<String> {
        self.runtime.block_on(async {
            let client = reqwest::Client::builder().no_proxy().build()?;
            let request = client.request(method, format!("{}{path}", self.session_url));
            request.body(body.to_string()).send().await?.text().await
        })
    }

    /// Sends a WebDriver command and returns its value. Panics if the command fails, as every
    /// command does while an `alert` is open.
    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        let response = self.send(reqwest::Method::POST, path, body).unwrap();
        let value = serde_json::from_str::<Value>(&response).unwrap()["value"].take();
        assert!(value.get("error").is_none(), "{path}: {value}");
        value
    }

    /// Opens the file `page` in the project's folder.
    pub fn open(&self, project: &Project, page: &str) {
        self.visit(&format!("file://{}", project.path(page).display()));
    }

    /// Waits until a visible element that matches `selector` contains `text`. Panics after 30
    /// seconds.
    #[track_caller]
    pub fn wait_for(&self, selector: &str, text: &str) {
        let is_shown = |_| {
            std::thread::sleep(std::time::Duration::from_millis(100));
            self.texts(selector).iter().any(|shown| shown.contains(text))
        };
        assert!((0..300).any(is_shown), "{:?}", self.texts("main"));
    }

    /// Opens `url`, and waits until the first frame is drawn.
    pub fn visit(&self, url: &str) {
        self.post("/url", json!({"url": url}));
        // Autofocus comes with the first frame, which may be later than the load.
        self.evaluate("new Promise(drawn => requestAnimationFrame(drawn))");
    }

    /// The value of a JavaScript expression in the current page.
    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// The text of each visible element that matches `selector`.
    #[track_caller]
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let elements = format!("[...document.querySelectorAll({})]", json!(selector));
        let texts =
            format!("{elements}.filter(e => e.checkVisibility()).map(e => e.textContent.trim())");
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

    /// Presses Tab until the focused element has `text` as its text or its id. Panics after 60
    /// presses.
    #[track_caller]
    pub fn tab_to(&self, text: &str) {
        let has_focus = format!(
            "(e => [e.id, e.textContent.trim()].includes({}))(document.activeElement)",
            json!(text)
        );
        let tab_reaches_it = |_| {
            self.press("\t");
            self.evaluate(&has_focus) == true
        };
        assert!((0..60).any(tab_reaches_it), "the keyboard does not reach {text}");
    }

    /// Sets the media feature `prefers-color-scheme` to `light` or `dark`.
    pub fn prefer_color_scheme(&self, scheme: &str) {
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        self.post(
            "/goog/cdp/execute",
            json!({"cmd": "Emulation.setEmulatedMedia", "params": features}),
        );
    }

    /// Asserts that no page so far logged to the console or made a network request.
    #[track_caller]
    pub fn assert_quiet(&self) {
        self.assert_quiet_except("file:");
    }

    /// Asserts that no page so far logged to the console, and that every request went to a `data:`
    /// URL or to one that starts with `url_prefix`. The style sheet has to be among the requests,
    /// which shows that they were recorded.
    #[track_caller]
    pub fn assert_quiet_except(&self, url_prefix: &str) {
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
            urls.iter().all(|url| url.starts_with(url_prefix) || url.starts_with("data:")),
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

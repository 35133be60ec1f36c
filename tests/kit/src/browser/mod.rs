//! A real Chromium, driven through `tests/browser/driver.js`. Selectors are Playwright's.
//!
//! Every step panics on a script error, a breach of the content security policy, or a request that leaves loopback.

mod driver;
mod session;

use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use uuid::Uuid;

pub use self::session::Session;

/// What a page is looked at with.
#[derive(Clone, Copy)]
pub struct Device {
    pub width: u32,
    pub height: u32,
    pub touch: bool,
    pub dark: bool,
    pub javascript: bool,
}

impl Device {
    pub const DESKTOP: Self = Self { width: 1440, height: 900, touch: false, dark: false, javascript: true };
    pub const PHONE: Self = Self { width: 375, height: 740, touch: true, ..Self::DESKTOP };
}

pub struct Page {
    id: String,
}

impl Drop for Page {
    fn drop(&mut self) {
        driver::tell(&json!({ "action": "close", "page": self.id, "args": [] }));
    }
}

impl Page {
    /// A page with cookies of its own, in Tokyo's time zone so that times in UTC stand out.
    pub async fn open(device: Device) -> Self {
        let options = json!({
            "viewport": { "width": device.width, "height": device.height },
            "hasTouch": device.touch,
            "isMobile": device.touch,
            "colorScheme": if device.dark { "dark" } else { "light" },
            "javaScriptEnabled": device.javascript,
            "timezoneId": "Asia/Tokyo",
        });
        let page = Self { id: Uuid::new_v4().to_string() };
        page.act::<()>("open", &[&options.to_string()]).await;
        page
    }

    async fn act<T: DeserializeOwned>(&self, action: &str, args: &[&str]) -> T {
        let request = json!({ "action": action, "page": self.id, "args": args });
        let mut answer = driver::ask(&request).await;
        if let Some(error) = answer["error"].as_str() {
            panic!("{request} failed: {error}");
        }
        serde_json::from_value(answer["value"].take()).unwrap()
    }

    pub async fn goto(&self, url: &str) {
        self.act("goto", &[url]).await
    }

    pub async fn url(&self) -> String {
        self.act("url", &[]).await
    }

    pub async fn click(&self, selector: &str) {
        self.act("click", &[selector]).await
    }

    /// Clicks the visible button whose name starts with `name`.
    pub async fn click_button(&self, name: &str) {
        self.click(&format!("role=button[name=/^{name}/]")).await
    }

    /// Clicks where a match is, without waiting for it to take clicks.
    pub async fn click_at(&self, selector: &str) {
        self.act("clickAt", &[selector]).await
    }

    /// Clicks a match, and `pause_ms` later the same spot, whatever is there by then.
    pub async fn click_twice(&self, selector: &str, pause_ms: u32) {
        self.act("clickTwice", &[selector, &pause_ms.to_string()]).await
    }

    pub async fn press_twice(&self, key: &str, pause_ms: u32) {
        self.act("pressTwice", &[key, &pause_ms.to_string()]).await
    }

    /// From now on, every answer takes at least this long.
    pub async fn delay_network(&self, latency_ms: u32) {
        self.act("delay", &[&latency_ms.to_string()]).await
    }

    /// What the page's script posts from now on does not leave until [`Self::release_posts`].
    pub async fn hold_posts(&self) {
        let script = "{
            const send = fetch, held = new Promise((resolve) => (window.release = resolve));
            window.fetch = (url, options) => (options?.body ? held.then(() => send(url, options)) : send(url, options));
            null;
        }";
        self.evaluate(script).await;
    }

    pub async fn release_posts(&self) {
        self.evaluate("release()").await;
    }

    pub async fn set_offline(&self, is_offline: bool) {
        self.act("offline", &[&is_offline.to_string()]).await
    }

    /// Waits until buttons act again, which they do not for a moment after one has been pressed.
    pub async fn rested(&self) {
        self.gone("[aria-disabled=true]").await
    }

    pub async fn reload(&self) {
        self.act("reload", &[]).await
    }

    pub async fn back(&self) {
        self.act("back", &[]).await
    }

    pub async fn hover(&self, selector: &str) {
        self.act("hover", &[selector]).await
    }

    pub async fn drag(&self, from: &str, to: &str) {
        self.act("drag", &[from, to]).await
    }

    pub async fn fill(&self, selector: &str, text: &str) {
        self.act("fill", &[selector, text]).await
    }

    pub async fn select(&self, selector: &str, label: &str) {
        self.act::<Value>("select", &[selector, label]).await;
    }

    pub async fn value(&self, selector: &str) -> String {
        self.act("value", &[selector]).await
    }

    /// The text of every match, as it is now.
    pub async fn texts(&self, selector: &str) -> Vec<String> {
        self.act("texts", &[selector]).await
    }

    /// Waits until a match is visible.
    pub async fn see(&self, selector: &str) {
        self.act("see", &[selector]).await
    }

    /// Waits until no match is visible.
    pub async fn gone(&self, selector: &str) {
        self.act("gone", &[selector]).await
    }

    pub async fn press(&self, key: &str) {
        self.act("press", &[key]).await
    }

    /// Puts a key down without letting go; calling it again is the key repeating.
    pub async fn hold(&self, key: &str) {
        self.act("hold", &[key]).await
    }

    pub async fn type_text(&self, text: &str) {
        self.act("type", &[text]).await
    }

    pub async fn evaluate(&self, script: &str) -> Value {
        self.act("evaluate", &[script]).await
    }

    pub async fn screenshot(&self, path: &Path) {
        self.act("screenshot", &[&path.to_string_lossy()]).await
    }

    /// What axe-core rates serious or critical.
    pub async fn accessibility_faults(&self) -> Vec<String> {
        self.act("axe", &[]).await
    }
}

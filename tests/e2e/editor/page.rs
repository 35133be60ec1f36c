//! The editor's page, as the tests in a browser work it.

use baton_testkit::browser::{Device, Page, Session};
use baton_text::yaml::Document;
use serde_json::Value;

use super::Studio;

pub struct Editor(Page);

impl std::ops::Deref for Editor {
    type Target = Page;

    fn deref(&self) -> &Page {
        &self.0
    }
}

pub fn node(name: &str) -> String {
    format!("[data-node='{name}']")
}

pub fn field(at: &str) -> String {
    format!("[id='f{at}']")
}

pub fn read(text: &str) -> Value {
    Document::parse("", text).unwrap().value().clone()
}

impl Editor {
    pub async fn at(studio: &Studio, device: Device, path: &str) -> Self {
        let (page, url) = (Page::open(device).await, studio.server.url());
        page.goto(&format!("{url}{}", Session::link_for(&studio.admin, "Maya").await)).await;
        page.click_button("Sign in").await;
        page.see("#queue-title").await;
        page.goto(&format!("{url}{path}")).await;
        Self(page)
    }

    pub async fn open(studio: &Studio, device: Device, name: &str) -> Self {
        let editor = Self::at(studio, device, &format!("/pipelines/edit?file={name}.yaml")).await;
        editor.settle().await;
        editor
    }

    pub async fn settle(&self) {
        self.see("#editor[aria-busy=false]").await;
    }

    pub async fn yaml(&self) -> String {
        self.settle().await;
        self.value("#yaml").await
    }

    pub async fn push(&self, selector: &str) {
        self.click(selector).await;
        self.settle().await;
    }

    pub async fn tab(&self, name: &str) {
        self.push(&format!("role=radio[name='{name}']")).await;
    }

    pub async fn set(&self, at: &str, text: &str) {
        self.fill(&field(at), text).await;
        self.settle().await;
    }

    pub async fn choose(&self, at: &str, option: &str) {
        self.select(&field(at), option).await;
        self.settle().await;
    }

    pub async fn pick(&self, label: &str) {
        self.push(&format!("[role=option][data-label='{label}']")).await;
    }

    pub async fn add(&self, kind: &str, name: &str) {
        self.click_button("Add node").await;
        self.pick(kind).await;
        self.keys(&[name, "<Enter"]).await;
    }

    pub async fn wire(&self, from: &str, to: &str) {
        let to = if to == "END" { "#end".into() } else { format!("{} .body", node(to)) };
        self.drag(&format!("{} .out", node(from)), &to).await;
        self.settle().await;
    }

    /// Types each text, or presses the key whose name follows `<`.
    pub async fn keys(&self, keys: &[&str]) {
        for key in keys {
            match key.strip_prefix('<') {
                Some(name) => self.press(name).await,
                None => self.type_text(key).await,
            }
            self.settle().await;
        }
    }

    pub async fn save(&self) {
        self.click_button("Save").await;
        self.push("#dialog [data-command=save]").await;
        self.gone("#unsaved").await;
    }

    pub async fn is_accessible(&self, what: &str) {
        assert_eq!(self.accessibility_faults().await, Vec::<String>::new(), "{what}");
    }
}

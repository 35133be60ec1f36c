//! One entry of the configuration's `knowledge`.

use std::path::PathBuf;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

const PATH: &str = "{path}";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b'~');

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BaseSettings {
    pub folder: PathBuf,
    /// Where readers find a file, with `{path}` in it.
    pub url: Option<String>,
    pub provider: Option<String>,
    pub embedding_model: Option<String>,
}

impl BaseSettings {
    pub fn check(&self) -> Result<(), String> {
        match &self.url {
            Some(url) if !url.contains(PATH) || !is_web_address(&url.replace(PATH, "a")) => {
                Err("`url` must begin with https:// or http://, and have {path} in it".into())
            }
            _ if self.provider.is_some() && self.embedding_model.is_none() => {
                Err("`provider` does nothing without `embedding_model`".into())
            }
            _ => Ok(()),
        }
    }

    /// Sites that are made from Markdown leave out its ending, and show an `index` as its folder.
    pub(crate) fn address_of(&self, source: &str) -> Option<String> {
        let url = self.url.as_ref()?;
        let page = [".md", ".mdx", ".markdown"].iter().find_map(|ending| source.strip_suffix(ending));
        let path = match page {
            Some(page) if !url.contains("{path}.") && page.rsplit('/').next() == Some("index") => {
                page.trim_end_matches("index")
            }
            page => page.unwrap_or(source),
        };
        let url =
            if page.is_some() { url.clone() } else { url.replace("{path}.md", PATH).replace("{path}.html", PATH) };
        Some(url.replace(PATH, &utf8_percent_encode(path, ESCAPED).to_string()))
    }
}

pub(crate) fn is_web_address(text: &str) -> bool {
    url::Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
}

pub(crate) fn with_anchor(address: &str, anchor: Option<&str>) -> String {
    const IN_ANCHOR: &AsciiSet = &ESCAPED.remove(b'=');
    match anchor.filter(|it| !it.is_empty() && !address.contains('#')) {
        Some(anchor) => format!("{address}#{}", utf8_percent_encode(anchor, IN_ANCHOR)),
        None => address.to_owned(),
    }
}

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
            _ if self.folder.as_os_str().is_empty() => Err("`folder` is empty".into()),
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
    pub(crate) fn address_of(&self, source: &str, slug: Option<&str>) -> Option<String> {
        let url = self.url.as_ref()?;
        let page = source
            .rsplit_once('.')
            .filter(|(_, ending)| ["md", "mdx", "markdown"].contains(&&*ending.to_lowercase()))
            .map(|it| it.0);
        let (folder, name) = page.map_or((source, ""), |page| page.split_at(page.rfind('/').map_or(0, |at| at + 1)));
        let path = match slug {
            _ if url.contains("{path}.") => format!("{folder}{name}"),
            Some(slug) => slug.strip_prefix('/').map_or_else(|| format!("{folder}{slug}"), str::to_owned),
            None if ["index", "_index", "README"].contains(&name) => folder.to_owned(),
            None => format!("{folder}{name}"),
        };
        let url =
            if page.is_some() { url.clone() } else { url.replace("{path}.md", PATH).replace("{path}.html", PATH) };
        Some(url.replace(PATH, &utf8_percent_encode(&path, ESCAPED).to_string()))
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

#[cfg(test)]
mod tests {
    #[test]
    fn an_address_is_the_one_that_a_site_gives_its_page() {
        let url = Some("https://a.test/{path}".into());
        let base = super::BaseSettings { folder: "docs".into(), url, provider: None, embedding_model: None };
        for (source, slug, path) in [
            ("a/_index.md", None, "a/"),
            ("a/README.md", None, "a/"),
            ("v1.2.MD", None, "v1.2"),
            ("a/b.mdx", Some("c"), "a/c"),
            ("a/b.mdx", Some("/c"), "c"),
            ("a/b c.pdf", None, "a/b%20c.pdf"),
        ] {
            assert_eq!(base.address_of(source, slug), Some(format!("https://a.test/{path}")));
        }
    }
}

//! Markdown from pipelines and models, as HTML that can do nothing but be read.

use std::borrow::Borrow;

use askama::filters::Safe;
use baton_text::markdown::{Markdown, Masked};
use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd, html};
use url::Url;

/// Raw HTML stays text, only web and mail links are kept, and an image becomes a link, so that nothing is fetched.
pub fn markdown(source: impl Borrow<Markdown>) -> Safe<String> {
    let (masked, mut links_kept) = (Masked::new(source.borrow()), Vec::new());
    let parser = Parser::new_ext(masked.source(), Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TABLES);
    let events = with_line_breaks(masked.events(parser)).filter_map(|event| {
        Some(match event {
            Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
            // People write chat messages a line at a time.
            Event::SoftBreak => Event::HardBreak,
            Event::Start(Tag::HtmlBlock) => Event::Start(Tag::Paragraph),
            Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
            // A heading could pass for one of the page's own.
            Event::Start(Tag::Heading { .. }) => Event::Html("<p><strong>".into()),
            Event::End(TagEnd::Heading(_)) => Event::Html("</strong></p>".into()),
            Event::Start(Tag::CodeBlock(_)) => Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)),
            // Alignment would be written as an inline style, which the content security policy forbids.
            Event::Start(Tag::Table(_)) => Event::Start(Tag::Table(Vec::new())),
            Event::Start(Tag::Link { link_type, dest_url, id, .. } | Tag::Image { link_type, dest_url, id, .. }) => {
                let keep = link_type == LinkType::Email
                    || Url::parse(&dest_url).is_ok_and(|url| matches!(url.scheme(), "http" | "https" | "mailto"));
                links_kept.push(keep);
                keep.then(|| Event::Start(Tag::Link { link_type, title: dest_url.clone(), dest_url, id }))?
            }
            Event::End(TagEnd::Link | TagEnd::Image) => links_kept.pop()?.then_some(Event::End(TagEnd::Link))?,
            other => other,
        })
    });
    let mut page = String::new();
    html::push_html(&mut page, events);
    Safe(page)
}

/// A literal stretch may have line breaks, which HTML would show as spaces.
fn with_line_breaks<'a>(events: impl Iterator<Item = Event<'a>>) -> impl Iterator<Item = Event<'a>> {
    let mut in_code_block = false;
    events.flat_map(move |event| {
        match &event {
            Event::Start(Tag::CodeBlock(_)) => in_code_block = true,
            Event::End(TagEnd::CodeBlock) => in_code_block = false,
            Event::Text(text) | Event::Html(text) if !in_code_block && text.contains('\n') => {
                let lines = text.split('\n').flat_map(|line| [Event::HardBreak, Event::Text(line.to_owned().into())]);
                return lines.skip(1).collect();
            }
            _ => {}
        }
        vec![event]
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_is_kept_and_everything_active_is_not() {
        for (source, html) in [
            ("**a**\nb", "<p><strong>a</strong><br />\nb</p>"),
            ("<script>alert(1)</script>", "<p>&lt;script&gt;alert(1)&lt;/script&gt;</p>"),
            ("a <b onclick=x>", "<p>a &lt;b onclick=x&gt;</p>"),
            ("[a](javascript:alert(1)) [b](JaVa&#9;script:x) [c](/people) <data:x>", "<p>a b c data:x</p>"),
            ("![a](https://x.test/p)", r#"<p><a href="https://x.test/p" title="https://x.test/p">a</a></p>"#),
            ("# Approved", "<p><strong>Approved</strong></p>"),
        ] {
            assert_eq!(markdown(Markdown::from(source)).0.trim(), html);
        }
        assert!(!markdown(Markdown::from("|a|\n|:-:|\n|b|")).0.contains("style"));
    }
}

//! A `rich_message` as text. A block of a kind that is not known yet is read by the fields that the others have.

use baton_engine::inbound::Body;
use serde_json::Value;

use crate::content::{add_media, hidden_value, list, string};

pub fn add_blocks(body: &mut Body, blocks: &Value) {
    list(blocks).iter().for_each(|block| add_block(body, block));
}

pub fn checkbox(is_checked: bool) -> &'static str {
    if is_checked { "[x] " } else { "[ ] " }
}

fn add_block(body: &mut Body, block: &Value) {
    let mut inner = Body::default();
    inner.line(text(&block["summary"]));
    inner.line(text(&block["text"]));
    inner.line(string(&block["expression"]));
    add_blocks(&mut inner, &block["blocks"]);
    for item in list(&block["items"]) {
        let mut content = Body::default();
        add_blocks(&mut content, &item["blocks"]);
        let label = item["label"].as_str().filter(|label| !label.is_empty()).unwrap_or("-");
        let tick = if item["has_checkbox"] == true { checkbox(item["is_checked"] == true) } else { "" };
        inner.append(Body { text: format!("{label} {tick}{}", content.text.replace('\n', "\n  ")), ..content });
    }
    for row in list(&block["cells"]) {
        inner.line(list(row).iter().map(|cell| text(&cell["text"])).collect::<Vec<_>>().join(" | "));
    }
    add_media(&mut inner, block);
    for words in [&block["caption"], &block["caption"]["credit"], &block["credit"]] {
        inner.line(text(words));
    }
    let text = match string(&block["type"]) {
        "heading" => format!("# {}", inner.text),
        "pre" => format!("```{}\n{}\n```", string(&block["language"]), inner.text),
        "blockquote" | "pullquote" => format!("> {}", inner.text.replace('\n', "\n> ")),
        "divider" => "---".to_owned(),
        _ => inner.text,
    };
    body.append(Body { text, files: inner.files });
}

/// A string, a list of texts, or an object around one.
fn text(rich: &Value) -> String {
    match rich {
        Value::String(plain) => plain.clone(),
        Value::Array(pieces) => pieces.iter().map(text).collect(),
        Value::Object(piece) => {
            let inner = ["text", "alternative_text", "expression"].iter().find_map(|field| piece.get(*field));
            let words = inner.map(text).unwrap_or_default();
            match hidden_value(rich).filter(|value| *value != words) {
                Some(value) => format!("{words} ({value})"),
                None if rich["type"] == "strikethrough" => format!("~~{words}~~"),
                None if rich["type"] == "superscript" => format!("^({words})"),
                None if rich["type"] == "subscript" => format!("_({words})"),
                None => words,
            }
        }
        _ => String::new(),
    }
}
